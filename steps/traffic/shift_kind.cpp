#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "steps/http/request.hpp"
#include "steps/traffic/lasting.hpp"
#include "steps/traffic/queries.hpp"
#include "steps/traffic/stages.hpp"
#include "steps/traffic/weights.hpp"

namespace migrate::steps {
namespace {

using namespace traffic;
using namespace std::chrono_literals;

constexpr const char* kFound = "found";
constexpr const char* kBack = "shift-back";

void warn_of_a_reload(Procedure& procedure, const Table& table, Side side) {
  if (auto warning = undone_by_a_reload(table, side, Severity::warning))
    procedure.done().findings.push_back(std::move(*warning));
}

void report_arrival(Procedure& procedure, const Survey& weights) {
  for (const Table& table : weights.tables())
    if (!has_target_up(table, Side::new_side))
      procedure.fail(table.place + " has no new server that is up", "Read the new side's log.");
  for (const Table& table : weights.tables()) {
    procedure.measure("share", share_reading(table), table.place);
    if (!could_send_to(table, Side::old_side)) warn_of_a_reload(procedure, table, Side::new_side);
  }
}

void shift_back(Procedure& procedure, Switchboard& switchboard, const Survey& found) {
  const Survey back = switchboard.retreat(kBack, [&](const Table& table) {
    const Table* at_first = found.find(table.place);
    return all_on_old_side(table, at_first != nullptr ? *at_first : table);
  });
  if (!back.troubles.empty())
    procedure.fail("the new side may still have requests: " + join(back.troubles, "; "),
                   "Send them to the old side by hand, now. " + switchboard.remedy());
  procedure.done().findings.back().message += ". All requests go to the old side";
  for (const Table& table : back.tables()) warn_of_a_reload(procedure, table, Side::old_side);
}

void shift(Procedure& procedure) {
  Switchboard switchboard(procedure);
  const Survey found = switchboard.read(kFound);
  if (!found.troubles.empty()) procedure.fail(join(found.troubles, "; "), switchboard.remedy());
  if (const Words unsettled = differences(found, found); !unsettled.empty())
    procedure.fail(join(unsettled, "; "), switchboard.remedy());

  const int first_stage = stages_of(procedure.params())->front();
  const auto is_past_it = [&](const Table& table) { return new_share(table).value_or(0) > first_stage; };
  const bool begins_anew = std::ranges::any_of(found.tables(), is_past_it);
  if (begins_anew)
    procedure.report(Severity::warning,
                     fmt::format("the new side had more than {}% already; the shift began there anew", first_stage));
  // The old side may then have had no requests lately. The first stage gives it some, and measures it.
  const Service before = begins_anew ? Service() : old_side_before(procedure);

  bool arrived = false;
  procedure.outlive_failure_of([&] {
    report_arrival(procedure, go_through_stages(procedure, switchboard, found, before));
    arrived = true;
  });
  if (!arrived) shift_back(procedure, switchboard, found);
}

bool has_shifted(const Switchboard& switchboard, const Results& attempt) {
  // Every percentage, since `stages` may have been edited since.
  for (int percent = 1; percent <= 100; ++percent)
    if (switchboard.has_written(attempt, key_of_stage(percent))) return true;
  return switchboard.has_written(attempt, kBack);
}

void restore(Procedure& procedure) {
  Switchboard switchboard(procedure);
  const auto& attempts = *procedure.context().forward;
  if (!std::ranges::all_of(attempts, &Results::empty) &&
      std::ranges::none_of(attempts, [&](const Results& attempt) { return switchboard.has_asked(attempt, kFound); }))
    procedure.fail("the step named other routers when it ran, and their weights may still be shifted",
                   "Name those again, or set their weights by hand and say so with migrate resolve.");
  // Later attempts found what the first one to change a weight had left.
  const auto first = std::ranges::find_if(attempts, [&](const Results& one) { return has_shifted(switchboard, one); });
  if (first == attempts.end()) return;
  const Survey found = switchboard.recall(*first, kFound);
  const Survey back = switchboard.retreat("restore", [&](const Table& table) {
    const Table* at_first = found.find(table.place);
    return at_first != nullptr ? as_found(table, *at_first) : with_share(table, table, 0);
  });
  if (!back.troubles.empty())
    procedure.fail("the weights are not as they were found: " + join(back.troubles, "; "), switchboard.remedy());
  for (const Table& table : back.tables())
    if (!could_send_to(table, Side::new_side)) warn_of_a_reload(procedure, table, Side::old_side);
}

std::optional<Error> check(const Params& params) {
  if (auto error = check_router(params)) return error;
  if (params.has("get_command") != params.has("set_command"))
    return Error{"'get_command' and 'set_command' go together"};
  if (const auto stages = stages_of(params); !stages) return stages.error();
  if (params.duration("soak") < 2s || params.duration("check_every") < 1s)
    return Error{"'soak' must be 2s or more, and 'check_every' 1s or more"};
  for (const char* limit : {"errors_within", "max_errors", "latency_within"})
    if (params.number(limit) < 0) return Error{fmt::format("'{}' cannot be below zero", limit)};
  if (params.integer("min_requests") < 1) return Error{"'min_requests' must be 1 or more"};
  if (auto error = check_queries(params)) return error;
  return http::check_request(params);
}

Names programs(const Params& params) {
  Names needed = router_programs(params);
  needed.emplace_back("curl");
  return needed;
}

std::vector<ParamSpec> parameters() {
  using enum ParamType;
  auto own = router_params();
  append(
      own,
      {{.name = "set_command", .help = "with `get_command`: shell text that gives the new side $PERCENT"},
       {.name = "stages", .type = list, .help = "the new side's percentages", .fallback = Value::List{1, 10, 50, 100}},
       {.name = "soak", .type = duration, .help = "how long each stage lasts", .fallback = "10m"},
       {.name = "check_every",
        .type = duration,
        .help = "how often weights and errors are looked at meanwhile, 20 times at most",
        .fallback = "1m"},
       {.name = "apply_wait",
        .type = duration,
        .help = "how long a router may take to show new weights",
        .fallback = "1m"},
       {.name = "min_requests",
        .type = integer,
        .help = "the fewest by which a side is judged in a stage",
        .fallback = 100},
       {.name = "errors_within",
        .type = number,
        .help = "points by which the error rate may exceed the old side's",
        .fallback = 0.5,
        .unit = "%"},
       {.name = "max_errors",
        .type = number,
        .help = "the highest error rate, whatever the old side's",
        .fallback = 5,
        .unit = "%"},
       {.name = "latency_within",
        .type = number,
        .help = "how much slower than the old side it may be",
        .fallback = 20,
        .unit = "%"},
       {.name = "latency_slack",
        .type = duration,
        .help = "allowed on top of that, for a very quick service",
        .fallback = "5ms"}});
  append(own, query_params());
  return http::request_params("Prometheus's address, such as http://prometheus:9090", own);
}

}  // namespace

Kind traffic_shift_kind() {
  return {
      .name = "traffic.shift",
      .summary = "Moves a service's requests in stages, judges each by Prometheus, and shifts back on a miss",
      .effect = Effect::change,
      .params = parameters(),
      .metrics = {{.name = "share",
                   .unit = "%",
                   .better = Better::higher,
                   .help = "the new side's at the end, at each router"},
                  {.name = "requests", .help = "the new side's, in each stage"},
                  {.name = "error_rate", .unit = "%", .better = Better::lower, .help = "the new side's, in each stage"},
                  {.name = "latency", .unit = "s", .better = Better::lower, .help = "the new side's, in each stage"},
                  {.name = "stragglers",
                   .better = Better::lower,
                   .help = "the old side's requests in the second half of the stage of 100%"},
                  {.name = "old_error_rate", .unit = "%", .help = "what that stage was compared with"},
                  {.name = "old_latency", .unit = "s", .help = "what that stage was compared with"}},
      .tested_against =
          "real HAProxy 2.6 and Prometheus 2.42; a real Kubernetes 1.34 API server with a simulated gateway",
      .next = follow<shift>,
      .undo = follow<restore>,
      .check = check,
      .programs = programs,
      .programs_at = balancer_programs,
  };
}

}  // namespace migrate::steps
