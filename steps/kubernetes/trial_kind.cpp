#include <algorithm>

#include "base/text.hpp"
#include "steps/kubernetes/job_start.hpp"
#include "steps/kubernetes/nodes.hpp"
#include "steps/kubernetes/relocation.hpp"
#include "steps/kubernetes/suspension.hpp"
#include "steps/kubernetes/trial_job.hpp"
#include "steps/scheduler/job_log.hpp"
#include "steps/workload/log_params.hpp"
#include "steps/workload/saved_steps.hpp"

namespace migrate::steps {
namespace {

using namespace kubernetes;

class Trial {
 public:
  explicit Trial(Procedure& procedure)
      : procedure_(procedure),
        params_(procedure.params()),
        job_(moved_jobs(procedure).front()),
        label_(job_.id().text()),
        keeper_(procedure, {params_.text("checkpoints")}, "", "") {}

  void run() {
    delete_trial();
    const auto manifest =
        kept_apart(job_.manifest, keeper_.folders(), params_.value("claims"), params_.flag("vouched"));
    if (!manifest)
      return keeper_.leave_untried(label_, manifest.error().message,
                                   "`vouched` is its owner's word that its commands can harm nothing.");
    const Value::List nodes = read_nodes(procedure_);
    if (std::ranges::none_of(nodes, [](const Value& node) { return has_gpus(node) && !is_cordoned(node); }))
      return keeper_.leave_untried(label_, "no node with GPUs takes pods",
                                   "Its nodes must have been commissioned and opened.");
    keeper_.prepare(label_);
    procedure_.outlive_failure_of([&] { start_and_judge(*manifest); });
    delete_trial();
    procedure_.measure("tried", forgive_writes_elsewhere() ? 0.0 : 1.0);
    keeper_.clear(label_);
  }

 private:
  Time deadline() const { return procedure_.now() + params_.duration("wait"); }

  void delete_trial() {
    if (const auto job = read_job(procedure_, job_.id()); job && job->has_mark(kTrialMark))
      delete_job(procedure_, *job, deadline());
  }

  // It has the job's own name, by which its pods find each other.
  void start_and_judge(const Value& manifest) {
    const Time created = procedure_.now();
    const Job job = create_job(procedure_, job_.id(), manifest);
    Starting starting{job, {.paths = {job.log_place()}}, {}, resumed_log_reader(procedure_), deadline()};
    procedure_.measure("first_step", static_cast<double>(await_first_step(procedure_, starting)));
    keeper_.note_start(procedure_.now() - created);
    starting.deadline = deadline();
    const auto is_enough = [&](const training::TrainingLog& log) { return trial_has_shown_enough(params_, log); };
    compare_trial_loss(procedure_, label_, await_log(procedure_, starting, is_enough));
  }

  // That is the trial's own doing, and says nothing of the job.
  bool forgive_writes_elsewhere() {
    auto& findings = procedure_.done().findings;
    const auto found = std::ranges::find_if(findings, [](const Finding& finding) {
      return finding.severity == Severity::error && contains(finding.message, "Read-only file system");
    });
    if (found == findings.end()) return false;
    *found = {Severity::warning, "",
              "the trial was cut short, since only its checkpoints may be written: " + found->message,
              "The job itself will be able to write there."};
    return true;
  }

  Procedure& procedure_;
  const Params& params_;
  MovedJob job_;
  std::string label_;
  TrialKeeper keeper_;
};

void try_job(Procedure& procedure) { Trial(procedure).run(); }

std::optional<Error> check(const Params& params) {
  if (auto error = check_relocation_params(params)) return error;
  if (const auto records = parse_records(params.text("record")); !records || records->size() != 1)
    return Error{"'record' must be of one job"};
  if (auto error = check_trial_params(params)) return error;
  if (auto error = training::check_resumes_from(params)) return error;
  return training::check_reader(params);
}

}  // namespace

Kind kubernetes_trial_kind() {
  std::vector<ParamSpec> params = relocation_params(true);
  append(params, trial_params());
  append(params, {claims_param(), training::resumes_from_param("the first step that the job logs must not be earlier"),
                  trainers::trainer_param(), trainers::trainers_param(), training::pattern_param(),
                  wait_param("how long it gets to start, and again to log its steps", "30m")});
  return {.name = "kubernetes.trial",
          .summary =
              "Starts a job from a copy of its checkpoint for a few steps, with its volumes read-only, and compares "
              "its loss",
          .effect = Effect::idempotent,
          .params = params,
          .metrics = trial_metrics(),
          .tested_against = kTestedAgainst,
          .next = follow<try_job>,
          .check = check,
          .programs = cluster_programs};
}

}  // namespace migrate::steps
