#include "steps/roce/qos_format.hpp"

#include <fmt/core.h>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/framework/format.hpp"

namespace migrate::steps {
namespace {

constexpr int kPriorities = 8;

// The patterns here capture at most two digits.
int small_number(std::string_view digits) { return static_cast<int>(parse_number(digits).value_or(0)); }

// "0,3" or "0-2,4"
std::set<int> numbers_in(std::string_view list) {
  static const Pattern range(R"(\b(\d\d?)(?:-(\d\d?))?\b)");
  std::set<int> numbers;
  for (const auto& found : range.search_all(list)) {
    for (int each = small_number(found[1]); each <= small_number(found[found[2].empty() ? 1 : 2]); ++each)
      numbers.insert(each);
  }
  return numbers;
}

Result<PortQos> read_mlnx_qos(std::string_view output) {
  static const Pattern trust(R"(Priority trust state: (\w+))");
  static const Pattern mapping(R"(prio:([0-7]) dscp:([\d,]+))");
  static const Pattern enabled(R"(^\s*enabled((?:[ \t]+[01]){8})\b)");
  const auto flags = enabled.search(output);
  const auto state = trust.search(output);
  if (!flags || !state) return Error{"mlnx_qos's output is cut off, or lacks the trust state or the PFC table"};
  PortQos qos{.trusts_dscp = to_lower((*state)[1]) == "dscp", .trusts_pcp = to_lower((*state)[1]) == "pcp"};
  int priority = 0;
  for (const auto flag : split_words((*flags)[1])) {
    if (flag == "1") qos.pfc.insert(priority);
    ++priority;
  }
  for (const auto& found : mapping.search_all(output))
    for (const int dscp : numbers_in(found[2])) qos.priority_of_dscp[dscp] = small_number(found[1]);
  return qos;
}

// A switch under the kernel's own driver marks where a RED qdisc with `ecn` is the root, or hangs on the priority's
// band.
Priorities marked_by_qdiscs(std::string_view output) {
  static const Pattern root(R"(^qdisc (?:ets|prio) (\w+): root .*priomap((?: +\d\d?){8}))");
  static const Pattern red(R"(^qdisc red \w+: (root|parent \w+:\w+) .* ecn\b)");
  const auto scheduler = root.search(output);
  const auto bands = split_words(scheduler ? (*scheduler)[2] : "");
  Priorities marked;
  for (const auto& found : red.search_all(output)) {
    for (std::size_t priority = 0; priority < kPriorities; ++priority) {
      if (found[1] == "root" ||
          (scheduler && found[1] == fmt::format("parent {}:{:x}", (*scheduler)[1], small_number(bands[priority]) + 1)))
        marked.insert(static_cast<int>(priority));
    }
  }
  return marked;
}

// Without -N, dcb prints the well-known code points by name.
int code_point(std::string_view name) {
  if (name == "EF") return 46;
  if (name.starts_with("CS")) return 8 * small_number(name.substr(2));
  if (name.starts_with("AF")) return 8 * small_number(name.substr(2, 1)) + 2 * small_number(name.substr(3));
  return small_number(name);
}

Result<PortQos> read_dcb(std::string_view output) {
  static const Pattern pfc(R"(^prio-pfc((?: [0-7]:(?:on|off|[01])){8}))");
  static const Pattern paused(R"(([0-7]):(?:on|1))");
  static const Pattern table(R"(^dscp-prio .*)");
  static const Pattern entry(R"( (\d\d?|EF|CS\d|AF\d\d):([0-7]))");
  const auto flags = pfc.search(output);
  if (!flags) return Error{"dcb's output is cut off before it gives PFC for all eight priorities"};
  PortQos qos;
  for (const auto& found : paused.search_all((*flags)[1])) qos.pfc.insert(small_number(found[1]));
  if (const auto line = table.search(output))
    for (const auto& found : entry.search_all((*line)[0]))
      qos.priority_of_dscp[code_point(found[1])] = small_number(found[2]);
  // The drivers trust DSCP exactly when the table has an entry for it.
  qos.trusts_dscp = !qos.priority_of_dscp.empty();
  qos.trusts_pcp = !qos.trusts_dscp;
  if (contains(output, "qdisc ")) qos.ecn = marked_by_qdiscs(output);
  return qos;
}

// NVUE's `operational` column. What stands only under `applied` is not in force.
std::map<std::string, std::string_view> operational_values(std::string_view output) {
  std::map<std::string, std::string_view> values;
  std::size_t end = std::string_view::npos;
  for (const auto line : split_lines(output)) {
    if (contains(line, "operational") && values.empty()) end = std::min(line.find("applied"), line.find("description"));
    const auto cells = trim(line.substr(0, end));
    const auto gap = cells.find(' ');
    if (gap != std::string_view::npos) values.emplace(cells.substr(0, gap), trim(cells.substr(gap)));
  }
  return values;
}

Result<PortQos> read_nvue(std::string_view output) {
  static const Pattern mapping(R"(^ +\w+ +[\d,-]+ +([\d,-]+) +([0-7]) *\r?$)");
  static const Pattern queue(R"(^ +\w+ +([0-7]) +([0-7]) +[A-Za-z])");
  const auto queues_at = output.find("SP->TC mapping");
  const auto end = output.find("RoCE Pool", queues_at);
  if (end == std::string_view::npos) return Error{"nv's output is cut off, or RoCE is not set up on the port"};
  auto values = operational_values(output.substr(0, queues_at));
  const auto is_on = [&](const char* name) { return values[name] == "yes" || values[name].starts_with("enable"); };
  PortQos qos{.trusts_dscp = contains(values["trust-mode"], "dscp"),
              .trusts_pcp = contains(values["trust-mode"], "pcp"),
              .ecn = Priorities{}};
  if (is_on("rx-enabled") && is_on("tx-enabled")) qos.pfc = numbers_in(values["pfc-priority"]);
  for (const auto& found : mapping.search_all(output.substr(0, queues_at)))
    for (const int dscp : numbers_in(found[1])) qos.priority_of_dscp[dscp] = small_number(found[2]);
  const auto classes = numbers_in(contains(to_lower(values["congestion-mode"]), "ecn") ? values["enabled-tc"] : "");
  for (const auto& found : queue.search_all(output.substr(queues_at, end - queues_at)))
    if (classes.contains(small_number(found[2]))) qos.ecn->insert(small_number(found[1]));
  return qos;
}

Result<std::vector<Measurement>> read_metrics(std::string_view output, const Value& /*options*/) {
  const auto qos = read_port_qos(output);
  if (!qos) return qos.error();
  std::vector<Measurement> metrics{{.metric = "pfc", .value = spelled(qos->pfc)},
                                   {.metric = "trust", .value = qos->trust()}};
  if (qos->ecn) metrics.push_back({.metric = "ecn", .value = spelled(*qos->ecn)});
  return metrics;
}

}  // namespace

std::string PortQos::trust() const {
  if (trusts_dscp) return trusts_pcp ? "pcp,dscp" : "dscp";
  return trusts_pcp ? "pcp" : "none";
}

Result<PortQos> read_port_qos(std::string_view output) {
  if (contains(output, "Priority trust state") || contains(output, "DCBX mode")) return read_mlnx_qos(output);
  if (contains(output, "operational")) return read_nvue(output);
  if (contains(output, "prio-pfc") || contains(output, "dscp-prio")) return read_dcb(output);
  return Error{trim(output).empty() ? "the output is empty"
                                    : "the output has no PFC settings from mlnx_qos, dcb or nv"};
}

std::string spelled(const Priorities& priorities) {
  std::vector<std::string> each;
  each.reserve(priorities.size());
  for (const int priority : priorities) each.push_back(std::to_string(priority));
  return each.empty() ? "none" : join(each, ",");
}

Format roce_qos_format() {
  return {
      .name = "roce-qos",
      .summary = "One port's mlnx_qos -i; dcb app show with dcb pfc show; or nv show interface PORT qos roce status",
      .metrics = {{"pfc", "", Better::unknown, "The priorities with PFC, as 3,6 or none"},
                  {"trust", "", Better::unknown, "What classifies a packet: dscp, pcp, both or none"},
                  {"ecn", "", Better::unknown, "The priorities that a switch marks under congestion"}},
      .read = read_metrics};
}

}  // namespace migrate::steps
