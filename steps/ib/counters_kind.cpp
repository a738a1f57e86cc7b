#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/common/host_report.hpp"
#include "steps/ib/error_scan.hpp"
#include "steps/ib/load.sh.hpp"
#include "steps/ib/survey.hpp"

namespace migrate::steps {
namespace ib {
namespace {

constexpr std::size_t kMostFindings = 40;
constexpr std::string_view kBadCable =
    "Clean and reseat that cable at both ends. If the count goes on rising, replace it.";
constexpr std::string_view kDropped = "Look for a link that went down nearby, for congestion and for wrong routes.";
constexpr std::string_view kRefused = "Check that the ports' partition keys agree.";

struct CounterRule {
  std::string_view name;
  std::uint64_t full;                 // where the classic counter stops
  std::optional<std::uint64_t> most;  // the growth allowed; none for those that also rise on a healthy fabric
  std::string_view remedy;
};

// docs/steps/ib.md gives the sources of these limits.
constexpr std::array<CounterRule, 12> kRules{
    {{"SymbolErrorCounter", 65535, 0, kBadCable},
     {"LinkErrorRecoveryCounter", 255, 0, kBadCable},
     {"LinkDownedCounter", 255, 0, kBadCable},
     {"LocalLinkIntegrityErrors", 15, 0, kBadCable},
     {"ExcessiveBufferOverrunErrors", 15, 0, kBadCable},
     {"PortRcvErrors", 65535, 100, kBadCable},
     {"PortRcvRemotePhysicalErrors", 65535, 100, "Find the bad link that feeds this one."},
     {"PortXmitDiscards", 65535, 1000, kDropped},
     {"PortXmitConstraintErrors", 255, 100, kRefused},
     {"PortRcvConstraintErrors", 255, 100, kRefused},
     {"PortRcvSwitchRelayErrors", 65535, std::nullopt, kDropped},
     {"VL15Dropped", 65535, std::nullopt, kDropped}}};

Result<std::vector<CounterRule>> read_rules(const Params& params) {
  std::vector<CounterRule> rules(kRules.begin(), kRules.end());
  for (const auto& [name, value] : params.value("limits").entries()) {
    const auto rule = std::ranges::find(rules, name, &CounterRule::name);
    if (rule == rules.end()) {
      std::vector<std::string> known;
      known.reserve(rules.size());
      for (const auto& other : rules) known.emplace_back(other.name);
      return Error{fmt::format("parameter 'limits': '{}' is not one of {}.{}", name, join(known, ", "),
                               did_you_mean(name, known))};
    }
    const auto most = parse_integer(value.text());
    if (!most || *most < 0) return Error{fmt::format("parameter 'limits': {} needs a whole number, 0 or more", name)};
    rule->most = static_cast<std::uint64_t>(*most);
  }
  std::erase_if(rules, [](const CounterRule& rule) { return !rule.most; });
  return rules;
}

// One line that a later step can take as its `since`: "nodes=25 0x2c9...:3:SymbolErrorCounter=7 end".
std::string write_snapshot(const ErrorScan& scan) {
  std::string text = fmt::format("nodes={}", scan.nodes);
  for (const auto& [end, port] : scan.errors) {
    for (const auto& [name, counter] : port.counters)
      text += fmt::format(" {:#x}:{}:{}={}", end.node, end.port, name, counter.value);
  }
  return text + " end";
}

Result<ErrorScan> read_snapshot(std::string_view text) {
  static const Pattern whole(R"(\Anodes=(\d{1,9})(?: 0x[0-9a-f]{1,16}:\d{1,3}:\w+=\d{1,20})* end\z)");
  static const Pattern entry(R"((0x\w+):(\d+):(\w+)=(\d+))");
  const auto found = whole.search(text);
  if (!found) return Error{"`since` is not the `snapshot` of an ib.counters step"};
  ErrorScan scan{.nodes = *parse_integer((*found)[1])};
  for (const auto& part : entry.search_all(text)) {
    auto& port = scan.errors[End{*parse_guid(part[1]), static_cast<int>(parse_integer(part[2]).value_or(0))}];
    port.name = fmt::format("{} port {}", part[1], part[2]);
    port.counters.emplace(part[3], Counter{static_cast<std::uint64_t>(parse_integer(part[4]).value_or(INT64_MAX))});
  }
  return scan;
}

Result<ErrorScan> read_scan(const CommandResult& result, const LocalPort& port) {
  const Survey survey(result);
  const auto* tool = survey.find("ibqueryerrors", port);
  // Exit 1 only says that some counter is not zero.
  const bool has_counts = tool != nullptr && tool->exit_code == 1 && contains(tool->out, "Errors for");
  if (const auto output = survey.output("ibqueryerrors", port); !output && !has_counts) return output.error();
  return read_ibqueryerrors(tool->out + tool->err);
}

Counter counter_of(const ErrorScan& scan, End end, std::string_view name) {
  const auto port = scan.errors.find(end);
  if (port == scan.errors.end()) return {};
  const auto counter = port->second.counters.find(name);
  return counter == port->second.counters.end() ? Counter{} : counter->second;
}

struct PortVerdict {
  std::vector<std::string> faults;
  std::string remedy;
  std::uint64_t growth = 0;
};

PortVerdict judge_port(End end, const ErrorScan& before, const ErrorScan& after,
                       const std::vector<CounterRule>& rules) {
  PortVerdict verdict;
  const auto add = [&](std::string fault, std::string_view remedy) {
    if (verdict.faults.empty()) verdict.remedy = remedy;
    verdict.faults.push_back(std::move(fault));
  };
  for (const auto& rule : rules) {
    const auto first = counter_of(before, end, rule.name);
    const auto second = counter_of(after, end, rule.name);
    if (second.value < first.value) {
      add(fmt::format("{} fell from {} to {}, so its growth is unknown", rule.name, first.value, second.value),
          "Something cleared the counters or restarted the node. Measure again, with `migrate redo` for the step "
          "behind `since`.");
      continue;
    }
    const auto growth = second.value - first.value;
    verdict.growth += growth;
    if (growth > *rule.most) {
      add(fmt::format("{} rose by {} (at most {})", rule.name, growth, *rule.most), rule.remedy);
    } else if (!second.wide && second.value == rule.full) {
      add(fmt::format("{} is full at {}, so it cannot show growth", rule.name, rule.full),
          "Clear the counters with `ibqueryerrors -k`, then run again.");
    }
  }
  return verdict;
}

Done judge(const std::string& host, const ErrorScan& before, const ErrorScan& after,
           const std::vector<CounterRule>& rules) {
  Done done;
  HostReport report(done, host);
  if (after.nodes < before.nodes) {
    report.error(fmt::format("the first scan reached {} nodes, and the second only {}", before.nodes, after.nodes),
                 "A link or a node went down meanwhile; ib.topology names it.");
  }
  auto ports = after.errors;
  ports.insert(before.errors.begin(), before.errors.end());
  std::size_t bad_ports = 0;
  double growth = 0;
  for (const auto& [end, port] : ports) {
    const auto verdict = judge_port(end, before, after, rules);
    growth += static_cast<double>(verdict.growth);
    if (verdict.faults.empty() || ++bad_ports > kMostFindings) continue;
    report.error(fmt::format("{}{}: {}", port.name, port.peer.empty() ? "" : ", cabled to " + port.peer,
                             join(verdict.faults, "; ")),
                 verdict.remedy);
  }
  if (bad_ports > kMostFindings) report.note(fmt::format("and {} more", count_of(bad_ports - kMostFindings, "port")));
  report.measure("nodes", static_cast<double>(after.nodes));
  report.measure("ports", static_cast<double>(after.ports));
  report.count("bad_ports", bad_ports);
  report.measure("growth", growth);
  report.measure("snapshot", write_snapshot(after));
  return done;
}

std::optional<Error> check(const Params& params) {
  if (const auto port = local_port(params, "device"); !port) return port.error();
  if (const auto rules = read_rules(params); !rules) return rules.error();
  if (params.has("min_nodes") && params.integer("min_nodes") < 2)
    return Error{"parameter 'min_nodes' must be at least 2"};
  if (params.has("load") && params.has("since")) return Error{"give `load` or `since`, not both"};
  if (params.has("load") && trim(params.text("load")).empty()) return Error{"parameter 'load' is empty"};
  if (params.duration("interval") < std::chrono::seconds(1)) return Error{"parameter 'interval' must be at least 1s"};
  return std::nullopt;
}

// The scan under `key`, or what to do instead.
std::variant<ErrorScan, Next> scan(const Context& context, const std::string& key) {
  const auto& host = context.hosts.front()->name;
  const auto port = *local_port(context.params, "device");
  const auto* result = context.results.find(host, key);
  if (result == nullptr) return Round{{survey_command(key, host, {port}, {"ibqueryerrors"})}};
  auto found = read_scan(*result, port);
  if (!found) {
    return failure(host, found.error().message,
                   remedy_for(found.error(),
                              "The scan needs a subnet manager and every switch. If they answered earlier, one has "
                              "failed since: run ib.subnet_manager and ib.topology again."));
  }
  if (found->nodes >= context.params.integer("min_nodes")) return std::move(*found);
  return failure(host,
                 fmt::format("the scan reached {} nodes of {}", found->nodes, context.params.integer("min_nodes")),
                 "Part of the fabric is cut off; ib.topology names it.");
}

// What is left to do between the two scans.
std::optional<Next> pass_time(const Context& context) {
  const auto& host = context.hosts.front()->name;
  if (!context.params.has("load")) {
    if (context.results.waited("interval")) return std::nullopt;
    return Wait{"interval", context.params.duration("interval")};
  }
  const auto* result = context.results.find(host, "load");
  if (result == nullptr) {
    return Round{{{.key = "load",
                   .host = host,
                   .script = std::string(embedded::steps_ib_load_sh),
                   .env = {{"IB_LOAD", context.params.text("load")}}}}};
  }
  if (const auto trouble = trouble_with(*result, "the load"))
    return failure(host, *trouble, "Make the `load` command work: an idle fabric proves little.");
  return std::nullopt;
}

Next next(const Context& context) {
  const auto& host = context.hosts.front()->name;
  if (const auto error = check(context.params)) return failure(host, error->message, "Correct the step's `with`.");
  std::variant<ErrorScan, Next> before;
  if (context.params.has("since")) {
    auto snapshot = read_snapshot(context.params.text("since"));
    if (!snapshot) return failure(host, snapshot.error().message, "Write since: ${{ steps.ID.snapshot }}.");
    before = std::move(*snapshot);
  } else {
    before = scan(context, "before");
    if (auto* instead = std::get_if<Next>(&before)) return std::move(*instead);
    if (auto meanwhile = pass_time(context)) return std::move(*meanwhile);
  }
  auto after = scan(context, "after");
  if (auto* instead = std::get_if<Next>(&after)) return std::move(*instead);
  return judge(host, std::get<ErrorScan>(before), std::get<ErrorScan>(after), *read_rules(context.params));
}

Names programs(const Params&) { return {"ibqueryerrors"}; }

}  // namespace
}  // namespace ib

Kind ib_counters_kind() {
  return {
      .name = "ib.counters",
      .summary = "No error counter in the fabric grows over an interval, across a load, or since an earlier step",
      .scope = Scope::each_host,
      .params = {{"min_nodes", ParamType::integer,
                  "Switches and adapters that a scan must reach; ib.topology measures it as `nodes`", true},
                 {"interval", ParamType::duration, "Time between the two scans, without `load` or `since`", false,
                  "30s"},
                 {"load", ParamType::text, "Shell text to run between the two scans; it must be safe to repeat"},
                 {"since", ParamType::text,
                  "The `snapshot` of an earlier ib.counters step, in place of the first scan"},
                 {"limits", ParamType::map, "The growth allowed on one port, by counter, such as {PortRcvErrors: 0}"},
                 {"device", ParamType::text, "The port to scan from; by default the first active one"}},
      .metrics = {{"nodes", "", Better::higher, "Nodes that the last scan reached"},
                  {"ports", "", Better::higher, "Ports that it read"},
                  {"bad_ports", "", Better::lower, "Ports with a counter that grew too much, is full, or was cleared"},
                  {"growth", "", Better::lower, "The growth of all judged counters on all ports"},
                  {"snapshot", "", Better::unknown, "The last scan, for a later step's `since`"}},
      .tested_against =
          "the real ibqueryerrors on a simulated fabric (ibsim), which has only the classic narrow counters",
      .next = ib::next,
      .check = ib::check,
      .programs = ib::programs};
}

}  // namespace migrate::steps
