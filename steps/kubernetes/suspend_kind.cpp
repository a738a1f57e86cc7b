#include <fmt/core.h>

#include <algorithm>

#include "steps/kubernetes/nodes.hpp"
#include "steps/kubernetes/revival.hpp"
#include "steps/kubernetes/save_plan.hpp"
#include "steps/kubernetes/suspension.hpp"
#include "steps/scheduler/job_log.hpp"

namespace migrate::steps {
namespace {

using namespace kubernetes;
using checkpoint::Complete;
using checkpoint::Sighting;

class Suspension {
 public:
  explicit Suspension(Procedure& procedure)
      : procedure_(procedure),
        params_(procedure.params()),
        plan_(procedure.need(save_choice_of(params_), trainers::kMendProfile)),
        job_(job_named_by(procedure)),
        watch_(procedure, params_.text("checkpoint"), plan_.profile),
        deadline_(procedure.now() + params_.duration("wait")) {}

  void run() {
    // An earlier attempt has suspended it, and did not see it to its end.
    const auto earlier = parse_time(annotation_of(job_.object, kSuspendedMark));
    const bool is_taken_up = earlier && find_switch(procedure_, job_).is_off();
    const Time asked = is_taken_up ? *earlier : ask_it_to_stop();
    await_pods_ended(procedure_, job_, std::max(deadline_, procedure_.now() + params_.duration("wait")));
    const Complete saved = last_save(is_taken_up ? std::optional(asked) : std::nullopt);

    JobRecord record = record_of(job_, params_.value("claims"));
    record.is_stopped = true;
    procedure_.measure("job_id", job_.label());
    procedure_.measure("path", saved.path);
    procedure_.measure("seconds", seconds_in(procedure_.now() - asked));
    procedure_.measure("stopped_at", seconds_in(std::min(asked, saved.begun).time_since_epoch()));
    procedure_.measure("record", to_text({record}));
    if (plan_.at != SaveAt::signal) measure_lost_steps(saved);
  }

 private:
  Time ask_it_to_stop() {
    check_it_can_save(procedure_, plan_, job_, watch_);
    if (plan_.at == SaveAt::periodic) await_periodic_save();
    // Its pods' logs go with them.
    if (plan_.at != SaveAt::signal)
      last_step_ = last_logged_step(procedure_, log_place_of(params_, job_), job_log_reader(procedure_));
    const Time asked = procedure_.now();
    suspend_job(procedure_, job_, format_time(asked));
    if (plan_.at == SaveAt::signal)
      last_lines_ = last_lines_of(procedure_, job_.trainer_pods().front(), Until::its_end);
    return asked;
  }

  // Complete files may be only the first of several, so they must also stay as they are for a while.
  void await_periodic_save() {
    std::optional<Complete> before;
    while (true) {
      const Sighting sighting = watch_.new_complete();
      const auto& now = sighting.complete;
      if (now && before && (now->stamp == before->stamp || now->path != before->path)) return;
      before = now;
      if (now && procedure_.now() < deadline_) {
        procedure_.wait(params_.duration("settle"));
      } else if (!procedure_.wait_until(deadline_)) {
        procedure_.fail(fmt::format("no new, complete checkpoint came within {}: {}; {} is left running",
                                    format_duration(params_.duration("wait")),
                                    now ? now->path + " keeps changing" : sighting.lack, job_.label()),
                        "Check that `checkpoint` matches what the job writes, and that `wait` is long enough. `save: "
                        "newest` takes the checkpoint that it has.");
      }
    }
  }

  Sighting look(std::optional<Time> taken_up_from) {
    if (plan_.at == SaveAt::signal && !taken_up_from) return watch_.new_complete();
    // The trainer might load the remains of a save that the suspension cut short.
    if (Sighting newer = watch_.new_complete(); newer.under_way && !plan_.profile.checkpoint.skips_incomplete)
      return newer;
    Sighting latest = watch_.latest_complete();
    if (plan_.at == SaveAt::signal && latest.complete &&
        latest.complete->begun + latest.complete->writing < *taken_up_from)
      return {.lack = fmt::format("the newest, {}, is from before it was suspended", latest.complete->path)};
    return latest;
  }

