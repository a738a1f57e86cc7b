#include "steps/net/iperf3_format.hpp"

#include <algorithm>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "steps/common/json_report.hpp"
#include "steps/framework/format.hpp"

namespace migrate::steps {
namespace {

// The table for people, whose rates have three digits. Its last summary line is the sum, where there are several.
Result<Iperf3Report> read_table(std::string_view output) {
  static const Pattern summary(R"(^\[(?:SUM| *\d+)\] .* (\d{1,9}(?:\.\d+)?) ([KMGT]?)bits/sec .*receiver\s*$)");
  const auto lines = summary.search_all(output);
  if (!contains(output, "iperf Done.")) return Error{"iperf3's output is cut off before the test ends"};
  if (lines.empty()) return Error{"iperf3's output has no receiver's rate in bits; run it with -J"};
  const auto rate =
      convert({parse_number(lines.back()[1]).value_or(0), std::string(lines.back()[2]) + "bit/s"}, "bit/s");
  if (!rate || *rate <= 0) return Error{"iperf3's report shows no data received"};
  return Iperf3Report{*rate};
}

Result<std::vector<Measurement>> read_metrics(std::string_view output, const Value& /*options*/) {
  const auto report = read_iperf3(output);
  if (!report) return report.error();
  std::vector<Measurement> metrics;
  const auto add = [&](const char* metric, std::optional<double> value) {
    if (value) metrics.push_back({.metric = metric, .value = *value});
  };
  add("bits_per_s", report->bits_per_s);
  add("sent_bits_per_s", report->sent_bits_per_s);
  add("retransmits", report->retransmits);
  add("streams", report->streams);
  add("lost_percent", report->lost_percent);
  return metrics;
}

}  // namespace

Result<Iperf3Report> read_iperf3(std::string_view output) {
  static const Pattern error(
      R"re((?:"error"\s*:\s*"|"event":"error","data":"|^iperf3: (?:error|interrupt) - )([^"\n]*))re");
  if (const auto found = error.search(output)) return Error{"iperf3 failed: " + excerpt_of((*found)[1])};
  if (contains(output, "[ ID] Interval") && !contains(output, "{")) return read_table(output);
  const auto json = last_json_report(output, "iperf3 -J");
  if (!json) return json.error();
  const Value& end = (*json)["event"].text() == "end" ? (*json)["data"] : (*json)["end"];

  Iperf3Report report{.sent_bits_per_s = end["sum_sent"]["bits_per_second"].number(),
                      .retransmits = end["sum_sent"]["retransmits"].number(),
                      .streams = (*json)["start"]["test_start"]["num_streams"].number(),
                      .lost_percent = end["sum"]["lost_percent"].number()};
  auto received = end["sum_received"]["bits_per_second"].number();
  // Older versions give only what a UDP test sent, and the share that was lost.
  if (const auto sent = end["sum"]["bits_per_second"].number(); !received && sent && report.lost_percent)
    received = *sent * std::clamp(1 - *report.lost_percent / 100, 0.0, 1.0);
  if (!received) return Error{"iperf3's report has no closing totals, so the test did not finish"};
  if (*received <= 0) return Error{"iperf3's report shows no data received"};
  report.bits_per_s = *received;
  return report;
}

Format net_iperf3_format() {
  return {.name = "iperf3",
          .summary = "An iperf3 client, best with -J or --json-stream",
          .metrics = {{"bits_per_s", "bit/s", Better::higher, "Throughput at the receiver, over all streams"},
                      {"sent_bits_per_s", "bit/s", Better::higher, "Throughput at the sender"},
                      {"retransmits", "", Better::lower, "TCP segments sent again, where the sender counts them"},
                      {"streams", "", Better::unknown, "Parallel connections"},
                      {"lost_percent", "%", Better::lower, "Datagrams lost in a UDP test"}},
          .read = read_metrics};
}

}  // namespace migrate::steps
