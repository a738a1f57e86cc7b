#include "steps/slurm/trial_job.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/slurm/relocation.hpp"

namespace migrate::steps::slurm {
namespace {

// All that the job is told, without comments.
std::string told_to(const JobRecord& job) {
  Names lines = job.arguments;
  for (const auto line : split_lines(job.script))
    if (!trim(line).starts_with('#')) lines.emplace_back(line);
  for (const auto& [name, value] : job.environment) lines.push_back(value);
  return join(lines, "\n");
}

bool leaves_its_folder(const JobRecord& job, const std::string& told) {
  static const Pattern change(R"((?m)(?:^|[;&|(])\s*(?:cd|pushd)\s+["']?([^\s"';&|]+))");
  return std::ranges::any_of(change.search_all(told), [&](const auto& found) {
    const bool is_submit_folder = contains(found[1], "SLURM_SUBMIT_DIR") && is_within(job.submit_folder, job.workdir);
    return !is_submit_folder && !is_within(found[1], job.workdir);
  });
}

bool names_its_checkpoints(const JobRecord& job, const std::string& told, const std::string& folder) {
  if (SiteMapping{.paths = {{folder, ""}}}.rewritten(told) != told) return true;
  if (!is_within(folder, job.workdir) || leaves_its_folder(job, told)) return false;
  const std::string relative = folder.substr(job.workdir.size() + 1);
  static const Pattern word(R"([^\s"'=]+)");
  return std::ranges::any_of(word.search_all(told), [&](const auto& found) {
    const std::string_view path = found[0];
    return is_within(path.starts_with("./") ? path.substr(2) : path, relative);
  });
}

std::optional<std::string> why_unsafe(const JobRecord& job, const std::string& folder) {
  const std::string told = told_to(job);
  if (auto why = why_it_may_reach_production(told)) return why;
  if (names_its_checkpoints(job, told, folder)) return std::nullopt;
  return fmt::format("neither its script nor its arguments name {}, so it might save there", folder);
}

}  // namespace

Result<JobRecord> kept_apart(JobRecord job, const TrialFolders& folders, bool vouched) {
  const std::string& real = folders.real_checkpoints;
  if (job.is_array()) return Error{"it is an array"};
  if (job.is_interactive()) return Error{"it is interactive"};
  if (is_within(job.workdir, real)) return Error{"it runs in the folder of its checkpoints"};
  if (const auto why = vouched ? std::nullopt : why_unsafe(job, real)) return Error{*why};

  Renames paths{{real, folders.checkpoints()}};
  if (job.workdir != "/") paths.emplace_back(job.workdir, folders.work());
  std::ranges::stable_sort(paths, std::greater(), [](const auto& path) { return path.first.size(); });
  job = mapped(std::move(job), {.paths = paths});
  job.workdir = folders.work();
  job.dependency = {};
  for (auto& options : job.components) {
    set_option(options, {"chdir", job.workdir});
    set_option(options, {"mail-type", "NONE"});
    for (const char* stream : {"output", "error"}) set_option(options, {stream, folders.log()});
    drop_option(options, "hold");
  }
  for (const auto& [name, value] : silent_trackers(folders.work())) job.set_variable(name, value);
  return job;
}

}  // namespace migrate::steps::slurm
