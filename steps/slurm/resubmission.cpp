#include "steps/slurm/resubmission.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/json.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/checkpoint/host_program.hpp"
#include "steps/common/as_owner.hpp"
#include "steps/scheduler/withheld.py.hpp"
#include "steps/slurm/array_tasks.hpp"
#include "steps/slurm/cluster.hpp"
#include "steps/slurm/in_login_environment.py.hpp"
#include "steps/slurm/job_survey.hpp"
#include "steps/slurm/submit_job.py.hpp"
#include "steps/slurm/waiting_jobs.hpp"

namespace migrate::steps::slurm {
namespace {

constexpr std::string_view kMovedFrom = "migrate-from-";
constexpr std::string_view kAgain = "migrate-again-";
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
  static const Pattern earlier_marks(R"( ?\bmigrate-(from-\S+|again-\S+|moved|\d+)\b)");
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
Result<Value, NotSubmitted> ask(Procedure& procedure, const JobRecord& record, const std::string& action, Effect effect,
                                Value::Map request) {
  const std::string remedy = fmt::format(
      "Mend the cause, then retry the step. It acts as {}, so it needs `sudo: true`, and python3 on this host.",
      record.owner.name);
  request.emplace_back("action", action);
  const std::string input = to_json(request);
  if (input.size() > kLongestRequest)
    return NotSubmitted{fmt::format("the script and the environment of {} are too long to send", record.label()),
                        "Put its script on this cluster, and give the step that `script`."};
  static const std::string program = checkpoint::bundled(
      {{"withheld", embedded::steps_scheduler_withheld_py}, {"submit_job", embedded::steps_slurm_submit_job_py}});
  Words words{"python3", "-I", "-c"};
  // Only sbatch hands its environment on, and a login can take seconds while the job is stopped.
  if (action != "start") words.emplace_back(embedded::steps_slurm_in_login_environment_py);
  words.push_back(program);
  const auto what = fmt::format("the command to {} {}", action, record.label());
  const auto output =
      run_as_owner(procedure, {action + "-" + record.id, effect, record.owner.name, words, input}, what);
  if (!output) return NotSubmitted{output.error().message, remedy};
  auto answer = parse_json(*output);
  if (!answer || (*answer)["done"].text() != action) return NotSubmitted{what + " gave no whole answer", remedy};
  return std::move(*answer);
}

template <typename T>
T need(Procedure& procedure, Result<T, NotSubmitted> result) {
  if (!result) procedure.fail(result.error().message, result.error().remedy);
  return std::move(*result);
}

NotSubmitted lacks_a_script(const JobRecord& record) {
  return {fmt::format("{} of {} is interactive, and has no batch script to submit", record.label(), record.owner.name),
          "Leave it out of the selection, and have its owner start it again."};
}

Value::Map receipt_request(const JobRecord& record, const Mark& mark) {
  return {{"mark", mark.word}, {"workdir", record.workdir}};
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
  dependent.dependency = dependent.dependency.redirected(original.whole_id(), new_id);
  const Queue queue = read_queue(procedure, dependent.owner.name);
  const Queue entries = entries_of(queue, dependent.whole_id());
  if (entries.empty() || !std::ranges::all_of(entries, is_queued, &QueueEntry::state)) return;
  const Words words{"scontrol", "update", "JobId=" + dependent.whole_id(), "Dependency=" + dependent.dependency.text()};
  procedure.need(
      run_as_owner(procedure, {"repoint-" + dependent.id, Effect::idempotent, dependent.owner.name, words}, "scontrol"),
      kCheckSlurm);
}

Result<Submission, NotSubmitted> try_to_submit_once(Procedure& procedure, const JobRecord& record, const Mark& mark,
                                                    const Queue& queue, Effect effect) {
  if (record.is_interactive()) return lacks_a_script(record);
  const auto marked = find_submission(queue, mark, record.owner.name);
  if (marked && marked->origin == Submission::Origin::earlier) return *marked;
  const auto submit = [&] { return ask(procedure, record, "submit", effect, submission_request(record, mark)); };
  auto answer = submit();
  if (!answer) return answer.error();
  // A completed job counts only while it has its receipt, which a rollback removes.
  if (marked && answer->find("receipt") != nullptr) return *marked;
  Names states = states_of(queue, (*answer)["id"].text());
  if (states.empty()) states = (*answer)["states"].texts();
  std::string replaces;
  if (answer->find("receipt") != nullptr && !states.empty()) {
    replaces = (*answer)["id"].text();
    if (const auto earlier = outcome_of(replaces, states)) return *earlier;
    forget_submission(procedure, record, mark);
    answer = submit();
    if (!answer) return answer.error();
  }
  const std::string& id = (*answer)["id"].text();
  if (answer->find("receipt") != nullptr)
    return NotSubmitted{
        fmt::format("{} was submitted here before{}, and Slurm cannot say what became of it", record.label(),
                    id.empty() ? "" : ", as job " + printable(id)),
        fmt::format("Read its log. If it must run again, remove {} and retry the step.", (*answer)["receipt"].text())};
  if (!parse_integer(id))
    return NotSubmitted{"sbatch gave no job id", "Look for the job with squeue, then retry the step."};
  return Submission{id, Submission::Origin::now, replaces};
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
  return outcome_of(newest->job, states_of(queue, newest->job));
}

Submission submit_once(Procedure& procedure, const JobRecord& record, const Mark& mark, const Queue& queue) {
  return need(procedure, try_to_submit_once(procedure, record, mark, queue, Effect::change));
}

Words start_held_jobs(Procedure& procedure, const JobRecord& record, const Words& ids, const Words& logs) {
  const Value::Map request{{"id", join(ids, ",")}, {"logs", Value::list_of(logs)}};
  return need(procedure, ask(procedure, record, "start", Effect::idempotent, request))["renamed"].texts();
}

Receipt forget_submission(Procedure& procedure, const JobRecord& record, const Mark& mark) {
  const Value answer =
      need(procedure, ask(procedure, record, "forget", Effect::idempotent, receipt_request(record, mark)));
  return {answer["id"].text(), answer["states"].texts()};
}

std::optional<Submission> recall_submission(Procedure& procedure, const JobRecord& record, const Mark& mark) {
  const Value answer = need(procedure, ask(procedure, record, "recall", Effect::read, receipt_request(record, mark)));
  const Names states = answer["states"].texts();
  return states.empty() ? std::nullopt : outcome_of(answer["id"].text(), states);
}

std::string refusal_of(Procedure& procedure, const JobRecord& record) {
  if (record.is_interactive()) need<Value>(procedure, lacks_a_script(record));
  const auto request = submission_request(record, {"migrate"});
  return need(procedure, ask(procedure, record, "try", Effect::read, request))["refusal"].text();
}

Result<std::string, NotSubmitted> submit_again(Procedure& procedure, JobRecord record, const Words& tasks,
                                               const std::vector<JobRecord>& others) {
  set_option(record.components.front(), {"open-mode", "append"});
  if (!tasks.empty()) {
    set_option(record.components.front(), {"array", join(tasks, ",")});
    // The id goes into the mark, and other tasks of the array may have been submitted again before.
    record.id += fmt::format("_{}_{}", tasks.front(), tasks.size());
  }
  const Mark mark = mark_with(kAgain, record.cluster, record.id);
  // The mark and the receipt make it safe to repeat, which the undo of slurm.drain may do unasked.
  const auto submission =
      try_to_submit_once(procedure, record, mark, read_queue(procedure, record.owner.name), Effect::idempotent);
  if (!submission) return submission.error();
  if (submission->origin == Submission::Origin::completed) return submission->id;
  for (const auto& other : others)
    if (other.dependency.waits_for(record.whole_id())) point_at(procedure, other, record, submission->id);
  // Others may have been submitted since the record was taken, also behind the job of an earlier undo.
  Replacement replacement{{record.whole_id()}, submission->id, tasks};
  if (!submission->replaces.empty()) replacement.old_ids.push_back(submission->replaces);
  point_waiting_jobs(procedure, read_queue(procedure, "", "waiting"), replacement);
  return submission->id;
}

bool was_submitted_again(Procedure& procedure, const JobRecord& record) {
  const auto request = receipt_request(record, mark_with(kAgain, record.cluster, record.id));
  const auto answer = ask(procedure, record, "recall", Effect::read, request);
  return answer && answer->find("receipt") != nullptr;
}

}  // namespace migrate::steps::slurm
