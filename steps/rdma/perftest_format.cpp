#include "steps/rdma/perftest_format.hpp"

#include <fmt/core.h>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "steps/framework/format.hpp"

namespace migrate::steps {
namespace {

// perftest's "MB/sec" has always been 2^20 bytes; later versions say MiB/sec.
constexpr double kGigabitsInMebibyte = 8.0 * 1024 * 1024 / 1e9;

std::optional<Error> reported_failure(std::string_view output) {
  static const Pattern failure(
      R"((?:Couldn't|Unable to|Failed to|Failed status|failed to create|Completion with error|Did not detect devices|)"
      R"(IB device \S+ not found|Port number \d+ state is|Parser function exited|Error: |unrecognized option).*)");
  static const Pattern failed_status("Failed status.*");
  // libibverbs complains about providers that the run does not need.
  for (const auto line : split_lines(output)) {
    const auto found = contains(line, "libibverbs: Warning") ? std::nullopt : failure.search(line);
    if (!found) continue;
    // "Completion with error" has its cause on the next line.
    const auto status = (*found)[0].starts_with("Completion") ? failed_status.search(output) : std::nullopt;
    return Error{"perftest failed: " + excerpt_of((*found)[0]) + (status ? ": " + excerpt_of((*status)[0]) : "")};
  }
  return std::nullopt;
}

Result<std::vector<Measurement>> read_metrics(std::string_view output, const Value& options) {
  const auto report = read_perftest(output);
  if (!report) return report.error();
  auto row = std::prev(report->by_size.end());
  if (!options["size"].is_null()) {
    const auto size = parse_bytes(options["size"].text());
    if (!size) return size.error();
    row = report->by_size.find(*size);
    if (row == report->by_size.end()) return Error{"the run has no result at " + format_bytes(*size)};
  }
  const std::string basis = format_bytes(row->first);
  std::vector<Measurement> metrics{{.metric = "bandwidth", .value = row->second.average, .basis = basis},
                                   {.metric = "size_bytes", .value = static_cast<double>(row->first)}};
  if (row->second.peak > 0) metrics.push_back({.metric = "peak", .value = row->second.peak, .basis = basis});
  if (const auto mtu = parse_number(report->mtu)) metrics.push_back({.metric = "mtu", .value = *mtu});
  if (!report->link_type.empty()) metrics.push_back({.metric = "link_type", .value = report->link_type});
  return metrics;
}

}  // namespace

Result<PerftestReport> read_perftest(std::string_view output) {
  static const Pattern header(R"(#bytes\s+#iterations\s+BW peak\[\S+\]\s+BW average\[(MB|MiB|Gb)/sec\])");
  static const Pattern row(R"((?:\A|\s)(\d{1,18})\s+\d+\s+(\d{1,18}\.\d+)\s+(\d{1,18}\.\d+)\s+\d+\.\d+)");
  static const Pattern link_type(R"(Link type\s*: (\w+))");
  static const Pattern mtu(R"(Mtu\s*: (\d+)\[B\])");
  if (trim(output).empty()) return Error{"perftest printed nothing"};
  if (auto failure = reported_failure(output)) return *failure;

  PerftestReport report;
  std::optional<double> gigabits_per_unit;
  bool closed = false;
  bool awaits_row = false;
  for (const auto line : split_lines(output)) {
    if (const auto columns = header.search(line)) {
      gigabits_per_unit = (*columns)[1] == "Gb" ? 1 : kGigabitsInMebibyte;
      awaits_row = true;
    } else if (const auto cells = gigabits_per_unit ? row.search(line) : std::nullopt) {
      const PerftestReport::Rates rates{parse_number((*cells)[3]).value_or(0) * *gigabits_per_unit,
                                        parse_number((*cells)[2]).value_or(0) * *gigabits_per_unit};
      const auto size = static_cast<std::uint64_t>(parse_integer((*cells)[1]).value_or(0));
      const auto [place, added] = report.by_size.emplace(size, rates);
      if (!added && rates.average < place->second.average) place->second = rates;
      closed = awaits_row = false;
    } else if (contains(line, "----------")) {
      closed = true;
    } else if (contains(line, "BW Test")) {
      awaits_row = true;
    }
  }
  if (!gigabits_per_unit) return Error{"the output has no table of bandwidths from perftest"};
  if (awaits_row) return Error{"perftest's output has a header but no results"};
  if (!closed) return Error{"perftest's output is cut off before the line that closes its table"};
  if (report.by_size.rbegin()->second.average <= 0) return Error{"perftest moved no data"};
  if (const auto found = link_type.search(output)) report.link_type = (*found)[1];
  if (const auto found = mtu.search(output)) report.mtu = (*found)[1];
  return report;
}

Format rdma_perftest_format() {
  return {.name = "perftest",
          .summary = "ib_write_bw, ib_read_bw and ib_send_bw",
          .metrics = {{"bandwidth", "Gb/s", Better::higher, "Average bandwidth at the largest or the named size"},
                      {"peak", "Gb/s", Better::higher, "Peak bandwidth at that size, unless the run was timed"},
                      {"size_bytes", "B", Better::unknown, "The message size"},
                      {"mtu", "B", Better::higher, "The RDMA path MTU"},
                      {"link_type", "", Better::unknown, "IB or Ethernet"}},
          .options = {"size"},
          .read = read_metrics};
}

}  // namespace migrate::steps
