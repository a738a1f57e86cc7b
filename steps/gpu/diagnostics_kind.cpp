#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "steps/gpu/dcgm.hpp"
#include "steps/gpu/diagnostics.sh.hpp"
#include "steps/gpu/survey.hpp"

namespace migrate::steps {
namespace gpu {
namespace {

constexpr const char* kSurvey = "diag";
constexpr const char* kSetupRemedy =
    "Install DCGM, start it (`systemctl start nvidia-dcgm`), and check that `dcgmi discovery -l` lists the GPUs.";

bool may_skip(const Params& params, const std::string& test) {
  return std::ranges::any_of(params.list("may_skip"),
                             [&](const auto& name) { return to_lower(name) == to_lower(test); });
}

void report_result(const DiagResult& result, const Params& params, HostReport& report) {
  if (result.called_pass) {
    report.error(result.describe("says Pass beside an error, so it proved nothing"),
                 "Do what DCGM's message says, see that no job or process holds the GPU, and run it again.");
  } else if (result.status == DiagStatus::failed) {
    report.error(
        result.describe("failed"),
        "Do what DCGM's message says. If the test fails again after a reboot, drain the host and call the vendor.");
  } else if (result.status == DiagStatus::skipped) {
    if (may_skip(params, result.test)) return report.note(result.describe("was skipped"));
    Names allowed = params.list("may_skip");
    allowed.push_back(result.test);
    report.error(result.describe("was skipped"),
                 fmt::format("{} If the test does not apply to this model, set `may_skip: [{}]`.",
                             result.warnings.empty() ? "Install DCGM's plugins for this CUDA version."
                                                     : "Remove the cause that DCGM gives, and run it again.",
                             join(allowed, ", ")));
  } else if (result.status == DiagStatus::warned || !result.warnings.empty()) {
    report.warning(result.describe("gave a warning"), "Do what DCGM's message says.");
  }
}

// Results that differ only in their GPUs become one.
std::vector<DiagResult> merged(const std::vector<DiagResult>& results) {
  std::vector<DiagResult> merged;
  for (const auto& result : results) {
    const auto same = std::ranges::find_if(merged, [&](const DiagResult& other) {
      return other.test == result.test && other.status == result.status && other.warnings == result.warnings;
    });
    if (same == merged.end()) {
      merged.push_back(result);
    } else {
      append(same->gpus, result.gpus);
    }
  }
  return merged;
}

void judge_coverage(const Diagnosis& diagnosis, const Params& params, HostReport& report) {
  std::set<std::string> tested;
  bool beyond_software = false;
  for (const auto& result : diagnosis.results) {
    if (result.status == DiagStatus::skipped) continue;
    tested.insert(result.gpus.begin(), result.gpus.end());
    beyond_software = beyond_software || result.category != "Deployment";
  }
  if (params.integer("level") > 1 && !beyond_software)
    report.error(fmt::format("level {} ran no test of the hardware", params.text("level")),
                 "Install DCGM's plugins for this CUDA version.");
  if (std::cmp_less(tested.size(), params.integer("gpus")))
    report.error(fmt::format("DCGM names {} as tested, not {}", count_of(tested.size(), "GPU"), params.text("gpus")),
                 "Check that `dcgmi discovery -l` lists them all. DCGM 3 names no GPUs at level 1.");
}

Done judge(const std::string& host, const CommandResult& result, const Params& params) {
  // dcgmi exits 226 when a test fails, and the reason is in its JSON.
  const auto diagnosis = read_diagnosis(result.out);
  const auto trouble = trouble_with(result, "dcgmi");
  if (!diagnosis)
    return failure(host, trouble && !contains(result.out, "{") ? *trouble : diagnosis.error().message, kSetupRemedy);
  Done done;
  HostReport report(done, host);
  report.count("passed", diagnosis->count(DiagStatus::passed));
  report.count("failed", diagnosis->count(DiagStatus::failed));
  report.count("warned", diagnosis->count(DiagStatus::warned));
  report.count("skipped", diagnosis->count(DiagStatus::skipped));
  for (const auto& one : merged(diagnosis->results)) report_result(one, params, report);
  judge_coverage(*diagnosis, params, report);
  if (trouble && diagnosis->count(DiagStatus::failed) == 0)
    report.error(fmt::format("dcgmi exited {} although it reports no failed test", result.exit_code),
                 "Read nvvs.log and nv-hostengine.log on the host.");
  return done;
}

Next next(const Context& context) {
  const auto& host = *context.hosts.front();
  const auto* result = context.results.find(host.name, kSurvey);
  if (result == nullptr) {
    auto command = survey(host, kSurvey, embedded::steps_gpu_diagnostics_sh, context.params);
    command.env.emplace_back("LEVEL", context.params.text("level"));
    command.timeout.reset();  // the higher levels take far longer than a survey
    return Round{{std::move(command)}};
  }
  const auto sections = Sections::read(*result, "dcgmi");
  const auto* diag = sections ? sections->find(kSurvey) : nullptr;
  if (diag != nullptr) return judge(host.name, *diag, context.params);
  return failure(host.name, sections ? "dcgmi was not run" : sections.error().message,
                 "Check the host, and that the step's `timeout` is long enough: level 4 takes over an hour.");
}

Names programs(const Params& params) { return {program_for("dcgmi", params)}; }

}  // namespace
}  // namespace gpu

Kind gpu_diagnostics_kind() {
  using enum ParamType;
  return {.name = "gpu.diagnostics",
          .summary = "DCGM's diagnostics run and pass. From level 2 they load the GPUs, which must be idle",
          .scope = Scope::each_host,
          .params = {{.name = "level",
                      .type = integer,
                      .help = "1 takes seconds, 2 minutes, 3 a quarter of an hour, 4 over an hour",
                      .fallback = 2,
                      .choices = {"1", "2", "3", "4"}},
                     {.name = "gpus", .type = integer, .help = "How many GPUs the results must name"},
                     {.name = "may_skip",
                      .type = list,
                      .help = "Tests that DCGM may skip, by default its optional ones; any other skip fails",
                      .fallback = Value::List{"EUD Test", "eud", "cpu_eud", "nccl_tests", "nvbandwidth"}},
                     gpu::launcher_param("where GPUs are hidden from plain SSH")},
          .metrics = {{"passed", "", Better::higher, "Results that passed; a result is one test on one GPU"},
                      {"failed", "", Better::lower, "Results that failed"},
                      {"warned", "", Better::lower, "Results that ended in a warning"},
                      {"skipped", "", Better::lower, "Results that were skipped or not run"}},
          .tested_against =
              "real captured output of passing runs before version 4 and of runtime errors in 3.3 and "
              "4.4; failed tests and whole version 4 runs only in their published format; no GPU",
          .next = gpu::next,
          .programs = gpu::programs};
}

}  // namespace migrate::steps
