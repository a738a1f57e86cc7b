#include "steps/slurm/job_fate.hpp"

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/slurm/array_tasks.hpp"
#include "steps/slurm/cluster.hpp"
#include "steps/slurm/job_survey.hpp"
#include "steps/slurm/queue_entry.hpp"

namespace migrate::steps::slurm {
namespace {

// The database hears of a job's end some seconds after the controller.
constexpr Duration kAccountingLag = std::chrono::seconds(30);

// Tasks that never started share one line: "12_[4-9%2]".
bool is_line_of(std::string_view id, const Job& job) {
  if (id == job.listed_id || (job.task().empty() && id == job.id)) return true;
  const std::string array = job.whole_id() + "_";
  const auto task = parse_integer(job.task());
  return task && id.starts_with(array) && holds_task(id.substr(array.size()), *task);
}

Fate fate_by_state(std::string_view state) {
  if (state == "COMPLETED") return Fate::completed;
  return state == "TIMEOUT" || state == "DEADLINE" ? Fate::timed_out : Fate::failed;
}

}  // namespace

std::string_view in_words(Fate fate) {
  switch (fate) {
    case Fate::completed:
      return "has completed";
    case Fate::timed_out:
      return "has run out of time";
    case Fate::failed:
      return "has failed";
    case Fate::cancelled_by_owner:
      return "was cancelled by its owner";
    case Fate::cancelled_by_another:
      return "was cancelled by an administrator";
    case Fate::cancelled_by_slurm:
      return "was cancelled by Slurm";
    case Fate::unknown:
      break;
  }
  return "has ended, and Slurm cannot say why";
}

std::optional<Fate> fate_in(std::string_view accounting, const Job& job) {
  for (const auto line : split_lines(accounting)) {
    const auto fields = split(line, '|');
    if (fields.size() != 3 || !is_line_of(fields[0], job)) continue;
    const auto state = split_words(fields[1]);  // "CANCELLED by 1500"
    if (state.empty() || !has_ended(state.front())) continue;
    if (state.front() != "CANCELLED") return fate_by_state(state.front());
    if (state.size() == 1) return Fate::cancelled_by_slurm;
    return state.back() == fields[2] ? Fate::cancelled_by_owner : Fate::cancelled_by_another;
  }
  return std::nullopt;
}

Fate Fates::of(const Job& job, const Job* now) {
  if (now != nullptr && now->state != "CANCELLED") return fate_by_state(now->state);
  const Job& ended = now == nullptr ? job : *now;
  const auto [known, is_new] = answers_.try_emplace(ended.whole_id());
  const Time deadline = procedure_.now() + kAccountingLag;
  for (bool asks = is_new; asks; asks = !fate_in(known->second, ended) && procedure_.wait_until(deadline)) {
    auto answer = ask(ended.whole_id());
    if (!answer) break;
    known->second = std::move(*answer);
  }
  return fate_in(known->second, ended).value_or(Fate::unknown);
}

// Nothing on a cluster without accounting.
std::optional<std::string> Fates::ask(const std::string& id) {
  const Words words{"sacct", "--noheader", "--parsable2", "--allocations", "--jobs=" + id, "--format=JobID,State,UID"};
  const auto output = sole_output(procedure_.run(client_command("sacct", Effect::read, words)), "sacct");
  return output ? std::optional(*output) : std::nullopt;
}

bool was_cancelled_by_owner(Fates& fates, const Job& job, const Job* now, const std::vector<JobRecord>& records) {
  static const Pattern cancels(R"(^[^#\n]*\bscancel\b)");
  // Once it has been requeued or submitted again, its first run can no longer be the cause.
  const JobRecord* record = now == nullptr || now->same_run_as(job) ? record_of(records, job) : nullptr;
  if (record != nullptr && cancels.found_in(record->script)) return false;
  return fates.of(job, now) == Fate::cancelled_by_owner;
}

}  // namespace migrate::steps::slurm
