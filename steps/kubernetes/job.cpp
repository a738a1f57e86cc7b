#include "steps/kubernetes/job.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"

namespace migrate::steps::kubernetes {
namespace {

// A Job has a selector of its own, which no earlier Job of its name shares.
Value pod_labels_of(const Job& job) {
  const Value& own = at(job.object, "spec.selector.matchLabels");
  return own.entries().empty() ? Value(Value::Map{{job.kind.pod_label, name_of(job.object)}}) : own;
}

const Value* first_condition(const Value& object, const Names& types) {
  for (const std::string& type : types)
    if (const Value& condition = condition_of(object, type); !condition.is_null()) return &condition;
  return nullptr;
}

Job job_of(const JobKinds& kinds, JobKind kind, Value object) {
  const QueueKind* queue = kinds.queue_of(object);
  return {std::move(kind), queue == nullptr ? std::nullopt : std::optional(*queue), std::move(object), {}};
}

Call listing_pods(const Job& job, const Words& fields) {
  return listing("pods", namespace_of(job.object), job.pod_selector(), fields);
}

bool is_absent(const Reply& reply) {
  return reply.outcome == Reply::Outcome::not_found || reply.outcome == Reply::Outcome::unserved;
}

}  // namespace

Result<JobId> parse_job_id(std::string_view text) {
  const auto parts = split(text, '/');
  if (parts.size() != 3 || !is_object_name(parts[0]) || !is_object_name(to_lower(parts[1])) ||
      !is_object_name(parts[2]))
    return Error{fmt::format("'{}' is not a job's id, such as research/PyTorchJob/llama", printable(text))};
  return JobId{std::string(parts[0]), std::string(parts[1]), std::string(parts[2])};
}

Result<std::vector<JobId>> parse_job_ids(const Value& tree) {
  std::vector<JobId> ids;
  for (const std::string& text : ids_in(tree)) {
    auto id = parse_job_id(text);
    if (!id) return id.error();
    ids.push_back(std::move(*id));
  }
  return ids;
}

Value JobId::facts() const {
  return Value::Map{{"name", name}, {"id", text()}, {"owner", space}, {"namespace", space}, {"kind", kind}};
}

Job::State Job::state() const {
  if (first_condition(object, kind.failed) != nullptr) return State::failed;
  if (first_condition(object, kind.succeeded) != nullptr) return State::succeeded;
  return std::ranges::any_of(pods, is_running) ? State::running : State::waiting;
}

bool Job::owns(const Value& pod) const {
  return namespace_of(pod) == namespace_of(object) && shows(pod["metadata"]["labels"], pod_labels_of(*this));
}

std::string Job::pod_selector() const { return selector_of(pod_labels_of(*this)); }

// By its name where its pods have that, which stays right if its owner submits it again.
std::string Job::log_place() const {
  const bool has_own_labels = at(object, "spec.manualSelector") == Value(true);
  return fmt::format("{}{}/{}", kPodsPrefix, namespace_of(object),
                     has_own_labels ? pod_selector() : kind.pod_label + "=" + name_of(object));
}

Value::List Job::live_pods() const {
  Value::List live;
  std::ranges::copy_if(pods, std::back_inserter(live), is_live);
  return live;
}

Value::List Job::trainer_pods() const {
  const bool has_gpus = gpus() > 0;
  Value::List trainers;
  for (const Value& pod : pods)
    if (is_running(pod) && (!has_gpus || gpus_of(pod) > 0)) trainers.push_back(pod);
  return trainers;
}

Names Job::nodes() const {
  std::set<std::string> nodes;
  for (const Value& pod : pods)
    if (is_live(pod) && !node_of(pod).empty()) nodes.insert(node_of(pod));
  return {nodes.begin(), nodes.end()};
}

std::int64_t Job::gpus() const {
  std::int64_t count = 0;
  for (const Value& pod : pods) count += is_running(pod) ? gpus_of(pod) : 0;
  return count;
}

JobHealth Job::health() const {
  using enum JobHealth::State;
  if (const Value* failure = first_condition(object, kind.failed))
    return {dead, fmt::format("{} has failed: {}", label(), excerpt_of((*failure)["message"].text()))};
  if (state() == State::succeeded) return {completed, label() + " has completed"};
  if (!queue && kind.suspend.is_set_in(object)) return {dead, label() + " is suspended"};
  for (const Value& pod : pods)
    if (is_live(pod) && why_stuck(pod)) return {dead, fmt::format("{} is stuck: {}", label(), describe_pod(pod))};
  if (state() == State::running) return {running, label() + " is running"};
  const Value::List live = live_pods();
  return {queued,
          fmt::format("{} is waiting: {}", label(), live.empty() ? "it has no pod" : describe_pod(live.front()))};
}

JobHealth health_of(const JobId& id, const std::optional<Job>& job) {
  return job ? job->health() : JobHealth{JobHealth::State::dead, id.text() + " is gone"};
}

JobKinds job_kinds_of(Procedure& procedure) {
  return procedure.need(job_kinds_with(procedure.params().value("kinds")), "Mend `kinds`.");
}

std::vector<Job> list_jobs(Procedure& procedure, const Search& search, Value::List* other_pods) {
  const JobKinds kinds = job_kinds_of(procedure);
  std::vector<JobKind> rows = kinds.jobs;
  std::erase_if(rows, [&](const JobKind& row) { return !search.kinds.empty() && !has(search.kinds, row.name); });
  Names spaces = search.spaces.empty() ? procedure.params().list("namespaces") : search.spaces;
  if (spaces.empty()) spaces = {""};
  std::vector<Call> calls;
  for (const std::string& space : spaces) {
    for (const JobKind& kind : rows) {
      calls.push_back(
          listing(kind.resource, space, "", {"metadata", "spec.selector", kind.suspend.path, "status.conditions"}));
    }
    calls.push_back(listing("pods", space, "", pod_state_fields()));
  }
  const auto replies = ask_all(procedure, "jobs", Effect::read, calls);
  std::vector<Job> jobs;
  Value::List pods;
  for (std::size_t index = 0; index < replies.size(); ++index) {
    const std::size_t row = index % (rows.size() + 1);
    if (row == rows.size()) {
      append(pods, objects_in(procedure, replies[index], "list the pods"));
    } else if (replies[index].outcome != Reply::Outcome::unserved) {
      for (Value& object : objects_in(procedure, replies[index], "list " + rows[row].resource))
        if (!kinds.named(controller_of(object)["kind"].text()))
          jobs.push_back(job_of(kinds, rows[row], std::move(object)));
    }
  }
  for (Value& pod : pods) {
    const auto owner = std::ranges::find_if(jobs, [&](const Job& job) { return job.owns(pod); });
    if (owner != jobs.end()) {
      owner->pods.push_back(std::move(pod));
    } else if (other_pods != nullptr && is_live(pod)) {
      other_pods->push_back(std::move(pod));
    }
  }
  return jobs;
}

std::vector<std::optional<Job>> read_jobs(Procedure& procedure, const std::vector<JobId>& ids) {
  const JobKinds kinds = job_kinds_of(procedure);
  std::vector<JobKind> rows;
  std::vector<Call> calls;
  for (const JobId& id : ids) {
    rows.push_back(procedure.need(kinds.named(id.kind), "Check the job's id."));
    calls.push_back(getting({rows.back().resource, id.space, id.name}));
  }
  const auto replies = ask_all(procedure, "job", Effect::read, calls);
  std::vector<std::optional<Job>> jobs(ids.size());
  calls.clear();
  for (std::size_t index = 0; index < ids.size(); ++index) {
    if (is_absent(replies[index])) continue;
    Value::List found = objects_in(procedure, replies[index], "read " + ids[index].text());
    if (found.size() != 1) procedure.fail("kubectl printed nothing of " + ids[index].text(), kCheckKubectl);
    calls.push_back(
        listing_pods(jobs[index].emplace(job_of(kinds, rows[index], std::move(found.front()))), pod_detail_fields()));
  }
  const auto pods = ask_all(procedure, "pods", Effect::read, calls);
  auto next = pods.begin();
  for (auto& job : jobs)
    if (job) job->pods = objects_in(procedure, *next++, "list the pods of " + job->label());
  return jobs;
}

std::optional<Job> read_job(Procedure& procedure, const JobId& id) { return read_jobs(procedure, {id}).front(); }

Job look_again(Procedure& procedure, Job job) {
  const Words fields{"metadata", "spec.selector", job.kind.suspend.path, "status.conditions"};
  const auto replies =
      ask_all(procedure, "look", Effect::read, {getting(job.address(), fields), listing_pods(job, pod_state_fields())});
  job.pods = objects_in(procedure, replies[1], "list the pods of " + job.label());
  const auto found = is_absent(replies[0]) ? Value::List{} : objects_in(procedure, replies[0], "read " + job.label());
  const bool is_same = !found.empty() && uid_of(found.front()) == job.uid();
  job.object = is_same ? found.front() : Value();
  return job;
}

std::vector<ParamSpec> job_params(const std::vector<ParamSpec>& own) {
  std::vector<ParamSpec> specs = cluster_params();
  append(specs, {job_kinds_param(),
                 {.name = "namespaces", .type = ParamType::list, .help = "where jobs are looked for; else in all"}});
  append(specs, own);
  return specs;
}

std::optional<Error> check_job_params(const Params& params) {
  if (const auto kinds = job_kinds_with(params.value("kinds")); !kinds) return kinds.error();
  for (const char* name : {"job_id", "queued_ids"})
    if (const auto ids = parse_job_ids(params.value(name)); !ids) return ids.error();
  for (const std::string& space : params.list("namespaces"))
    if (!is_object_name(space)) return Error{fmt::format("'{}' is not the name of a namespace", space)};
  return std::nullopt;
}

}  // namespace migrate::steps::kubernetes
