#include <fmt/core.h>

#include <charconv>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/framework/format.hpp"
#include "steps/ib/error_scan.hpp"
#include "steps/ib/survey.hpp"

namespace migrate::steps {
namespace ib {
namespace {

std::map<std::string, Counter, std::less<>> read_counters(std::string_view text) {
  static const Pattern form(R"(\[(\w+) == (\d+)( \([^)]*\))?\])");
  std::map<std::string, Counter, std::less<>> counters;
  for (const auto& found : form.search_all(text)) {
    Counter counter{UINT64_MAX, !found[3].empty()};
    std::from_chars(found[2].data(), found[2].data() + found[2].size(), counter.value);
    counters.emplace(found[1], counter);
  }
  return counters;
}

std::map<End, PortErrors> read_ports(std::string_view output) {
  static const Pattern node_line(R"re(^\s*Errors for (?:0x\w+ )?"(.*)")re");
  // "port ALL" is a switch's total, and is skipped.
  static const Pattern port_line(R"(^\s*GUID (0x[0-9a-fA-F]{1,16}) port (\d{1,3}):(.*))");
  static const Pattern link_line(R"re(^\s*Link info:.*==>\s+0x\w+\s+\d+\s+(\d+)\[[^\]]*\] "(.*)")re");
  std::map<End, PortErrors> ports;
  std::string node;
  PortErrors* last = nullptr;
  for (const auto line : split_lines(output)) {
    if (const auto heading = node_line.search(line)) {
      node = printable(short_name((*heading)[1]));
    } else if (const auto port = port_line.search(line)) {
      const End end{*parse_guid((*port)[1]), static_cast<int>(parse_integer((*port)[2]).value_or(0))};
      last = &(ports[end] = {fmt::format("{} port {}", node, end.port), "", read_counters((*port)[3])});
    } else if (const auto link = link_line.search(line); link && last != nullptr) {
      last->peer = fmt::format("{} port {}", printable(short_name((*link)[2])), (*link)[1]);
    }
  }
  return ports;
}

Result<std::vector<Measurement>> measure(std::string_view output, const Value& /*options*/) {
  const auto scan = read_ibqueryerrors(output);
  if (!scan) return scan.error();
  std::vector<Measurement> all{{"nodes", "", static_cast<double>(scan->nodes)},
                               {"ports", "", static_cast<double>(scan->ports)},
                               {"bad_ports", "", static_cast<double>(scan->errors.size())}};
  // Unmanaged switches all have one name, so the GUID is part of the subject.
  for (const auto& [end, port] : scan->errors) {
    for (const auto& [name, counter] : port.counters) {
      all.push_back({"errors", fmt::format("{}:{}/{}", format_guid(end.node), end.port, name),
                     static_cast<double>(counter.value)});
    }
  }
  return all;
}

}  // namespace

Result<ErrorScan> read_ibqueryerrors(std::string_view output) {
  static const Pattern summary(
      R"(## Summary: (\d{1,9}) nodes checked.*\n\s*##\s+(\d{1,9}) ports checked, (\d{1,9}) ports have errors)"
      R"((?s:.*)## Suppressed:)");
  static const Pattern unread(R"((\d+) PMA query failures)");
  if (const auto lines = unanswered_queries(output); !lines.empty())
    return Error{fmt::format("ibqueryerrors did not reach every node: {}", printable(trim(lines.front())))};
  const auto found = summary.search(output);
  if (!found) return Error{"ibqueryerrors printed no summary: it checked nothing, or its output is cut off"};
  if (const auto failures = unread.search(output))
    return Error{fmt::format("ibqueryerrors could not read every port: {} queries failed", (*failures)[1])};
  const auto number = [&](std::size_t group) { return parse_integer((*found)[group]).value_or(0); };
  ErrorScan scan{number(1), number(2), read_ports(output)};
  if (scan.nodes == 0) return Error{"ibqueryerrors checked no node"};
  if (static_cast<std::int64_t>(scan.errors.size()) != number(3)) {
    return Error{fmt::format("ibqueryerrors counts {} ports with errors but lists {}: its output is incomplete",
                             number(3), scan.errors.size())};
  }
  return scan;
}

}  // namespace ib

Format ib_ibqueryerrors_format() {
  return {.name = "ibqueryerrors",
          .summary = "The error counters of a whole InfiniBand fabric",
          .metrics = {{"nodes", "", Better::higher, "Nodes checked"},
                      {"ports", "", Better::higher, "Ports checked"},
                      {"bad_ports", "", Better::lower, "Ports with a counter beyond its threshold"},
                      {"errors", "", Better::lower, "Each listed counter, as GUID:PORT/COUNTER"}},
          .read = ib::measure};
}

}  // namespace migrate::steps
