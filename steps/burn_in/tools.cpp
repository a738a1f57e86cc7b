#include "steps/burn_in/tools.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/assert.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/gpu/dcgm.hpp"
#include "steps/nccl/tests_format.hpp"

namespace migrate::steps::burn_in {
namespace {

Names followed_by(Names words, const Names& more) {
  append(words, more);
  return words;
}

std::size_t index_in(std::string_view digits) { return static_cast<std::size_t>(parse_integer(digits).value_or(0)); }

// `diagnostic` is DCGM's matrix stress, which checks its results. DCGM skips it on models that it has no profile of.
Names dcgm_arguments(const std::string& seconds, const Names& more) {
  return followed_by(
      {"diag", "-r", "diagnostic", "-j", "-p", "diagnostic.is_allowed=true;diagnostic.test_duration=" + seconds}, more);
}

Result<ToolReport> read_dcgm(std::string_view output) {
  static const Pattern speed(R"(GPU (\d{1,3}) calculated at approximately ([\d.]+) gigaflops)");
  const auto diagnosis = gpu::read_diagnosis(output);
  if (!diagnosis) return diagnosis.error();
  ToolReport report;
  for (const gpu::DiagResult& result : diagnosis->results) {
    const bool left_out = result.status == gpu::DiagStatus::skipped && to_lower(result.test) == "diagnostic";
    if (left_out) report.faults.push_back(result.describe("was skipped"));
    if (result.status == gpu::DiagStatus::failed) report.faults.push_back(result.describe("failed"));
  }
  for (const auto& found : speed.search_all(output))
    report.speeds.push_back({index_in(found[1]), parse_number(found[2]).value_or(0)});
  return report;
}

// gpu-burn takes its time from the word after its options.
Names gpu_burn_arguments(const std::string& seconds, const Names& more) { return followed_by(more, {seconds}); }

// "50.0%  proc'd: 9 (49000 Gflop/s) - -1 (48000 Gflop/s)   errors: 0 - 0  (DIED!)  temps: 70 C - 71 C"
// It exits 0 whatever it finds, and calls a GPU whose worker has died OK.
Result<ToolReport> read_gpu_burn(std::string_view output) {
  static const Pattern progress(R"(^([\d.]+)%  proc'd: (.*))");
  static const Pattern worker(R"((-?\d+) \((\d+) Gflop/s\))");
  static const Pattern tested(R"(^Tested (\d{1,3}) GPUs:)");
  static const Pattern verdict(R"(^\s*GPU (\d{1,3}): (OK|FAULTY)\s*$)");
  const auto count = tested.search(output);
  const auto verdicts = verdict.search_all(output);
  if (!count || verdicts.size() != index_in((*count)[1])) return Error{"gpu-burn did not reach its verdict"};
  ToolReport report;
  for (const auto& found : verdicts)
    if (found[2] == "FAULTY")
      report.faults.push_back(fmt::format("gpu-burn found wrong results: GPU {}: FAULTY", found[1]));
  std::map<std::size_t, std::vector<double>> late_speeds;
  for (const auto& line : progress.search_all(output)) {
    const auto workers = worker.search_all(line[2]);
    for (std::size_t gpu = 0; gpu < workers.size(); ++gpu) {
      const auto died = fmt::format("gpu-burn's worker on GPU {} died", gpu);
      if (workers[gpu][1] == "-1" && !has(report.faults, died)) report.faults.push_back(died);
      if (parse_number(line[1]) >= 50) late_speeds[gpu].push_back(parse_number(workers[gpu][2]).value_or(0));
    }
  }
  for (auto& [gpu, speeds] : late_speeds) report.speeds.push_back({gpu, median(std::move(speeds))});
  return report;
}

// Enough iterations that starting again takes little of the time.
Names nccl_arguments(const std::string& /*seconds*/, const Names& more) {
  return followed_by({"-b", "8G", "-e", "8G", "-g", "@GPUS@", "-c", "1", "-n", "3000"}, more);
}

Result<ToolReport> read_nccl(std::string_view output) {
  const auto runs = nccl::read_runs(output);
  if (!runs) return runs.error();
  const auto row = runs->back().row_at(std::nullopt);
  if (!row) return row.error();
  return ToolReport{{{std::nullopt, row->busbw}}};
}

}  // namespace

const std::vector<Tool>& all_tools() {
  static const std::vector<Tool> tools{
      {"dcgm", "dcgmi", "Gflop/s", "", false, dcgm_arguments, read_dcgm},
      {"gpu-burn", "gpu_burn", "Gflop/s", "proc'd:", false, gpu_burn_arguments, read_gpu_burn},
      {"nccl", "all_reduce_perf", "GB/s", "", true, nccl_arguments, read_nccl}};
  return tools;
}

const Tool& tool_of(const Params& params) {
  const auto found = std::ranges::find(all_tools(), params.text("tool"), &Tool::name);
  MIGRATE_ASSERT(found != all_tools().end());
  return *found;
}

std::string program_of(const Params& params) {
  return params.has("program") ? params.text("program") : std::string(tool_of(params).program);
}

}  // namespace migrate::steps::burn_in
