// What Slurm says of jobs, and what their owners wrote.

#include <algorithm>

#include "base/json.hpp"
#include "base/text.hpp"
#include "steps/scheduler/site_mapping.hpp"
#include "steps/slurm/array_tasks.hpp"
#include "steps/slurm/batch_script.hpp"
#include "steps/slurm/job_description.hpp"
#include "steps/slurm/job_fate.hpp"
#include "steps/slurm/job_health.hpp"
#include "steps/slurm/job_selection.hpp"
#include "steps/slurm/log_pattern.hpp"
#include "tests/fuzz/target.hpp"

namespace migrate::fuzz {
namespace {

using namespace steps::slurm;

const Target queue("slurm-queue", [](std::string_view input) {
  const auto read = parse_queue(input);
  if (!read) return require(!read.error().message.empty(), "a refusal gives its cause");
  const auto jobs = select_jobs(*read, {});
  for (const auto& id : jobs.selected) require(!has(jobs.dependents, id), "a job is recorded once");
  select_jobs(*read, {.ids = {"7_3", "7+1"}});
});

const Target dependency("slurm-dependency", [](std::string_view input) {
  const auto read = read_dependency(input);
  if (read) require(read_dependency(read->text())->text() == read->text(), "a dependency reads back");
});

// The input is scontrol's text, the command line, the script and a process's command, with NUL between.
const Target description("slurm-job", [](std::string_view input) {
  auto parts = split(input, '\0');
  parts.resize(4);
  const auto words = split_words(parts[3]);
  const Value command = Value::Map{{"words", Value::List(words.begin(), words.end())}};
  const Value report = Value::Map{{"owner", Value::Map{}},    {"details", parts[0]},
                                  {"submit_line", parts[1]},  {"script", "#" + std::string(parts[2])},
                                  {"script_path", "/job.sh"}, {"commands", Value::List{command}}};
  const auto job = read_job_description({"cloud", "7", "ana"}, to_json(report));
  if (!job) return require(!job.error().message.empty(), "a refusal gives its cause");
  require(static_cast<bool>(parse_records(to_text({job->record}))), "a record reads back");
  require(!log_files(job->record, {}).output.empty(), "a job has a log");
});

const Target batch_script("batch-script", [](std::string_view input) {
  const std::string script = "#!/bin/sh\n" + std::string(input);
  require(commands_after_training(script, {"train.py"}).size() <= commands_in(script).size(), "the rest is a part");
});

const Target fate("slurm-fate", [](std::string_view input) {
  if (fate_in(input, {.id = "9", .listed_id = "7_3"})) require(contains(input, "7_"), "a fate is the job's own");
});

const Target accounting("slurm-accounting", [](std::string_view input) {
  for (const auto& entry : parse_accounting(input).entries)
    require(parse_integer(entry.job) && !entry.state.empty(), "a job has an id and a state");
});

const Target tasks("slurm-tasks", [](std::string_view input) {
  if (task_count(input) > 10'000) return;
  const auto each = tasks_in(input);
  require(tasks_in(fold_tasks(each)) == each, "folding keeps the tasks");
});

const Target record("slurm-record", [](std::string_view input) {
  const auto read = parse_records(input);
  require(read ? static_cast<bool>(parse_records(to_text(*read))) : !read.error().message.empty(),
          "a record reads back");
});

const Target script("batch-directives", [](std::string_view input) {
  require(edit_directives(input, [](Options&) {}) == input, "an edit that changes nothing keeps the text");
  const auto edited = edit_directives(input, [](Options& options) { drop_option(options, "partition"); });
  require(std::ranges::count(edited, '\n') == std::ranges::count(input, '\n'), "an edit keeps the lines");
  require(steps::SiteMapping{.paths = {{"/a", "/b"}}}.rewritten(input).size() == input.size(),
          "only paths are replaced");
  require(with_array_size("#!/bin/sh\n", input).has_value() == (task_count(input) > 0), "tasks are read or refused");
  read_submit_line(input, "/my job.sh");
  log_file(input, "/", {"7", "7"});
});

}  // namespace
}  // namespace migrate::fuzz
