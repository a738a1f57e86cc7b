#include "orchestrator/app/lone_step.hpp"

namespace migrate::app {

std::string new_lone_step_id() { return "exec-" + state::random_hex(4); }

Migration with_only(const Step& step, Migration migration) {
  migration.runbook.phases = {{.id = kLonePhase, .steps = {step}}};
  migration.runbook.notify.clear();
  return migration;
}

}  // namespace migrate::app
