#include "orchestrator/app/edit_watch.hpp"

#include "orchestrator/app/load.hpp"
#include "orchestrator/engine/readiness/blockers.hpp"

namespace migrate::app {

using namespace engine;

Migration EditWatch::load() {
  seen_an_edit_ = false;
  return load_and_stamp();
}

Migration EditWatch::load_and_stamp() {
  const FileStamps::Collector collector(stamps_);
  return load_files(folder_);
}

bool EditWatch::concerns(const Situation& situation, const std::string& phase) {
  if (!stamps_.any_touched()) return false;
  seen_an_edit_ = true;
  try {
    const Plan edited(load_and_stamp());
    return bears_on_run({edited, situation.state, situation.now}, phase);
  } catch (const Failure&) {
    return true;
  }
}

}  // namespace migrate::app
