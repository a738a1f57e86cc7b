#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/json.hpp"
#include "base/text.hpp"
#include "runbooks/model/item_rule.hpp"
#include "steps/kubernetes/job_record.hpp"

namespace migrate::steps {
namespace {

using namespace kubernetes;

const std::vector<std::pair<const char*, const char*>> kCriteria{
    {"job", "name"}, {"job_id", "id"}, {"namespace", "namespace"}, {"kind", "kind"}};

Value rule_of(const Params& params) {
  Value rule = Value::Map{};
  for (const auto& [parameter, fact] : kCriteria)
    if (!params.list(parameter).empty()) rule.set(fact, params.value(parameter));
  return rule;
}

// None if any is a pattern.
Names plain_names_in(const Params& params, const char* name) {
  const Names names = params.list(name);
  const std::set<std::string> distinct(names.begin(), names.end());
  const auto is_plain = [](const std::string& one) { return is_object_name(to_lower(one)); };
  return std::ranges::all_of(distinct, is_plain) ? Names(distinct.begin(), distinct.end()) : Names{};
}

bool is_wanted(const Job& job, const Params& params) {
  const std::string& state = params.text("state");
  if (job.has_ended() || (params.flag("skip_moved") && job.has_mark(kMovedMark))) return false;
  if (state != "any" && (state == "running") != (job.state() == Job::State::running)) return false;
  return is_picked_by(rule_of(params), job.facts());
}

// A name or an id that matches nothing is a job that would silently stay behind.
void check_count(Procedure& procedure, const std::vector<Job>& jobs) {
  const Params& params = procedure.params();
  Names labels;
  for (const Job& job : jobs) labels.push_back(job.label());
  if (jobs.size() > 1 && params.flag("single"))
    procedure.fail(fmt::format("there are {} such jobs: {}", jobs.size(), first_few(labels)),
                   "Say which one by its id.");
  if (params.flag("allow_empty")) return;
  const std::string remedy = "Check with kubectl. If there is none to move, take it off the list.";
  const std::string state = params.text("state") == "any" ? "running or queued" : params.text("state");
  if (jobs.empty()) procedure.fail(fmt::format("no job that fits {} is {}", to_json(rule_of(params)), state), remedy);
  for (const auto& [parameter, fact] : {kCriteria[0], kCriteria[1]}) {
    for (const std::string& wanted : params.list(parameter)) {
      const Value rule = Value::Map{{fact, wanted}};
      if (std::ranges::none_of(jobs, [&](const Job& job) { return is_picked_by(rule, job.facts()); }))
        procedure.report(Severity::error, fmt::format("the job {} is not {}", printable(wanted), state), remedy);
    }
  }
  procedure.stop_if_failed();
}

// Gives the job as an item of a list.
Value measure_job(Procedure& procedure, const Job& job, const std::vector<trainers::Profile>& profiles) {
  Value item = job.facts();
  const auto measure = [&](const char* metric, const std::string& text) {
    item.set(metric, text.empty() ? Value() : Value(text));
    procedure.measure(metric, text.empty() ? Reading(Missing{"its command line does not tell"}) : text, job.label());
  };
  const auto told = trainer_of(job, procedure.params().value("claims"), profiles);
  measure("job_id", job.label());
  measure("name", job.id().name);
  measure("namespace", job.id().space);
  measure("kind", job.kind.name);
  measure("state", job.state() == Job::State::running ? "running" : "queued");
  measure("log", job.log_place());
  measure("error_log", job.log_place());
  measure("task_logs", "{}");
  measure("trainer", told ? told->trainer : "");
  measure("checkpoint_folder", told ? told->folder.value_or("") : "");
  procedure.measure("nodes", static_cast<double>(job.nodes().size()), job.label());
  procedure.measure("gpus", static_cast<double>(job.gpus()), job.label());
  procedure.report(Severity::note, fmt::format("{}; {}, {}", job.health().words, count_of(job.nodes().size(), "node"),
                                               count_of(static_cast<std::size_t>(job.gpus()), "GPU")));
  return item;
}

void find_jobs(Procedure& procedure) {
  const Params& params = procedure.params();
  const auto profiles = procedure.need(trainers::all_profiles(params.value("trainers")), "Mend `trainers`.");
  std::vector<Job> wanted = list_jobs(procedure, {plain_names_in(params, "namespace"), plain_names_in(params, "kind")});
  std::erase_if(wanted, [&](const Job& job) { return !is_wanted(job, params); });
  check_count(procedure, wanted);
  std::vector<JobId> ids;
  ids.reserve(wanted.size());
  for (const Job& job : wanted) ids.push_back(job.id());
  std::vector<JobRecord> records;
  Value::List items;
  Names labels;
  for (const auto& job : read_jobs(procedure, ids)) {
    if (!job || !is_wanted(*job, params))
      procedure.fail(ids.at(records.size()).text() + " changed while it was read", "Run the step again.");
    records.push_back(record_of(*job, params.value("claims")));
    items.push_back(measure_job(procedure, *job, profiles));
    labels.push_back(job->label());
  }
  const auto running = std::ranges::count(wanted, Job::State::running, &Job::state);
  procedure.measure("count", static_cast<double>(records.size()));
  procedure.measure("running", static_cast<double>(running));
  procedure.measure("queued", static_cast<double>(std::ssize(records) - running));
  procedure.measure("job_ids", id_list(labels));
  procedure.measure("record", to_text(records));
  procedure.measure("jobs", to_json(std::move(items)));
}

std::optional<Error> check(const Params& params) {
  if (auto error = check_job_params(params)) return error;
  return trainers::check_trainers(params);
}

}  // namespace

Kind kubernetes_jobs_kind() {
  using enum ParamType;
  return {.name = "kubernetes.jobs",
          .summary = "Finds running and queued jobs of every kind, and records their manifests",
          .params = job_params(
              {{.name = "job", .type = list, .help = "only jobs of these names; * and ? work"},
               {.name = "job_id", .type = list, .help = "only these jobs, each as NAMESPACE/KIND/NAME"},
               {.name = "namespace", .type = list, .help = "only jobs in these namespaces"},
               {.name = "kind", .type = list, .help = "only jobs of these kinds, such as PyTorchJob"},
               {.name = "state",
                .help = "a job is queued while none of its pods runs, also if it is suspended",
                .fallback = "any",
                .choices = {"any", "running", "queued"}},
               {.name = "skip_moved",
                .type = flag,
                .help = "leave out the jobs that kubernetes.depart has marked",
                .fallback = false},
               {.name = "single", .type = flag, .help = "fail when several jobs match", .fallback = false},
               {.name = "allow_empty", .type = flag, .help = "pass when a job is not found", .fallback = false},
               claims_param(),
               trainers::trainers_param()}),
          .metrics = {{.name = "count", .help = "the jobs that match"},
                      {.name = "running", .help = "of those"},
                      {.name = "queued", .help = "of those"},
                      {.name = "job_ids", .help = "with commas between; or none"},
                      {.name = "record", .help = "the jobs as JSON, without secrets, for kubernetes.admit and depart"},
                      {.name = "jobs",
                       .help = "for `for_each`: maps of `id` and the metrics below that are text",
                       .is_list = true},
                      {.name = "job_id", .help = "for each job, as are the metrics below"},
                      {.name = "name", .help = "its name"},
                      {.name = "namespace", .help = "its namespace"},
                      {.name = "kind", .help = "its kind"},
                      {.name = "state", .help = "running or queued"},
                      {.name = "nodes", .help = "that its pods are on"},
                      {.name = "gpus", .help = "of its running pods"},
                      {.name = "log", .help = "its pods, for `log` of workload.progress"},
                      {.name = "error_log", .help = "the same"},
                      {.name = "task_logs", .help = "none, since Kubernetes has no arrays"},
                      {.name = "trainer", .help = "the profile that fits it, where that can be told"},
                      {.name = "checkpoint_folder",
                       .help = "where it saves, as the step's host sees it, where that can be told"}},
          .tested_against = kTestedAgainst,
          .next = follow<find_jobs>,
          .check = check,
          .programs = cluster_programs};
}

}  // namespace migrate::steps
