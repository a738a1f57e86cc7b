#include "orchestrator/app/edit_watch.hpp"

#include "orchestrator/app/load.hpp"
#include "orchestrator/engine/readiness/blockers.hpp"

namespace migrate::app {

using namespace engine;

Migration EditWatch::load() {
  seen_an_edit_ = true;  // until they have been read
  Migration migration = load_and_stamp();
  seen_an_edit_ = false;
  return migration;
}

Migration EditWatch::load_and_stamp() {
  const FileStamps::Collector collector(stamps_);
  return load_files(folder_);
}

Names EditWatch::concerned(const Situation& situation, Names running) {
  if (running.empty() || !stamps_.any_touched()) return {};
  seen_an_edit_ = true;
  try {
    const Plan edited(load_and_stamp());
    std::erase_if(running,
                  [&](const auto& phase) { return !bears_on_run({edited, situation.state, situation.now}, phase); });
    return running;
  } catch (const Failure&) {
    return running;
  }
}

}  // namespace migrate::app
