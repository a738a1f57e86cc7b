#include "steps/kubernetes/job_record.hpp"

#include <algorithm>

#include "base/json.hpp"
#include "steps/kubernetes/manifest.hpp"

namespace migrate::steps::kubernetes {
namespace {

const Names kWas{"running", "queued", "paused"};

Value sample_pod_of(const Job& job) {
  const Value::List pods = job.state() == Job::State::running ? job.trainer_pods() : pod_templates_of(job.object);
  return pods.empty() ? Value() : *std::ranges::max_element(pods, {}, gpus_of);
}

JobRecord::Was state_to_record(const Job& job) {
  const std::string& mark = annotation_of(job.object, kSuspendedMark);
  if (job.state() == Job::State::running || (!mark.empty() && mark != kHeld)) return JobRecord::Was::running;
  const bool is_paused = mark.empty() && !job.queue && job.kind.suspend.is_set_in(job.object);
  return is_paused ? JobRecord::Was::paused : JobRecord::Was::queued;
}

}  // namespace

JobRecord record_of(const Job& job, const Value& claims) {
  const Value pod = sample_pod_of(job);
  const Value container = Value::Map{{"volumeMounts", trainer_in(pod)["volumeMounts"]}};
  Value::Map object = job.object.entries();
  std::erase_if(object, [](const auto& entry) { return entry.first == "status"; });
  return {
      .id = job.id(),
      .was = state_to_record(job),
      .object = std::move(object),
      .pod = nested({"spec"}, Value::Map{{"volumes", at(pod, "spec.volumes")}, {"containers", Value::List{container}}}),
      .mounts = mounts_of(pod, job.id().space, claims)};
}

std::string to_text(const std::vector<JobRecord>& records) {
  Value::List jobs;
  for (const JobRecord& record : records) {
    Value mounts = Value::Map{};
    for (const Mount& mount : record.mounts) mounts.set(mount.inside, mount.outside);
    jobs.emplace_back(Value::Map{{"id", record.id.text()},
                                 {"was", kWas.at(static_cast<std::size_t>(record.was))},
                                 {"stopped", record.is_stopped},
                                 {"object", record.object},
                                 {"pod", record.pod},
                                 {"mounts", std::move(mounts)}});
  }
  return to_json(Value::Map{{"kubernetes", 1}, {"jobs", std::move(jobs)}});
}

Result<std::vector<JobRecord>> parse_records(std::string_view text) {
  const Error malformed{"'record' must be the metric of that name of a kubernetes step"};
  const auto tree = parse_json(text);
  if (!tree || (*tree)["kubernetes"].text() != "1" || !(*tree)["jobs"].is_list()) return malformed;
  std::vector<JobRecord> records;
  for (const Value& job : (*tree)["jobs"].items()) {
    const auto id = parse_job_id(job["id"].text());
    const auto was = std::ranges::find(kWas, job["was"].text());
    if (!id || was == kWas.end() || uid_of(job["object"]).empty()) return malformed;
    records.push_back({*id,
                       static_cast<JobRecord::Was>(was - kWas.begin()),
                       job["stopped"] == Value(true),
                       job["object"],
                       job["pod"],
                       {}});
    for (const auto& [inside, outside] : job["mounts"].entries())
      records.back().mounts.push_back({.inside = inside, .outside = outside.text()});
  }
  return records;
}

std::vector<JobRecord> records_in(Procedure& procedure) {
  return procedure.need(parse_records(procedure.params().text("record")), "Give it as ${{ steps.ID.record }}.");
}

std::optional<Error> check_record_params(const Params& params) {
  if (const auto records = parse_records(params.text("record")); params.has("record") && !records)
    return records.error();
  return check_job_params(params);
}

std::optional<trainers::Recognised> trainer_of(const Job& job, const Value& claims,
                                               const std::vector<trainers::Profile>& profiles) {
  const Value pod = sample_pod_of(job);
  const Value& container = trainer_in(pod);
  auto told = trainers::recognise(command_line_of(container), profiles);
  if (!told || !told->folder) return told;
  const bool is_absolute = told->folder->starts_with('/');
  const std::string& workdir = container["workingDir"].text();
  told->folder = is_absolute || !workdir.empty() ? outside_of(mounts_of(pod, job.id().space, claims),
                                                              (is_absolute ? "" : workdir + "/") + *told->folder)
                                                 : std::nullopt;
  return told;
}

}  // namespace migrate::steps::kubernetes
