#include <fmt/core.h>

#include "steps/traffic/lasting.hpp"
#include "steps/traffic/switchboard.hpp"

namespace migrate::steps {
namespace {

using namespace traffic;

void judge(Procedure& procedure, const Table& table) {
  procedure.measure("share", share_reading(table), table.place);
  if (could_send_to(table, Side::old_side))
    return procedure.report(
        Severity::error, fmt::format("{} sends requests to the old side: {}", table.place, describe_weights(table)),
        "A reload or an edit has undone the shift. Shift again with migrate redo, and then write the weights into the "
        "router's own file or manifest.");
  if (!new_share(table))
    return procedure.report(Severity::error, table.place + " has no new server that is up and has a weight",
                            "Bring the new side up, or roll the shift back.");
  if (!table.unsettled.empty())
    return procedure.report(Severity::error, fmt::format("{} may not be in force: {}", table.place, table.unsettled),
                            "Read the log of the gateway's controller.");
  const bool must_last = procedure.params().flag("lasting");
  if (auto finding = undone_by_a_reload(table, Side::new_side, must_last ? Severity::error : Severity::warning)) {
    if (must_last) finding->remedy += " Where a state file keeps them, set `lasting: false`.";
    procedure.done().findings.push_back(std::move(*finding));
  }
}

void check_routing(Procedure& procedure) {
  Switchboard switchboard(procedure);
  const Survey survey = switchboard.read("weights");
  for (const auto& trouble : survey.troubles) procedure.report(Severity::error, trouble, switchboard.remedy());
  for (const Table& table : survey.tables()) judge(procedure, table);
}

}  // namespace

Kind traffic_check_kind() {
  auto params = router_params();
  params.push_back({.name = "lasting",
                    .type = ParamType::flag,
                    .help = "fail, rather than warn, if a reload of HAProxy would undo it",
                    .fallback = true});
  return {
      .name = "traffic.check",
      .summary = "Proves that every router still sends all of a service's requests to the new side",
      .params = std::move(params),
      .metrics = {{.name = "share", .unit = "%", .better = Better::higher, .help = "the new side's, at each router"}},
      .tested_against = "real HAProxy 2.6; a real Kubernetes 1.34 API server with a simulated gateway",
      .next = follow<check_routing>,
      .check = check_router,
      .programs = router_programs,
      .programs_at = balancer_programs,
  };
}

}  // namespace migrate::steps
