#include "steps/net/iperf3_format.hpp"

#include <algorithm>

#include "runbooks/syntax/pattern.hpp"
#include "runbooks/syntax/text.hpp"
#include "steps/format.hpp"
#include "steps/net/json_report.hpp"

namespace migrate::steps {
namespace {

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
  static const Pattern error(R"re((?:"error"\s*:|"event":"error","data":)\s*"([^"\n]*))re");
  if (const auto found = error.search(output)) return Error{"iperf3 failed: " + printable((*found)[1].substr(0, 300))};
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
          .summary = "iperf3 -J, or --json-stream",
          .metrics = {{"bits_per_s", "bit/s", Better::higher, "Throughput at the receiver, over all streams"},
                      {"sent_bits_per_s", "bit/s", Better::higher, "Throughput at the sender"},
                      {"retransmits", "", Better::lower, "TCP segments sent again, where the sender counts them"},
                      {"streams", "", Better::unknown, "Parallel connections"},
                      {"lost_percent", "%", Better::lower, "Datagrams lost in a UDP test"}},
          .read = read_metrics};
}

}  // namespace migrate::steps
