#include "steps/slurm/job_description.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/scheduler/withheld.hpp"
#include "steps/slurm/batch_script.hpp"
#include "steps/slurm/job_details.hpp"
#include "steps/slurm/job_id.hpp"
#include "steps/slurm/queue_entry.hpp"

namespace migrate::steps::slurm {
namespace {

// True of one submission only. Where they still hold, Slurm's present word on the job brings them back.
const std::vector<std::string_view> kMomentary =
    split_words("array begin deadline dependency hold parsable quiet test-only verbose wait wrap");
// Slurm's word on these is complete, so a command line adds nothing. It lost its quotes, and could only mislead.
const std::vector<std::string_view> kShownInFull =
    split_words("comment constraint error exclude job-name nodelist output reservation");

bool is_running(const JobDetails& part) { return is_on_nodes(part["JobState"]); }

void add_new(Names& names, std::string name) {
  if (!name.empty() && !has(names, name)) names.push_back(std::move(name));
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  const auto place = from.empty() ? std::string::npos : text.find(from);
  return place == std::string::npos ? text : text.replace(place, from.size(), to);
}

SubmitLine submit_line_of(const Value& report) {
  constexpr std::string_view kWrapper = "#!/bin/sh\n# This script was created by sbatch --wrap.\n\n";
  std::string line = report["submit_line"].text();
  const std::string_view script = report["script"].text();
  // The options of a wrapped command are not sbatch's.
  if (script.starts_with(kWrapper)) {
    const std::string command(trim(script.substr(kWrapper.size())));
    for (const std::string option : {"--wrap=", "--wrap "}) line = replaced(line, option + command, "--wrap=");
    if (contains(command, "\n")) line = line.substr(0, line.find("--wrap"));
  }
  return read_submit_line(line, report["script_path"].text());
}

// `asked` is the command line. A script's own lines stay in the script, and are read only to avoid contradicting them.
Options options_of(const JobDetails& part, Options asked, const Options& directives, std::int64_t now) {
  std::erase_if(asked,
                [](const Option& option) { return has(kMomentary, option.name) || has(kShownInFull, option.name); });
  Options written = directives;
  append(written, asked);
  Options shown = options_for(part, now);
  // scontrol shows --gpus-per-node as --gres, and sbatch would add the two up.
  if (has_option(written, "gpus-per-node")) {
    drop_option(shown, "gres");
    if (has_option(written, "gres")) shown.push_back({"gres", value_of(written, "gres")});
  }
  // The scheduler raises the lower end of a queued job's range to what it expects to give.
  const std::string range = value_of(shown, "nodes");
  if (contains(range, "-") && value_of(written, "nodes").ends_with(range.substr(range.find('-'))))
    drop_option(shown, "nodes");
  if (has_option(written, "tres-per-task")) drop_option(shown, "gpus-per-task");
  if (has_option(written, "oversubscribe")) drop_option(shown, "exclusive");
  for (auto& option : shown) set_option(asked, std::move(option));
  return asked;
}

void read_array(const std::vector<JobDetails>& parts, JobRecord& record) {
  Names tasks;
  for (const auto& part : parts) {
    const std::string task = part["ArrayTaskId"];
    tasks.push_back(task.substr(0, task.find('%')));
    const bool is_asked_for = record.id == record.whole_id() || record.id.ends_with("_" + task);
    if (is_running(part) && is_asked_for) record.running_tasks.push_back(task);
  }
  if (record.id != record.whole_id()) tasks = {task_in(record.id)};
  std::string limit;
  for (const auto& part : parts)
    if (part.number("ArrayTaskThrottle") > 0) limit = "%" + part["ArrayTaskThrottle"];
  record.components.front().push_back({"array", join(tasks, ",") + limit});
}

void read_streams(const Value& report, const JobDetails& part, Options& options) {
  const std::string usual = fmt::format("{}/slurm-{}.out", part["WorkDir"], part["JobId"]);
  const auto& output = report["stdout"].text();
  const auto& errors = report["stderr"].text();
  if (!output.empty() && output != usual) options.push_back({"output", output});
  if (!errors.empty() && errors != output) options.push_back({"error", errors});
}

void read_arguments(const Value& report, const JobDetails& part, const SubmitLine& line, JobRecord& record) {
  if (report["arguments"].is_list()) {
    record.arguments = report["arguments"].texts();
    return;
  }
  const std::string joined = replaced(part["Command"], record.script_path, "");
  for (const auto word : split_words(joined)) record.arguments.emplace_back(word);
  if (record.arguments.empty()) record.arguments = line.arguments;
  if (record.arguments.size() > 1)
    record.caveats.push_back(
        fmt::format("Slurm keeps its arguments without their quotes, so they are taken to be {}: {}",
                    count_of(record.arguments.size(), "word"), join(record.arguments, " ")));
}

void read_environment(const Value& environment, JobRecord& record) {
  if (environment.is_null())
    record.caveats.emplace_back(
        "the environment that it was submitted in cannot be read, so it gets its owner's login's");
  for (const auto& [name, value] : environment["variables"].entries())
    record.environment.emplace_back(name, value.text());
  record.search_path = environment["search_path"].texts();
  record.submit_folder = environment["submit_folder"].text();
  if (!environment["withheld"].items().empty())
    record.caveats.push_back(fmt::format("what may be secrets in its environment is not recorded: {}",
                                         join(environment["withheld"].texts(), ", ")));
}

// Only srun's own options: those of the program that it starts follow the first word that stands alone.
Names step_logs_of(const JobProcess& process, const JobDetails& part) {
  if (process.words.empty() || !("/" + process.words.front()).ends_with("/srun")) return {};
  Names own;
  for (std::size_t at = 1; at < process.words.size(); ++at) {
    const std::string& before = process.words[at - 1];
    const bool may_be_value =
        before.starts_with('-') && !contains(before, "=") && (before.size() == 2 || before[1] == '-');
    const bool is_switch =
        has(Names{"-l", "--label", "-u", "--unbuffered", "--overlap", "--exact", "--exclusive", "-K"}, before);
    if (!process.words[at].starts_with('-') && (!may_be_value || is_switch)) break;
    own.push_back(process.words[at]);
  }
  const Pattern job_id(fmt::format(R"((^|\D){}(\D|$))", part.number("JobId")));
  Names logs;
  for (const char* stream : {"output", "error"}) {
    std::string log = value_of(read_options(own), stream);
    if (log.empty() || log == "all" || log == "none") continue;
    // The shell has filled in $SLURM_JOB_ID.
    const auto folder_end = log.size() - file_name(log).size();
    if (const auto found = job_id.search(std::string_view(log).substr(folder_end))) {
      const auto place = static_cast<std::size_t>((*found)[1].data() - log.data()) + (*found)[1].size();
      log.replace(place, part["JobId"].size(), "%j");
    }
    logs.push_back(log.starts_with('/') ? log : process.folder + "/" + log);
  }
  return logs;
}

// Slurm's own containers, pyxis, and Apptainer.
Names images_in(const JobDescription& job) {
  static const Pattern image(
      R"re(--container(?:-image)?[= ]+["']?([^\s"']+)|([^\s"'=]+\.sif\b|\bdocker://[^\s"']+))re");
  static const Pattern comment(R"((^|[ \t])#.*$)");
  std::string text = comment.erased_from(job.record.script);
  for (const auto& options : read_directives(job.record.script)) text += lines_below(words_of(options));
  for (const auto& options : job.record.components) text += lines_below(words_of(options));
  for (const auto& process : job.processes) text += "\n" + join(process.words, " ");
  Names images;
  for (const auto& groups : image.search_all(text)) {
    const auto name = groups[1].empty() ? groups[2] : groups[1];
    if (!contains(name, "$")) add_new(images, std::string(name));
  }
  return images;
}

void read_submission(const Value& report, const std::vector<JobDetails>& components, JobRecord& record) {
  record.script = report["script"].text();
  record.script_path = report["script_path"].text();
  record.paths = report["paths"].texts();
  const SubmitLine line = submit_line_of(report);
  const auto directives = read_directives(record.script);
  const auto now = parse_integer(report["now"].text()).value_or(0);
  record.components.clear();
  for (std::size_t index = 0; index < components.size(); ++index)
    record.components.push_back(options_of(components[index],
                                           line.components[std::min(index, line.components.size() - 1)],
                                           index < directives.size() ? directives[index] : Options{}, now));
  if (record.script.empty()) {
    record.caveats.emplace_back("it is interactive, and has no batch script");
    return;
  }
  read_streams(report, components.front(), record.components.front());
  record.all_tasks =
      value_of(has_option(line.components.front(), "array") ? line.components.front() : directives.front(), "array");
  read_arguments(report, components.front(), line, record);
  read_environment(report["environment"], record);
  if (report["submit_line"].is_null())
    record.caveats.emplace_back(
        "its command line is not known without Slurm's accounting, so options that scontrol does not show, such as "
        "--signal, are kept only where its script has them");
  if (const Names secrets = withheld_from(record.script + lines_below(record.arguments)); !secrets.empty())
    record.caveats.push_back(fmt::format(
        "what look like secrets in its script or arguments are not recorded, and must come from `environment` or from "
        "a copy of the script at its own path: {}",
        join(secrets, ", ")));
  if (contains(record.script, "\uFFFD"))
    record.caveats.emplace_back("bytes of its script that are not UTF-8 are replaced");
  if (!report["trouble"].is_null())
    record.caveats.push_back("its processes could not be looked at: " + excerpt_of(report["trouble"].text()));
}

}  // namespace

Result<JobDescription> read_job_description(const JobIdentity& identity, std::string_view report_text) {
  const auto report = parse_json(report_text);
  if (!report || !(*report)["owner"].is_map())
    return Error{fmt::format("the report on job {} is cut off", identity.id)};
  auto parts = parse_job_details((*report)["details"].text());
  if (!parts) return parts.error();
  const auto has_finished = [](const JobDetails& part) { return has_ended(part["JobState"]); };
  if (!std::ranges::all_of(*parts, has_finished)) std::erase_if(*parts, has_finished);
  const auto runs = std::ranges::find_if(*parts, is_running);
  const JobDetails& lead = runs == parts->end() ? parts->front() : *runs;
  const bool is_array = !lead["ArrayJobId"].empty();
  const std::vector<JobDetails> components = is_array ? std::vector{lead} : *parts;
  auto dependency = read_dependency((is_array ? parts->back() : lead)["Dependency"]);
  if (!dependency) return dependency.error();

  JobDescription job{.record = {.cluster = identity.cluster,
                                .id = identity.id,
                                .name = lead["JobName"],
                                .owner = read_owner((*report)["owner"]),
                                .running = runs != parts->end(),
                                .dependency = runs == parts->end() ? std::move(*dependency) : Dependency{},
                                .workdir = lead["WorkDir"]},
                     .state = lead["JobState"],
                     .own_id = lead["JobId"],
                     .imports = (*report)["imports"].text()};
  job.record.owner.name = identity.user;
  read_submission(*report, components, job.record);
  if (lead["BatchFlag"] != "0" && job.record.script.empty())
    return Error{fmt::format("scontrol gave no batch script for job {}", identity.id)};
  if (is_array) read_array(*parts, job.record);
  constexpr std::int64_t kMost = 1'000'000'000;
  for (const auto& part : components) {
    job.nodes += std::min(part.number("NumNodes"), kMost);
    job.cpus += std::min(part.number("NumCPUs"), kMost);
    job.gpus += std::min(part.gpus(), kMost);
  }
  for (const auto& command : (*report)["commands"].items()) {
    job.processes.push_back({command["words"].texts(), command["folder"].text()});
    for (auto& log : step_logs_of(job.processes.back(), lead)) add_new(job.record.step_logs, std::move(log));
  }
  job.record.images = images_in(job);
  Names running;
  for (const auto& process : job.processes) append(running, process.words);
  job.record.after_training = commands_after_training(job.record.script, running);
  for (const auto& part : *parts)
    if (is_array && is_running(part)) job.task_ids.emplace(part["ArrayTaskId"], part["JobId"]);
  return job;
}

}  // namespace migrate::steps::slurm
