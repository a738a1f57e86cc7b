#include "steps/slurm/relocation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/slurm/array_tasks.hpp"
#include "steps/slurm/submission.hpp"

namespace migrate::steps::slurm {
namespace {

// They name the old cluster, its nodes or its reservations.
const Names kOfTheOldCluster{"clusters", "exclude", "nodefile", "nodelist", "reservation"};

std::string renamed_list(const Renames& renames, std::string_view names) {
  Names list;
  for (const auto name : split(names, ','))
    if (auto now = renamed(renames, name); !now.empty() && !has(list, now)) list.push_back(std::move(now));
  return join(list, ",");
}

void rename_options(Options& options, const SiteMapping& mapping) {
  for (auto& option : options) {
    if (!option.value) continue;
    if (option.name == "partition") option.value = renamed_list(mapping.partitions, *option.value);
    if (option.name == "account") option.value = renamed_list(mapping.accounts, *option.value);
    if (option.name == "qos") option.value = renamed_list(mapping.qos, *option.value);
  }
  std::erase_if(options, [](const Option& option) { return option.value == "" || has(kOfTheOldCluster, option.name); });
}

// `--name=` takes an option away, also from the script.
void override_options(JobRecord& job, const Options& overrides) {
  for (const auto& option : overrides) {
    const auto drop_rivals = [&](Options& options) {
      std::erase_if(options, [&](const Option& own) { return are_alternatives(own.name, option.name); });
    };
    job.script = edit_directives(job.script, drop_rivals);
    for (auto& options : job.components) {
      drop_rivals(options);
      if (option.value != "") options.push_back(option);
    }
  }
}

// A script that was written for the new cluster brings its own options, and of the old job only the owner remains.
JobRecord hand_written(const JobRecord& job, const Params& params) {
  const std::string workdir = workdir_of(params);
  const std::string log = "migrate-%j.log";
  return {.cluster = job.cluster,
          .id = job.id,
          .name = job.name,
          .owner = job.owner,
          .running = job.running,
          .departed = job.departed,
          .dependency = job.dependency,
          .components =
              {{{"job-name", job.name}, {"chdir", workdir}, {"output", log}, {"error", log}, {"open-mode", "append"}}},
          .script_path = params.text("script"),
          .workdir = workdir,
          .paths = {params.text("script")}};
}

// These describe the selected job, and would be wrong for one that only waits for it.
void override_own_settings(JobRecord& job, const Params& params) {
  Options overrides = read_options(params.list("options"));
  if (params.has("workdir")) overrides.push_back({"chdir", params.text("workdir")});
  if (params.has("job")) overrides.push_back({"job-name", params.text("job")});
  override_options(job, overrides);
  if (has_option(overrides, "chdir")) job.workdir = job.submit_folder = value_of(overrides, "chdir");
  if (has_option(overrides, "job-name")) job.name = value_of(overrides, "job-name");
  if (!params.list("arguments").empty()) job.arguments = params.list("arguments");
  if (params.has("log")) job.step_logs = {params.text("log")};
}

void compare(std::string_view what, const std::string& before, const std::string& after, Names& lines) {
  const auto shown = [](const std::string& text) { return text.empty() ? "(none)" : text; };
  if (before != after) lines.push_back(fmt::format("{}: {} -> {}", what, shown(before), shown(after)));
}

void compare_options(const Options& before, const Options& after, const std::string& component, Names& lines) {
  const auto setting = [](const Options& options, const std::string& name) {
    const auto value = value_of(options, name);
    return value.empty() && has_option(options, name) ? "set" : value;
  };
  Names names = names_of(before);
  append(names, names_of(after));
  for (auto name = names.begin(); name != names.end(); ++name)
    if (std::find(names.begin(), name, *name) == name)
      compare(fmt::format("{}--{}", component, *name), setting(before, *name), setting(after, *name), lines);
}

void compare_scripts(const std::string& before, const std::string& after, Names& lines) {
  const auto old_lines = split(before, '\n');
  const auto new_lines = split(after, '\n');
  for (std::size_t index = 0; index < std::max(old_lines.size(), new_lines.size()); ++index) {
    const auto line = [&](const auto& all) { return index < all.size() ? std::string(trim(all[index])) : ""; };
    compare(fmt::format("line {}", index + 1), line(old_lines), line(new_lines), lines);
  }
}

}  // namespace

JobRecord mapped(JobRecord job, const SiteMapping& mapping) {
  const auto rewrite = [&](std::string& text) { text = mapping.rewritten(text); };
  for (auto* text : {&job.script, &job.script_path, &job.workdir, &job.submit_folder}) rewrite(*text);
  for (auto* list : {&job.arguments, &job.search_path, &job.step_logs, &job.images, &job.paths})
    std::ranges::for_each(*list, rewrite);
  for (auto& [name, value] : job.environment) rewrite(value);
  for (auto& options : job.components) {
    for (auto& option : options)
      if (option.value && option.name != "job-name" && option.name != "array") rewrite(*option.value);
    rename_options(options, mapping);
  }
  job.script = edit_directives(job.script, [&](Options& options) { rename_options(options, mapping); });
  job.owner.name = renamed(mapping.users, job.owner.name);
  return job;
}

std::vector<ParamSpec> relocation_params() {
  return {{.name = "mapping",
           .type = ParamType::data,
           .help = "with `record`: old names to new ones, under paths, partitions, accounts, qos, users and text"},
          {.name = "copied",
           .type = ParamType::data,
           .help = "with `record`: the folders that the migration copies, as maps with `from` and `to`"},
          {.name = "environment",
           .type = ParamType::map,
           .help = "with `record`: variables to set for the jobs; an empty value unsets one"}};
}

Result<Relocation> read_relocation(const Params& params) {
  auto mapping = read_site_mapping(params.value("mapping"), params.value("copied"));
  if (!mapping) return mapping.error();
  Relocation relocation{.mapping = std::move(*mapping)};
  if (!params.has("record")) return relocation;
  const auto records = parse_records(params.text("record"));
  if (!records) return records.error();
  const auto selected = std::ranges::count(*records, false, &JobRecord::dependent);
  for (const char* name : {"job", "script", "workdir", "arguments", "log", "resumes_from"})
    if (selected != 1 && params.has(name) && params.value(name) != Value(Value::List{}))
      return Error{fmt::format("'{}' is for one job, and the record has {}", name, selected)};

  Names given_variables;
  for (const auto& [name, value] : params.value("environment").entries()) given_variables.push_back(name);
  for (const auto& record : *records) {
    JobRecord job = mapped(record, relocation.mapping);
    if (!job.dependent && params.has("script")) job = hand_written(job, params);
    for (const auto& [name, value] : params.value("environment").entries()) job.set_variable(name, value.text());
    if (!job.dependent) override_own_settings(job, params);
    if (params.has("user") && record.owner.name == records->front().owner.name) job.owner.name = params.text("user");
    relocation.jobs.push_back({record, std::move(job), given_variables});
  }
  return relocation;
}

Names differences(const MovedJob& job) {
  const JobRecord& before = job.before;
  const JobRecord& after = job.after;
  Names lines;
  compare("user", before.owner.name, after.owner.name, lines);
  if (after.script.empty() && !after.is_interactive()) {
    lines.push_back(fmt::format("{} replaces its script and its options", after.script_path));
    return lines;
  }
  for (std::size_t index = 0; index < before.components.size(); ++index)
    compare_options(before.components[index], after.components[index],
                    before.components.size() > 1 ? fmt::format("component {} ", index) : "", lines);
  compare("arguments", quoted(before.arguments), quoted(after.arguments), lines);
  compare("added to PATH", join(before.search_path, ":"), join(after.search_path, ":"), lines);
  std::map<std::string, std::string> variables(before.environment.begin(), before.environment.end());
  for (const auto& [name, value] : after.environment) {
    const bool is_given = has(job.given_variables, name);
    compare("$" + name, variables[name], is_given && !value.empty() ? "(from `environment`)" : value, lines);
  }
  compare_scripts(before.script, after.script, lines);
  return lines;
}

Names cautions(const MovedJob& job, const SiteMapping& mapping) {
  static const Pattern id_in_checkpoint_path(
      R"((?i)^[^#\n]*(ckpt|checkpoint|save|output_dir|run_dir).*\$\{?SLURM_(ARRAY_)?JOB_?ID)");
  static const Pattern array_size(R"(SLURM_ARRAY_TASK_(COUNT|MIN|MAX|STEP))");
  Names lines = job.after.caveats;
  if (id_in_checkpoint_path.found_in(job.after.script))
    lines.emplace_back("its script seems to name its checkpoints by the job's id, which will be another");
  if (job.after.is_array() && array_size.found_in(job.after.script) &&
      !with_array_size(job.after.script, job.after.all_tasks))
    lines.emplace_back("its script uses the size of its array, and only the tasks that have not ended are submitted");
  const std::string named = job.before.script + quoted(job.before.arguments);
  for (const auto& [from, to] : mapping.copied) {
    if (job.after.script.empty() || !is_within(from, job.before.workdir) || contains(named, from)) continue;
    const std::string expected = job.after.workdir + from.substr(job.before.workdir.size());
    if (expected != to)
      lines.push_back(
          fmt::format("{} is copied to {}, but a path from the job's folder leads to {}", from, to, expected));
  }
  return lines;
}

}  // namespace migrate::steps::slurm
