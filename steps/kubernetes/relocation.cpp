#include "steps/kubernetes/relocation.hpp"

#include <fmt/core.h>

#include "base/sha256.hpp"
#include "steps/kubernetes/manifest.hpp"

namespace migrate::steps::kubernetes {

Result<MovedJob> relocated(const JobRecord& record, const Params& params) {
  const auto mapping = read_site_mapping(params.value("mapping"), {});
  if (!mapping) return mapping.error();
  const auto kinds = job_kinds_with(params.value("kinds"));
  const auto kind = kinds ? kinds->named(record.id.kind) : kinds.error();
  if (!kind) return kind.error();
  Value manifest = mapped(cleaned(record.object), *mapping);
  if (record.was != JobRecord::Was::paused) {
    const Value resumed = kind->suspend.resumed == Value(false) ? Value() : kind->suspend.resumed;
    manifest = merged(manifest, nested(path_of(kind->suspend.path), resumed));
  }
  if (params.has("patch")) manifest = merged(manifest, params.value("patch"));
  auto whole = with_environment(manifest, params.value("environment"));
  if (!whole) return Error{fmt::format("{} cannot be created again: {}", record.id.text(), whole.error().message)};
  return MovedJob{record, *kind, std::move(*whole)};
}

std::vector<MovedJob> moved_jobs(Procedure& procedure) {
  std::vector<MovedJob> jobs;
  for (const JobRecord& record : records_in(procedure))
    jobs.push_back(procedure.need(relocated(record, procedure.params()), "Mend `environment`, `mapping` or `kinds`."));
  return jobs;
}

SiteMapping mapping_of(Procedure& procedure) {
  const Params& params = procedure.params();
  return procedure.need(read_site_mapping(params.value("mapping"), params.value("copied")), "Mend `mapping`.");
}

std::vector<ParamSpec> relocation_params(bool is_record_required) {
  using enum ParamType;
  return job_params(
      {{.name = "record",
        .help = "the jobs: `record` of a kubernetes step on the old cluster",
        .required = is_record_required},
       {.name = "mapping",
        .type = data,
        .help = "old names to new ones, under namespaces, claims, secrets, config_maps, service_accounts, "
                "priority_classes, queues, images, node_labels, resources, paths and text"},
       {.name = "environment",
        .type = data,
        .help = "variables for every container: a text, an empty one to unset it, or {secret: NAME, key: KEY}"},
       {.name = "patch", .type = data, .help = "a merge patch for the manifest, for what `mapping` cannot say"}});
}

std::optional<Error> check_relocation_params(const Params& params) {
  if (auto error = check_record_params(params)) return error;
  if (auto error = check_environment(params.value("environment"))) return error;
  if (params.has("patch") && !params.value("patch").is_map())
    return Error{"'patch' must be a map, such as {spec: ...}"};
  const auto mapping = read_site_mapping(params.value("mapping"), params.value("copied"));
  return mapping ? std::nullopt : std::optional(mapping.error());
}

Job create_job(Procedure& procedure, const JobId& id, const Value& manifest) {
  const std::string key = "create-" + sha256(id.text()).substr(0, 12);
  const Reply reply = ask(procedure, key, Effect::change, creating(manifest, Creation::real));
  if (!reply.ok())
    procedure.fail(fmt::format("{} refuses {}: {}", procedure.params().text("context"), id.text(), reply.complaint),
                   "Mend the cause, or the manifest through `mapping` or `patch`, and retry the step.");
  auto job = read_job(procedure, id);
  if (!job) procedure.fail(id.text() + " was created, but is not there", "Find what deletes it, and retry the step.");
  job->pods.clear();
  return std::move(*job);
}

}  // namespace migrate::steps::kubernetes
