#include "steps/storage/fio_format.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/common/json_report.hpp"
#include "steps/framework/format.hpp"

namespace migrate::steps {
namespace {

constexpr double kKibibyte = 1024;

// `bw` is in KiB/s in every version. `io_bytes` was in KiB too, until `io_kbytes` took that over.
bool add(FioReport::Totals& totals, const Value& direction) {
  const auto rate = direction["bw"].number();
  if (!rate || *rate < 0) return false;
  totals.bytes_per_s += *rate > 0 ? *rate * kKibibyte : direction["bw_bytes"].number().value_or(0);
  totals.iops += direction["iops"].number().value_or(0);
  totals.bytes +=
      direction[direction["io_kbytes"].is_null() ? "io_bytes" : "io_kbytes"].number().value_or(0) * kKibibyte;
  return std::isfinite(totals.bytes_per_s) && std::isfinite(totals.iops);
}

Result<std::vector<Measurement>> read_metrics(std::string_view output, const Value& /*options*/) {
  const auto report = read_fio(output);
  if (!report) return report.error();
  return std::vector<Measurement>{{.metric = "read_bytes_per_s", .value = report->read.bytes_per_s},
                                  {.metric = "write_bytes_per_s", .value = report->write.bytes_per_s},
                                  {.metric = "read_iops", .value = report->read.iops},
                                  {.metric = "write_iops", .value = report->write.iops},
                                  {.metric = "jobs", .value = static_cast<double>(report->jobs)}};
}

}  // namespace

Result<FioReport> read_fio(std::string_view output) {
  // With group_reporting, a failed job can leave its group's `error` at 0.
  static const Pattern failure(R"(^fio: (?:pid=\d+, (?:err=|got signal)|io_u error|terminating on signal).*)");
  if (const auto found = failure.search(output)) return Error{excerpt_of((*found)[0])};
  const auto json = last_json_report(output, "fio --output-format=json");
  if (!json) return json.error();
  FioReport report;
  for (const Value& job : (*json)[(*json)["jobs"].is_null() ? "client_stats" : "jobs"].items()) {
    const std::string name = excerpt_of(job["jobname"].text(), 100);
    if (name == "All clients") continue;
    if (job["error"].number().value_or(0) != 0)
      return Error{fmt::format("fio's job '{}' ended with error {}", name, job["error"].text())};
    if (!add(report.read, job["read"]) || !add(report.write, job["write"]))
      return Error{fmt::format("fio's job '{}' has no read and write bandwidth", name)};
    ++report.jobs;
  }
  if (report.jobs == 0) return Error{"fio's report has no jobs"};
  if (report.read.bytes_per_s <= 0 && report.write.bytes_per_s <= 0) return Error{"fio read and wrote nothing"};
  return report;
}

Format storage_fio_format() {
  return {.name = "fio",
          .summary = "fio --output-format=json",
          .metrics = {{"read_bytes_per_s", "B/s", Better::higher, "Read throughput, summed over jobs"},
                      {"write_bytes_per_s", "B/s", Better::higher, "Write throughput, summed over jobs"},
                      {"read_iops", "IOPS", Better::higher, "Reads a second, summed over jobs"},
                      {"write_iops", "IOPS", Better::higher, "Writes a second, summed over jobs"},
                      {"jobs", "", Better::unknown, "Jobs, or groups of jobs, in the report"}},
          .read = read_metrics};
}

}  // namespace migrate::steps
