#include "steps/slurm/submission.hpp"

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/lists.hpp"

namespace migrate::steps::slurm {
namespace {

std::string log_name(std::string_view tag, std::string_view job_id) { return fmt::format("{}-{}.log", tag, job_id); }

}  // namespace

std::vector<ParamSpec> submission_params(bool required) {
  return {{.name = "script", .help = "the batch script's absolute path on the host", .required = required},
          {.name = "arguments", .type = ParamType::list, .help = "the script's arguments"},
          {.name = "options", .type = ParamType::list, .help = "options for sbatch, such as --partition=train"},
          {.name = "workdir", .help = "where the job runs and its log goes; the script's folder unless given"}};
}

std::optional<Error> check_submission(const Params& params) {
  for (const char* name : {"script", "workdir"})
    if (params.has(name) && !params.text(name).starts_with('/'))
      return Error{fmt::format("'{}' must be an absolute path", name)};
  for (const auto& option : params.list("options"))
    if (!option.starts_with('-')) return Error{fmt::format("write the option '{}' as one word: --name=value", option)};
  return std::nullopt;
}

std::string workdir_of(const Params& params) {
  if (params.has("workdir")) return params.text("workdir");
  return folder_of(params.text("script"));
}

std::string log_path(const Params& params, std::string_view tag, std::string_view job_id) {
  return workdir_of(params) + "/" + log_name(tag, job_id);
}

std::string tag_of(const Context& context) {
  return fmt::format("migrate-{}", context.started.time_since_epoch().count());
}

Words sbatch_words(const Params& params, std::string_view tag, const Words& own) {
  // The job inherits sbatch's environment, and the C locale was meant only for reading tools' output.
  Words words{"env", "-u", "LC_ALL", "sbatch"};
  append(words, params.list("options"));
  append(words, own);
  const auto log = log_name(tag, "%j");
  append(words, {"--parsable", "--chdir=" + workdir_of(params), "--output=" + log, "--error=" + log,
                 "--open-mode=append", params.text("script")});
  append(words, params.list("arguments"));
  return words;
}

}  // namespace migrate::steps::slurm
