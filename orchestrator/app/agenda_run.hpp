#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "orchestrator/app/decide.hpp"
#include "orchestrator/app/driver.hpp"
#include "orchestrator/engine/readiness/agenda.hpp"

namespace migrate::app {

struct AgendaRequest {
  // Asked again whenever the files have been read again.
  std::function<std::vector<const engine::PhasePlan*>(const Workspace&)> wanted;
  bool retry_failed = false;
  bool wait = false;
  std::size_t fanout = 1;
  DecisionRequest signer;
};

// How a front end follows the runs of one request.
class AgendaObserver {
 public:
  virtual ~AgendaObserver() = default;
  virtual std::unique_ptr<RunObserver> on_start(const engine::AgendaEntry& entry) = 0;
  virtual void on_result(const engine::PhasePlan& phase, const RunResult& result, bool had_passed) = 0;
  virtual void on_waiting(const engine::PhasePlan& phase, const std::vector<Obstacle>& obstacles) = 0;
  virtual void on_edit() = 0;  // a run has stopped for one, and will go on by the new files
};

// `migrate run`: takes the wanted phases and the `auto` phases before them, in turn or, in a `concurrent` runbook, all
// that are ready at once. Gives what stands in the way of those that have not passed.
std::vector<Obstacle> run_agenda(Workspace& workspace, EditWatch& edits, const AgendaRequest& request,
                                 AgendaObserver& observer);

}  // namespace migrate::app
