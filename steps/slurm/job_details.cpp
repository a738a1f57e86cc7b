#include "steps/slurm/job_details.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/pattern.hpp"
#include "base/text.hpp"

namespace migrate::steps::slurm {
namespace {

// Their values are free text, and take the rest of their line.
const std::vector<std::string_view> kFreeText =
    split_words("JobName Command SubmitLine WorkDir AdminComment SystemComment Comment Extra StdErr StdIn StdOut");

const std::vector<std::pair<const char*, const char*>> kPlainOptions{{"JobName", "job-name"},
                                                                     {"WorkDir", "chdir"},
                                                                     {"Partition", "partition"},
                                                                     {"Account", "account"},
                                                                     {"QOS", "qos"},
                                                                     {"Features", "constraint"},
                                                                     {"Prefer", "prefer"},
                                                                     {"Licenses", "licenses"},
                                                                     {"ReqNodeList", "nodelist"},
                                                                     {"ExcNodeList", "exclude"},
                                                                     {"Reservation", "reservation"},
                                                                     {"TimeMin", "time-min"},
                                                                     {"Comment", "comment"},
                                                                     {"Container", "container"},
                                                                     {"MailUser", "mail-user"},
                                                                     {"MailType", "mail-type"}};

// "gres:gpu:a100:8", which later versions write "gres/gpu:a100=8", as `kind` "gpu" and `amount` "a100:8".
struct Resource {
  std::string kind;
  std::string amount;
};

std::vector<Resource> resources_in(std::string text) {
  std::ranges::replace(text, '=', ':');
  std::vector<Resource> resources;
  for (auto part : split(text, ',')) {
    if (!part.starts_with("gres:") && !part.starts_with("gres/")) continue;
    part.remove_prefix(std::string_view("gres:").size());
    const auto colon = part.find(':');
    resources.push_back({std::string(part.substr(0, colon)),
                         colon == std::string_view::npos ? "1" : std::string(part.substr(colon + 1))});
  }
  return resources;
}

void add_gpu_options(const JobDetails& details, Options& options) {
  Names per_node;
  for (const auto& resource : resources_in(details["TresPerNode"]))
    per_node.push_back(resource.kind + ":" + resource.amount);
  if (!per_node.empty()) options.push_back({"gres", join(per_node, ",")});
  for (const auto& [key, name] : {std::pair{"TresPerJob", "gpus"},
                                  {"TresPerTask", "gpus-per-task"},
                                  {"TresPerSocket", "gpus-per-socket"},
                                  {"CpusPerTres", "cpus-per-gpu"},
                                  {"MemPerTres", "mem-per-gpu"}}) {
    Names amounts;
    for (const auto& resource : resources_in(details[key]))
      if (resource.kind == "gpu") amounts.push_back(resource.amount);
    if (!amounts.empty()) set_option(options, {name, join(amounts, ",")});
  }
}

// Slurm shows a number of tasks even where none was asked for, and asking for it would change what srun starts.
void add_task_options(const JobDetails& details, Options& options) {
  const auto per_node = details.number("NtasksPerN:B:S:C");
  const auto tasks = details.number("NumTasks");
  const auto nodes = has_option(options, "nodes") ? details.number("NumNodes") : 1;
  if (per_node > 0) options.push_back({"ntasks-per-node", std::to_string(per_node)});
  if (per_node == 0 && tasks > 0 && (tasks > nodes || has_option(options, "gpus-per-task")))
    options.push_back({"ntasks", std::to_string(tasks)});
  if (details.number("CPUs/Task") > 1 && !has_option(options, "cpus-per-gpu"))
    options.push_back({"cpus-per-task", details["CPUs/Task"]});
}

// sbatch reads only whole numbers: 1.50G is 1536M.
std::string whole_size(const std::string& size) {
  const auto unit = std::string_view("MGTP").find(size.back());
  const auto number = parse_number(size.substr(0, size.size() - 1));
  if (!contains(size, ".") || !number || unit == std::string_view::npos) return size;
  return fmt::format("{:.0f}M", *number * static_cast<double>(std::uint64_t{1} << (10 * unit)));
}

void add_schedule_options(const JobDetails& details, std::int64_t now, Options& options) {
  // The backfill scheduler writes a year for a job that has no limit.
  const bool is_limited = contains(details["TimeLimit"], ":") && details["TimeLimit"] != "365-00:00:00";
  if (is_limited) options.push_back({"time", details["TimeLimit"]});
  if (details.number("Deadline") > 0) options.push_back({"deadline", "uts" + details["Deadline"]});
  if (!details["Nice"].empty() && details["Nice"] != "0") options.push_back({"nice", details["Nice"]});
  options.push_back({details["Requeue"] == "0" ? "no-requeue" : "requeue", std::nullopt});
  // A requeue, also that of slurm.hold, holds and delays a job that nobody meant to stop.
  if (details["JobState"] != "PENDING" || details.number("Restarts") > 0) return;
  if (details["Priority"] == "0" && details["Reason"].starts_with("JobHeld")) options.push_back({"hold", std::nullopt});
  if (details.number("EligibleTime") > now) options.push_back({"begin", "uts" + details["EligibleTime"]});
}

}  // namespace

JobDetails::JobDetails(std::string_view paragraph) {
  for (const auto line : split_lines(paragraph)) {
    for (const auto word : split_words(line)) {
      const auto equals = word.find('=');
      if (equals == std::string_view::npos) continue;
      const auto key = word.substr(0, equals);
      const bool is_free = has(kFreeText, key);
      const auto rest_of_line = line.substr(static_cast<std::size_t>(word.data() - line.data()));
      fields_.emplace(key, trim((is_free ? rest_of_line : word).substr(equals + 1)));
      if (is_free) break;
    }
  }
}

std::string JobDetails::operator[](std::string_view key) const {
  const auto found = fields_.find(key);
  return found == fields_.end() || found->second == "(null)" || found->second == "N/A" ? "" : found->second;
}

std::int64_t JobDetails::number(std::string_view key) const {
  const std::string value = (*this)[key];
  return parse_integer(value.substr(0, value.find_first_not_of("0123456789"))).value_or(0);
}

std::int64_t JobDetails::gpus() const {
  static const Pattern total(R"(gres/gpu=(\d{1,9})\b)");
  for (const char* key : {"AllocTRES", "TRES", "ReqTRES"}) {
    const std::string resources = (*this)[key];
    if (const auto groups = total.search(resources)) return parse_integer((*groups)[1]).value_or(0);
  }
  // Slurm gives that total only where its accounting counts GPUs.
  std::int64_t gpus = 0;
  for (const auto& [key, times] : {std::pair<const char*, std::int64_t>{"TresPerJob", 1},
                                   {"TresPerNode", number("NumNodes")},
                                   {"TresPerTask", number("NumTasks")}}) {
    constexpr std::int64_t kMost = 1'000'000;
    for (const auto& resource : resources_in((*this)[key])) {
      const auto each = parse_integer(resource.amount.substr(resource.amount.rfind(':') + 1)).value_or(1);
      if (resource.kind == "gpu") gpus += std::clamp<std::int64_t>(each, 0, kMost) * std::min(times, kMost);
    }
    if (gpus > 0) break;
  }
  return gpus;
}

Result<std::vector<JobDetails>> parse_job_details(std::string_view text) {
  constexpr std::string_view kNext = "\n\nJobId=";
  std::vector<JobDetails> parts;
  for (text = trim(text); !text.empty();) {
    const auto end = std::min(text.find(kNext), text.size());
    const JobDetails& part = parts.emplace_back(text.substr(0, end));
    if (part.number("JobId") == 0 || part["JobState"].empty() || part["WorkDir"].empty())
      return Error{fmt::format("scontrol printed a job that cannot be read: {}", excerpt_of(text, 100))};
    text = trim(text.substr(end));
  }
  if (parts.empty()) return Error{"scontrol printed no job"};
  std::ranges::stable_sort(parts, {}, [](const JobDetails& part) {
    return std::pair(part.number("HetJobOffset"), part.number("ArrayTaskId"));
  });
  return parts;
}

Options options_for(const JobDetails& details, std::int64_t now) {
  Options options;
  for (const auto& [key, name] : kPlainOptions)
    if (!details[key].empty()) options.push_back({name, details[key]});
  // A queued job shows the range that it asked for, or else only Slurm's guess: 1 node for --gpus=64.
  const bool is_guess =
      details["JobState"] == "PENDING" && details.number("Restarts") == 0 && !contains(details["NumNodes"], "-");
  if (details.number("NumNodes") > 0 && !is_guess) options.push_back({"nodes", details["NumNodes"]});
  for (const auto& [key, name] :
       {std::pair{"MinMemoryNode", "mem"}, {"MinMemoryCPU", "mem-per-cpu"}, {"MinTmpDiskNode", "tmp"}})
    if (details.number(key) > 0) options.push_back({name, whole_size(details[key])});
  add_gpu_options(details, options);
  add_task_options(details, options);
  add_schedule_options(details, now, options);
  const std::string sharing = details["OverSubscribe"];
  if (sharing == "NO") options.push_back({"exclusive", std::nullopt});
  if (sharing == "USER" || sharing == "MCS") options.push_back({"exclusive", to_lower(sharing)});
  if (details["Contiguous"] == "1") options.push_back({"contiguous", std::nullopt});
  if (!details["StdIn"].empty() && details["StdIn"] != "/dev/null") options.push_back({"input", details["StdIn"]});
  return options;
}

}  // namespace migrate::steps::slurm