  // Nothing writes any more, but a shared filesystem may show the last files late.
  Complete last_save(std::optional<Time> taken_up_from) {
    const Time settled = procedure_.now() + params_.duration("settle");
    Sighting sighting = look(taken_up_from);
    while (!sighting.complete && procedure_.wait_until(settled)) sighting = look(taken_up_from);
    if (!sighting.complete)
      procedure_.fail(fmt::format("{} is suspended, but has not saved: {}{}", job_.label(), sighting.lack, last_lines_),
                      "A rollback starts it again from its last checkpoint. Its trainer must save at SIGTERM, within "
                      "its pods' grace period; else use `save: periodic`.");
    return *sighting.complete;
  }

  void measure_lost_steps(const Complete& saved) {
    const auto lost = report_lost_steps(procedure_, job_.label(), plan_.at, last_step_, saved);
    procedure_.measure("lost_steps", lost ? Reading(static_cast<double>(*lost)) : Missing{lost.error().message});
  }

  Procedure& procedure_;
  const Params& params_;
  SaveChoice plan_;
  Job job_;
  checkpoint::Watch watch_;
  Time deadline_;
  std::string last_lines_;
  Result<std::int64_t> last_step_ = Error{"its log went with its pods"};
};

void suspend(Procedure& procedure) { Suspension(procedure).run(); }

void bring_back(Procedure& procedure) {
  bool was_asked = false;
  Names nodes;
  Names uids;
  for (const Results& attempt : *procedure.context().forward) {
    for (const char* key : {"suspend-1", "mark-1"})
      was_asked = was_asked || attempt.find(procedure.host(), key) != nullptr;
    for (const Reply& reply : first_replies(procedure, attempt, "job"))
      for (const Value& object : reply.objects) uids.push_back(uid_of(object));
    for (const Reply& reply : first_replies(procedure, attempt, "pods"))
      for (const Value& pod : reply.objects) nodes.push_back(node_of(pod));
  }
  const JobId id = procedure.need(parse_job_id(procedure.params().text("job_id")), "Mend `job_id`.");
  const auto job = read_job(procedure, id);
  // An attempt that was cut off has no result of its patch, so the job's own mark counts too.
  const bool is_marked = job && parse_time(annotation_of(job->object, kSuspendedMark));
  if (!was_asked && !is_marked) return reopen_nodes(procedure, nodes);
  if (!job)
    procedure.fail(id.text() + " was deleted while it was suspended",
                   "If it is still wanted, create it again, and roll back again with --retry-failed. If not, `migrate "
                   "resolve` the step with `--outcome retry`, and roll back again.");
  revive(procedure, *job, nodes, uids);
}

}  // namespace

Kind kubernetes_suspend_kind() {
  return {
      .name = "kubernetes.suspend",
      .summary =
          "Suspends a running job, waits until its pods have ended, and proves that they left a complete checkpoint",
      .effect = Effect::change,
      .params = save_params(),
      .metrics = {{.name = "job_id", .help = "the job that saved"},
                  {.name = "path", .help = "the checkpoint"},
                  {.name = "seconds",
                   .unit = "s",
                   .better = Better::lower,
                   .help = "from the suspension until that was proven"},
                  {.name = "stopped_at",
                   .unit = "s",
                   .help = "when it took the last step that is kept, counted from 1970"},
                  {.name = "lost_steps",
                   .better = Better::lower,
                   .help = "without a signal: the steps that it logged after the checkpoint"},
                  {.name = "record", .help = "the stopped job, for kubernetes.depart or kubernetes.resume"}},
      .tested_against = kTestedAgainst,
      .next = follow<suspend>,
      .undo = follow<bring_back>,
      .check = check_save_params,
      .programs = cluster_programs};
}

}  // namespace migrate::steps
