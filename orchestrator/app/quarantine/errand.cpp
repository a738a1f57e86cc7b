#include "orchestrator/app/quarantine/errand.hpp"

#include "base/assert.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/app/driver.hpp"
#include "orchestrator/app/load.hpp"
#include "orchestrator/app/lone_step.hpp"
#include "steps/framework/catalog.hpp"

namespace migrate::app {
namespace {

using namespace engine;

constexpr std::size_t kFanout = 64;

class Listener : public RunObserver {
 public:
  Listener(const EventLog& log, ErrandResult& result) : log_(log), result_(result) {}

  void on_event(const Event& event) override {
    if (const auto* command = std::get_if<CommandEnded>(&event.payload); command != nullptr && !command->host.empty())
      result_.hosts[command->host].output = log_.evidence(command->out);
    const auto* ended = std::get_if<AttemptEnded>(&event.payload);
    if (ended == nullptr) return;
    for (const HostsEnded& outcome : ended->outcomes)
      for (const auto& host : outcome.hosts) result_.hosts[host].ended = *ended;
  }

 private:
  const EventLog& log_;
  ErrandResult& result_;
};

Step step_for(const Errand& errand) {
  UsesAction uses{errand.kind};
  for (const auto& [name, value] : errand.with) uses.with.emplace_back(name, Template(value));
  return {.id = new_lone_step_id(),
          .action = std::move(uses),
          .hosts = fold_nodes(errand.hosts),
          .effect = steps::find_kind(errand.kind)->effect,
          .env = errand.env,
          .sudo = errand.sudo};
}

}  // namespace

ErrandResult run_errand(const MigrationFolder& folder, const Workspace::Warn& warn, const Errand& errand) {
  MIGRATE_ASSERT(!folder.rehearsal);
  const Step step = step_for(errand);
  Workspace workspace(folder, Workspace::Access::ad_hoc, warn, with_only(step, load_files(folder.path)));
  workspace.log().begin().record({kLonePhase, step.id, Noted{errand.kind, errand.purpose}});
  workspace.log().commit();
  workspace.log().scratch_state().excluded.clear();

  ErrandResult result;
  Listener listener(workspace.log(), result);
  Order order{RunMode::exec, kLonePhase};
  order.settings.fanout = kFanout;
  result.obstacles = drive(workspace, std::move(order), listener).outcome;
  if (gravest(result.obstacles) == Exit::interrupted) throw Failure(std::move(result.obstacles));
  return result;
}

}  // namespace migrate::app
