#include "steps/slurm/resubmission.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/assert.hpp"
#include "base/json.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/slurm/array_tasks.hpp"
#include "steps/slurm/as_owner.hpp"
#include "steps/slurm/cluster.hpp"
#include "steps/slurm/in_login_environment.py.hpp"
#include "steps/slurm/job_survey.hpp"
#include "steps/slurm/log_pattern.hpp"
#include "steps/slurm/submit_job.py.hpp"

namespace migrate::steps::slurm {
namespace {

constexpr std::string_view kMovedFrom = "migrate-from-";
// Linux allows 128 KiB for one variable.
constexpr std::size_t kLongestRequest = 127'000;

Mark mark_with(std::string_view prefix, const std::string& cluster, const std::string& job_id) {
  static const Pattern unsafe(R"([^\w.-])");
  return {fmt::format("{}{}-{}", prefix, unsafe.erased_from(cluster), job_id)};
}

// These were spent on the first submission, and the record holds what remains of them.
void drop_spent_directives(Options& options) {
  for (const char* name : {"begin", "deadline", "hold", "quiet", "test-only", "wait"}) drop_option(options, name);
  if (value_of(options, "dependency") != "singleton") drop_option(options, "dependency");
}

std::string script_to_submit(const JobRecord& record) {
  std::string script = edit_directives(record.script, drop_spent_directives);
  const bool lacks_tasks =
      record.is_array() && task_count(value_of(record.options(), "array")) < task_count(record.all_tasks);
  return lacks_tasks ? with_array_size(script, record.all_tasks).value_or(script) : script;
}

Words sbatch_options(const JobRecord& record, const Mark& mark) {
  static const Pattern earlier_marks(R"( ?\bmigrate-(from-\S+|again-\S+|\d+)\b)");
  Words words;
  for (Options options : record.components) {
    const std::string comment = earlier_marks.erased_from(value_of(options, "comment")) + " " + mark.word;
    set_option(options, {"comment", std::string(trim(comment))});
    if (words.empty() && !record.dependency.conditions.empty())
      set_option(options, {"dependency", record.dependency.text()});
    if (!words.empty()) words.emplace_back(":");
    append(words, words_of(options));
  }
  return words;
}

Value::Map submission_request(const JobRecord& record, const Mark& mark) {
  return {{"mark", mark.word},
          {"workdir", record.workdir},
          {"submit_folder", record.submit_folder},
          {"options", Value::list_of(sbatch_options(record, mark))},
          {"script", script_to_submit(record)},
          {"script_path", record.script_path},
          {"arguments", Value::list_of(record.arguments)},
          {"environment", Value::Map(record.environment.begin(), record.environment.end())},
          {"search_path", Value::list_of(record.search_path)}};
}

// Has submit_job.py carry out `action`, and gives its answer.
Value ask(Procedure& procedure, const JobRecord& record, const std::string& action, Effect effect, Value::Map request) {
  const std::string remedy = fmt::format(
      "Mend the cause, then retry the step. It acts as {}, so it needs `sudo: true`, and python3 on this host.",
      record.owner.name);
  request.emplace_back("action", action);
  const std::string input = to_json(request);
  if (input.size() > kLongestRequest)
    procedure.fail(fmt::format("the script and the environment of {} are too long to send", record.label()),
                   "Put its script on this cluster, and give the step that `script`.");
  const Words words{"python3", "-I", "-c", std::string(embedded::steps_slurm_in_login_environment_py),
                    std::string(embedded::steps_slurm_submit_job_py)};
  const auto what = fmt::format("the command to {} {}", action, record.label());
  const auto output = procedure.need(
      run_as_owner(procedure, {action + "-" + record.id, effect, record.owner.name, words, input}, what), remedy);
  auto answer = parse_json(output);
  if (!answer || (*answer)["done"].text() != action) procedure.fail(what + " gave no whole answer", remedy);
  return std::move(*answer);
}

void require_script(Procedure& procedure, const JobRecord& record) {
  if (record.is_interactive())
    procedure.fail(
        fmt::format("{} of {} is interactive, and has no batch script to submit", record.label(), record.owner.name),
        "Leave it out of the selection, and have its owner start it again.");
}

// What an earlier submission whose parts are in `states` amounts to. Nothing when it has failed.
std::optional<Submission> outcome_of(const std::string& id, const Names& states) {
  if (!std::ranges::all_of(states, has_ended)) return Submission{id, Submission::Origin::earlier};
  if (std::ranges::count(states, "COMPLETED") == std::ssize(states))
    return Submission{id, Submission::Origin::completed};
  return std::nullopt;
}

// Slurm drops a condition once it is met, and a job that quit after saving has met `afterok` too early.
void point_at(Procedure& procedure, JobRecord dependent, const JobRecord& original, const std::string& new_id) {
  for (auto& condition : dependent.dependency.conditions)
    if (condition.job == original.whole_id()) condition.job = new_id;
  const Queue queue = read_queue(procedure, dependent.owner.name);
  const Queue entries = entries_of(queue, dependent.whole_id());
  if (entries.empty() || !std::ranges::all_of(entries, is_queued, &QueueEntry::state))
    return procedure.report(
        Severity::warning,
        fmt::format("{} waited for {}, and is no longer queued", dependent.label(), original.label()),
        "See with sacct whether it ran too early, and submit it again if so.");
  const Words words{"scontrol", "update", "JobId=" + dependent.whole_id(), "Dependency=" + dependent.dependency.text()};
  procedure.need(
      run_as_owner(procedure, {"repoint-" + dependent.id, Effect::idempotent, dependent.owner.name, words}, "scontrol"),
      kCheckSlurm);
}

}  // namespace

bool Mark::is_on(const QueueEntry& entry) const { return has(split_words(entry.comment), word); }

Mark mark_of_move(const std::string& cluster, const std::string& job_id) {
  return mark_with(kMovedFrom, cluster, job_id);
}

bool was_moved_here(const QueueEntry& entry) { return contains(entry.comment, kMovedFrom); }

std::optional<Submission> find_submission(const Queue& queue, const Mark& mark, const std::string& user) {
  const auto newest = std::find_if(queue.rbegin(), queue.rend(), [&](const QueueEntry& entry) {
    return mark.is_on(entry) && (user.empty() || entry.user == user);
  });
  if (newest == queue.rend()) return std::nullopt;
  Names states;
  for (const auto& entry : entries_of(queue, newest->job)) states.push_back(entry.state);
  return outcome_of(newest->job, states);
}

Submission submit_once(Procedure& procedure, const JobRecord& record, const Mark& mark, const Queue& queue) {
  require_script(procedure, record);
  const auto marked = find_submission(queue, mark, record.owner.name);
  if (marked && marked->origin == Submission::Origin::earlier) return *marked;
  const auto submit = [&] {
    return ask(procedure, record, "submit", Effect::change, submission_request(record, mark));
  };
  Value answer = submit();
  // A completed job counts only while it has its receipt, which a rollback removes.
  if (marked && answer.find("receipt") != nullptr) return *marked;
  const auto states_of_earlier = [&] {
    Names states;
    for (const auto& entry : entries_of(queue, answer["id"].text())) states.push_back(entry.state);
    return states.empty() ? answer["states"].texts() : states;
  };
  if (const Names states = states_of_earlier(); answer.find("receipt") != nullptr && !states.empty()) {
    if (const auto earlier = outcome_of(answer["id"].text(), states)) return *earlier;
    forget_submission(procedure, record, mark);
    answer = submit();
  }
  const std::string& id = answer["id"].text();
  if (answer.find("receipt") != nullptr)
    procedure.fail(
        fmt::format("{} was submitted here before{}, and Slurm cannot say what became of it", record.label(),
                    id.empty() ? "" : ", as job " + printable(id)),
        fmt::format("Read its log. If it must run again, remove {} and retry the step.", answer["receipt"].text()));
  if (!parse_integer(id)) procedure.fail("sbatch gave no job id", "Look for the job with squeue, then retry the step.");
  return {id, Submission::Origin::now};
}

Words start_held_job(Procedure& procedure, const JobRecord& record, const std::string& id, const Words& logs) {
  return ask(procedure, record, "start", Effect::idempotent, {{"id", id}, {"logs", Value::list_of(logs)}})["renamed"]
      .texts();
}

void forget_submission(Procedure& procedure, const JobRecord& record, const Mark& mark) {
  ask(procedure, record, "forget", Effect::idempotent, {{"mark", mark.word}, {"workdir", record.workdir}});
}

std::string refusal_of(Procedure& procedure, const JobRecord& record) {
  require_script(procedure, record);
  return ask(procedure, record, "try", Effect::read, submission_request(record, {"migrate"}))["refusal"].text();
}

Submitted submit_again(Procedure& procedure, const std::vector<JobRecord>& records, const Words& options) {
  MIGRATE_ASSERT(!records.empty());
  JobRecord record = records.front();
  set_option(record.components.front(), {"open-mode", "append"});
  for (const auto& option : read_options(options)) set_option(record.components.front(), option);
  const Mark mark = mark_with("migrate-again-", record.cluster, record.id);
  const Submission submission = submit_once(procedure, record, mark, read_queue(procedure, record.owner.name));
  if (submission.origin != Submission::Origin::completed)
    for (const auto& dependent : records)
      if (dependent.dependency.waits_for(record.whole_id())) point_at(procedure, dependent, record, submission.id);
  return {submission.id, log_files(record, {.job = submission.id}).all};
}

}  // namespace migrate::steps::slurm
