#include "steps/burn_in/node.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "steps/common/procedure.hpp"
#include "steps/gpu/recent_xids.hpp"
#include "steps/gpu/survey.hpp"
#include "steps/gpu/xid_catalog.hpp"

namespace migrate::steps::burn_in {
namespace {

// The rest is for the tool to start, and for the gaps between its runs.
constexpr double kLeastLoadedShare = 0.8;

void judge_ecc(const Record& record, HostReport& report) {
  double uncorrected = 0;
  for (const GpuRecord& gpu : record.gpus) {
    if (!gpu.ecc) return gpu::report_unchecked(report, "ecc", gpu.label() + " counts no ECC errors", "Turn ECC on.");
    uncorrected += gpu.ecc->uncorrected;
    if (gpu.ecc->uncorrected > 0) {
      report.error(fmt::format("{} had {} uncorrected ECC errors under load", gpu.label(), gpu.ecc->uncorrected),
                   quarantine_advice(report.host()));
    } else if (gpu.ecc->corrected > 0) {
      report.warning(fmt::format("{} had {} corrected ECC errors under load", gpu.label(), gpu.ecc->corrected),
                     "A few are harmless. Watch the GPU's remapped rows.");
    }
  }
  report.measure("ecc_errors", uncorrected);
}

void judge_counters(const std::string& check, const CounterGrowth& growth, const std::string& remedy,
                    const Params& params, HostReport& report) {
  if (!gpu::wanted(params, check)) return;
  if (!growth) return gpu::report_unchecked(report, check, growth.error().message, "Check the driver and the links.");
  double errors = 0;
  Names too_many;
  for (const auto& [counter, count] : *growth) {
    errors += count;
    if (count > params.number("max_link_errors")) too_many.push_back(fmt::format("{} +{}", counter, count));
  }
  report.measure(check + "_errors", errors);
  if (!too_many.empty())
    report.error("link errors under load: " + first_few(too_many), remedy + " " + quarantine_advice(report.host()));
}

// By gpu.health's rules, over the time of the burn-in.
void judge_xids(const Record& record, const Params& params, HostReport& report) {
  const gpu::XidRules rules{
      .window = std::chrono::seconds(static_cast<std::int64_t>(record.seconds) + 1),
      .warn_only = params.has("warn_xids") ? params.list("warn_xids") : Value(gpu::harmless_codes()).texts()};
  std::vector<gpu::Gpu> gpus;
  gpus.reserve(record.gpus.size());
  for (const GpuRecord& gpu : record.gpus) gpus.push_back({.index = gpu.index, .bus = gpu.bus});
  gpu::judge_xids(record.kernel_logs, rules, gpus, report);
}

void judge_errors(const Record& record, const Params& params, HostReport& report) {
  if (gpu::wanted(params, "ecc")) judge_ecc(record, report);
  if (gpu::wanted(params, "xid")) judge_xids(record, params, report);
  judge_counters("nvlink", record.nvlink, "The fault is in that GPU or the baseboard.", params, report);
  judge_counters("fabric", record.fabric, "Clean or replace that port's cable first.", params, report);
}

// Why this was no burn-in of the asked length on every GPU.
std::optional<std::string> shortcoming(const Record& record, const Result<ToolReport>& said, const Params& params) {
  const Duration asked = params.duration("duration");
  auto trouble = trouble_with(record.load.result, program_of(params));
  if (record.load.seconds < seconds_in(asked) - 0.01) {
    if (!trouble && !said) trouble = said.error().message;
    return fmt::format("the load ended after {} of {}{}", format_duration(duration_of(record.load.seconds)),
                       format_duration(asked), trouble ? ": " + *trouble : "");
  }
  if (!said) return said.error().message + (trouble ? "; " + *trouble : "");
  if (trouble && said->faults.empty()) return trouble;
  if (record.sampler_trouble) return "sampling failed " + *record.sampler_trouble;
  if (params.has("gpus") && std::cmp_not_equal(record.gpus.size(), params.integer("gpus")))
    return fmt::format("it has {}, not {}", count_of(record.gpus.size(), "GPU"), params.integer("gpus"));
  for (const GpuRecord& gpu : record.gpus) {
    const double loaded = gpu.total(&Slice::seconds);
    if (loaded < kLeastLoadedShare * seconds_in(asked)) {
      return fmt::format("{} was busy for only {} of {}", gpu.label(), format_duration(duration_of(loaded)),
                         format_duration(asked));
    }
    const auto covers = [&](const Speed& speed) { return speed.gpu.value_or(gpu.index) == gpu.index; };
    if (std::ranges::none_of(said->speeds, covers))
      return fmt::format("{} gave no speed for {}", program_of(params), gpu.label());
  }
  return std::nullopt;
}

}  // namespace

double Node::sustained(double Slice::* field) const {
  std::vector<double> values;
  values.reserve(record.gpus.size());
  for (const GpuRecord& gpu : record.gpus) values.push_back(gpu.sustained(field));
  return median(std::move(values));
}

std::string quarantine_advice(const std::string& host) {
  return fmt::format("To set it aside with a ticket for the vendor: migrate quarantine {} --reason WHY", host);
}

std::optional<Node> judge_node(const Host& host, const CommandResult& result, const Params& params, Done& done) {
  HostReport report(done, host.name);
  auto trouble = trouble_with(result, "the burn-in");
  auto record = trouble ? Error{*trouble} : read_record(result.out);
  if (!record) {
    report.error(record.error().message,
                 "The host needs python3, nvidia-smi, idle GPUs, and the program that `tool` and `program` name. If it "
                 "crashed under load: migrate quarantine HOSTS --reason WHY");
    return std::nullopt;
  }
  const auto said = tool_of(params).read(record->load.result.out);
  for (const auto& fault : said ? said->faults : Names{}) report.error(fault, quarantine_advice(host.name));
  judge_errors(*record, params, report);
  if (const auto why = shortcoming(*record, said, params)) {
    report.error(*why, "Read the step's output. If the fault is the node's: migrate quarantine HOSTS --reason WHY");
    return std::nullopt;
  }
  const Time began = result.ended - duration_of(record->seconds);
  return Node{&host, std::move(*record), said->speeds, began};
}

}  // namespace migrate::steps::burn_in
