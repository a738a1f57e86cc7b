#include "steps/kubernetes/suspension.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"

namespace migrate::steps::kubernetes {
namespace {

// A controller deletes the pods within seconds.
constexpr Duration kTimeToReact = std::chrono::minutes(2);
constexpr const char* kSeeToItsPods =
    "See with kubectl why. A pod on a node that does not answer never ends, and may still run there.";

Value setting(const SuspendField& field, const Value& value) { return nested(path_of(field.path), value); }

void patch_switch(Procedure& procedure, const char* key, const Switch& found, const Value& patch) {
  patch_and_read_back(procedure, key, found.address, uid_of(found.object), patch);
}

}  // namespace

Switch find_switch(Procedure& procedure, const Job& job) {
  if (!job.queue) return {job.address(), job.object, job.kind.suspend};
  const QueueKind& queue = *job.queue;
  const Call call = listing(queue.resource, job.id().space, queue.uid_label + "=" + job.uid(),
                            {"metadata.name", "metadata.uid", queue.suspend.path});
  const Reply reply = ask(procedure, "queue", Effect::read, call);
  // Without the queue's CRD its label means nothing.
  if (reply.outcome == Reply::Outcome::unserved) return {job.address(), job.object, job.kind.suspend};
  const Value::List found = objects_in(procedure, reply, "list " + queue.resource);
  if (found.size() != 1)
    procedure.fail(
        fmt::format("{} is under {}, which has {} for it", job.label(), queue.name, count_of(found.size(), "object")),
        fmt::format("See that {} runs and manages this namespace. If it does not, give `kinds: {{{}: null}}`.",
                    queue.name, queue.name));
  return {{queue.resource, job.id().space, name_of(found.front())}, found.front(), queue.suspend};
}

void refuse_repeating_completions(Procedure& procedure, const Job& job) {
  const auto done = parse_integer(at(job.object, "status.succeeded").text()).value_or(0);
  if (done == 0 || procedure.params().flag("repeat_completed")) return;
  procedure.fail(fmt::format("{} has finished {}, which would run again on the new cluster", job.label(),
                             count_of(static_cast<std::size_t>(done), "completion")),
                 "Let it finish here. If its owner accepts that, set `repeat_completed: true`.");
}

ParamSpec repeat_completed_param() {
  return {.name = "repeat_completed",
          .type = ParamType::flag,
          .help = "its owner accepts that the completions which a Job has finished run again",
          .fallback = false};
}

void suspend_job(Procedure& procedure, const Job& job, const std::string& mark) {
  const Switch found = find_switch(procedure, job);
  const Value marking = annotating(kSuspendedMark, mark);
  const Value stopping = setting(found.field, found.field.suspended);
  if (found.address.resource == job.kind.resource)
    return patch_switch(procedure, "suspend", found, merged(stopping, marking));
  patch_and_read_back(procedure, "mark", job.address(), job.uid(), marking);
  patch_switch(procedure, "suspend", found, stopping);
}

void lift_suspension(Procedure& procedure, const Job& job) {
  const Switch found = find_switch(procedure, job);
  if (found.is_off()) patch_switch(procedure, "resume", found, setting(found.field, found.field.resumed));
  patch_and_read_back(procedure, "unmark", job.address(), job.uid(), annotating(kSuspendedMark, {}));
}

void refuse_moved_job(Procedure& procedure, const Job& job) {
  if (job.has_mark(kMovedMark))
    procedure.fail(job.label() + " is marked as moved, so it may run on the other cluster",
                   "Roll back the steps that moved it first.");
}

Job await_pods_ended(Procedure& procedure, const Job& job, Time deadline) {
  const Time asked = procedure.now();
  while (true) {
    Job now = look_again(procedure, job);
    if (now.object.is_null())
      procedure.fail(job.label() + " was deleted meanwhile", "Ask its owner whether it is still wanted.");
    const Value::List live = now.live_pods();
    if (live.empty()) return now;
    const bool is_ignored = std::ranges::any_of(live, is_running);
    if (is_ignored && procedure.now() >= std::min(deadline, asked + kTimeToReact))
      procedure.fail(fmt::format("{} is marked as suspended, but nothing ends its pods", job.label()),
                     "See that its operator runs, and that `kinds` has the field that it heeds.");
    if (!procedure.wait_until(deadline))
      procedure.fail(fmt::format("{} is suspended, but {}", job.label(), describe_pod(live.front())), kSeeToItsPods);
  }
}

void require_stopped(Procedure& procedure, const Job& job) {
  const Value::List live = job.live_pods();
  if (live.empty() && (job.has_ended() || find_switch(procedure, job).is_off())) return;
  procedure.fail(
      fmt::format("{} is not stopped: {}", job.label(),
                  live.empty() ? "it is no longer suspended" : describe_pod(live.front())),
      "Find what resumed it, such as its owner or a GitOps controller. Then roll back, so that it saves anew.");
}

void delete_job(Procedure& procedure, const Job& job, Time deadline) {
  objects_in(procedure, ask(procedure, "delete", Effect::idempotent, deleting(job.address())), "delete " + job.label());
  while (true) {
    const Job now = look_again(procedure, job);
    const Value::List live = now.live_pods();
    if (now.object.is_null() && live.empty()) return;
    if (!procedure.wait_until(deadline))
      procedure.fail(fmt::format("{} is deleted, but {}", job.label(),
                                 live.empty() ? "a finalizer still keeps it" : describe_pod(live.front())),
                     kSeeToItsPods);
  }
}

}  // namespace migrate::steps::kubernetes
