#include "steps/slurm/job_health.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "steps/common/sections.hpp"
#include "steps/slurm/accounted_job.sh.hpp"
#include "steps/slurm/cluster.hpp"
#include "steps/slurm/job_id.hpp"
#include "steps/slurm/job_survey.hpp"

namespace migrate::steps::slurm {
namespace {

using State = Health::State;

State state_of(const QueueEntry& entry) {
  if (has_ended(entry.state)) return entry.state == "COMPLETED" ? State::completed : State::dead;
  if (!is_queued(entry.state)) return State::running;
  const bool is_stuck = entry.state == "REQUEUE_HOLD" || entry.state == "SPECIAL_EXIT" ||
                        contains(to_lower(entry.reason), "held") || entry.reason == "DependencyNeverSatisfied";
  return is_stuck ? State::dead : State::queued;
}

std::string in_words(const QueueEntry& entry) {
  const std::string reason = entry.state == "PENDING" ? fmt::format(" ({})", printable(entry.reason)) : "";
  return fmt::format("{} of {} is {}{}", entry.label(), entry.user, entry.state, reason);
}

// Nothing on a cluster without accounting.
Accounted ask_accounting(Procedure& procedure, const Words& filters) {
  Words words{
      "env",         "SLURM_TIME_FORMAT=standard", "sacct",         "--noheader",
      "--parsable2", "--delimiter=\037",           "--allocations", "--format=JobID,State,User,Submit,JobName,WorkDir"};
  append(words, filters);
  const auto output = sole_output(procedure.run(client_command("history", Effect::read, words)), "sacct");
  return output ? parse_accounting(*output) : Accounted{};
}

// The accounting lags behind the queue, so it speaks only of jobs that have ended, and that the queue has forgotten.
void add_forgotten(Queue& queue, const Queue& accounted) {
  for (const QueueEntry& entry : accounted) {
    const auto is_same = [&](const QueueEntry& other) { return other.job == entry.job && other.task == entry.task; };
    if (has_ended(entry.state) && std::ranges::none_of(queue, is_same)) queue.push_back(entry);
  }
}

// A live one if there is any, else the latest.
const QueueEntry* successor_of(const QueueEntry& entry, const Queue& queue) {
  const auto rank = [](const QueueEntry& one) {
    return std::tuple(state_of(one) == State::running, state_of(one) == State::queued, parse_integer(one.job));
  };
  const QueueEntry* best = nullptr;
  for (const QueueEntry& other : queue) {
    const bool is_namesake = other.user == entry.user && other.name == entry.name && other.workdir == entry.workdir;
    const bool has_the_task = other.task == entry.task || other.task.starts_with('[');
    if (!is_namesake || !has_the_task || parse_integer(other.job) <= parse_integer(entry.job)) continue;
    if (best == nullptr || rank(other) > rank(*best)) best = &other;
  }
  return best;
}

Health health_with_successor(const QueueEntry& entry, const Queue& queue) {
  const QueueEntry* successor = state_of(entry) == State::dead ? successor_of(entry, queue) : nullptr;
  if (successor == nullptr) return {{state_of(entry), in_words(entry)}, entry};
  return {{state_of(*successor), fmt::format("{}, and the later {}", in_words(entry), in_words(*successor))},
          *successor};
}

Health health_in(const Queue& known, const std::string& job_id) {
  std::vector<Health> parts;
  for (const QueueEntry& entry : entries_of(known, job_id)) parts.push_back(health_with_successor(entry, known));
  if (parts.empty()) return {{State::dead, fmt::format("job {} is known to neither Slurm nor its accounting", job_id)}};
  // A task that has failed says more than one that was cancelled or is held.
  const auto failed = std::ranges::find_if(parts, [](const Health& part) {
    return part.state == State::dead && has_ended(part.entry.state) && part.entry.state != "CANCELLED";
  });
  const auto dead = failed != parts.end() ? failed : std::ranges::find(parts, State::dead, &Health::state);
  return dead != parts.end() ? *dead : std::ranges::min(parts, {}, &Health::state);
}

}  // namespace

Accounted parse_accounting(std::string_view text) {
  enum Column { kId, kState, kUser, kSubmit, kName, kWorkdir, kColumns };
  Accounted accounted;
  for (const auto line : split_lines(text)) {
    const auto fields = split(line, '\037');
    if (fields.size() != kColumns) continue;
    const std::string id(fields[kId]);
    const auto state = split_words(fields[kState]);  // "CANCELLED by 1500"
    const std::string job = whole_id_in(id);
    if (state.empty() || !parse_integer(job)) continue;
    accounted.entries.push_back({.job = job,
                                 .task = task_in(id),
                                 .state = std::string(state.front()),
                                 .user = std::string(fields[kUser]),
                                 .name = std::string(fields[kName]),
                                 .workdir = std::string(fields[kWorkdir])});
    if (accounted.first_submitted.empty() || fields[kSubmit] < accounted.first_submitted)
      accounted.first_submitted = fields[kSubmit];
  }
  return accounted;
}

std::vector<Health> health_of_each(Procedure& procedure, const Names& job_ids) {
  Queue known = read_queue(procedure);
  const auto is_plainly_well = [](const QueueEntry& entry) {
    return entry.task.empty() && state_of(entry) != State::dead;
  };
  Names doubtful;
  for (const auto& id : job_ids)
    if (const Queue own = entries_of(known, id); own.empty() || !std::ranges::all_of(own, is_plainly_well))
      doubtful.push_back(id);
  if (!doubtful.empty()) {
    const Accounted accounted = ask_accounting(procedure, {"--jobs=" + join(doubtful, ",")});
    add_forgotten(known, accounted.entries);
    std::set<std::string> owners;
    for (const QueueEntry& entry : accounted.entries)
      if (state_of(entry) == State::dead) owners.insert(entry.user);
    if (!owners.empty()) {
      const Words since{"--user=" + join(Names(owners.begin(), owners.end()), ","),
                        "--starttime=" + accounted.first_submitted};
      add_forgotten(known, ask_accounting(procedure, since).entries);
    }
  }
  std::vector<Health> all;
  all.reserve(job_ids.size());
  for (const auto& id : job_ids) all.push_back(health_in(known, id));
  return all;
}

Health health_of(Procedure& procedure, const std::string& job_id) {
  return health_of_each(procedure, {job_id}).front();
}

std::string accounted_job_with(Procedure& procedure, const std::string& word) {
  const auto& result = procedure.run({.key = "accounted",
                                      .script = sectioned(embedded::steps_slurm_accounted_job_sh),
                                      .env = {{"WORD", word}},
                                      .timeout = std::chrono::minutes(5)});
  const auto output = sole_output(result, "sacct");
  return output && parse_integer(trim(*output)) ? std::string(trim(*output)) : "";
}

}  // namespace migrate::steps::slurm
