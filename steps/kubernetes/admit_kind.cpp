#include <fmt/core.h>

#include <algorithm>

#include "base/json.hpp"
#include "base/text.hpp"
#include "runbooks/model/item_rule.hpp"
#include "steps/kubernetes/manifest.hpp"
#include "steps/kubernetes/nodes.hpp"
#include "steps/kubernetes/placement.hpp"
#include "steps/kubernetes/references.hpp"
#include "steps/kubernetes/relocation.hpp"
#include "steps/scheduler/withheld.hpp"

namespace migrate::steps {
namespace {

using namespace kubernetes;

// The note leaves out what every job loses, such as its uid. The file has all of it.
void show_difference(Procedure& procedure, const MovedJob& job) {
  const JobId id = job.record.id;
  const std::string file = fmt::format("{}-{}-{}", id.space, to_lower(id.kind), id.name);
  procedure.done().artifacts.push_back({file + ".json", to_json(job.manifest) + "\n"});
  procedure.done().artifacts.push_back(
      {file + ".diff", join(difference(job.record.object, job.manifest), "\n") + "\n"});
  Names lines = difference(cleaned(job.record.object), job.manifest);
  std::erase(lines, fmt::format("- {}: false", job.kind.suspend.path));
  for (std::string& line : lines) line = "  " + excerpt_of(line, 200);
  procedure.report(Severity::note, lines.empty() ? id.text() + " moves as it is"
                                                 : id.text() + " changes:" + lines_below(abridged(lines, 30)));
}

// A job whose volume lacks the copy would start from nothing.
void check_folders(Procedure& procedure, const MovedJob& job, const SiteMapping& mapping) {
  const SiteMapping own = procedure.need(read_site_mapping(procedure.params().value("mapping"), {}), "Mend `mapping`.");
  const Value::List templates = pod_templates_of(job.manifest);
  const Value pod = templates.empty() ? mapped(job.record.pod, own) : *std::ranges::max_element(templates, {}, gpus_of);
  const Mounts mounts = mounts_of(pod, job.id().space, procedure.params().value("claims"));
  bool has_proven_one = false;
  for (const auto& [from, to] : mapping.copied) {
    const auto inside = inside_of(job.record.mounts, from);
    const auto outside = inside ? outside_of(mounts, *inside) : std::nullopt;
    if (!outside) continue;
    has_proven_one = true;
    if (*outside != to)
      procedure.report(Severity::error,
                       fmt::format("{} reads {} as {}, which here is {}, but the copy goes to {}", job.id().text(),
                                   from, *inside, *outside, to),
                       "Mend its `to`, or give it the claim that holds that folder under claims in `mapping`.");
  }
  if (!has_proven_one && !mapping.copied.empty() && job.record.was == JobRecord::Was::running)
    procedure.report(Severity::warning,
                     fmt::format("it cannot be told whether {} will see what is copied", job.id().text()),
                     "Give `claims` for both clusters.");
}

// Nothing on a job tells whether it has ever trained, and only running jobs have their checkpoints copied.
void check_it_leaves_nothing_behind(Procedure& procedure, const JobRecord& record) {
  const Params& params = procedure.params();
  if (record.was == JobRecord::Was::running || has(params.list("ignore"), record.id.name)) return;
  const std::string remedy =
      "If it has checkpoints, let it run and move it in a wave, or copy them as a dataset. Once it needs nothing from "
      "the old cluster, name it in `ignore`.";
  const auto picks_it = [&](const Value& entry) { return is_picked_by(entry, record.id.facts()); };
  if (std::ranges::any_of(params.value("entries").items(), picks_it))
    return procedure.report(
        Severity::error,
        record.id.text() + " is one of `jobs`, but does not run, so no checkpoint of it has been copied", remedy);
  if (record.was == JobRecord::Was::paused || job_kinds_of(procedure).queue_of(record.object) != nullptr)
    procedure.report(Severity::warning,
                     record.id.text() + " may have trained before it was stopped, and moves without any files", remedy);
}

void check_placement(Procedure& procedure, const MovedJob& job, const Value::List& nodes) {
  Value::List pods = pod_templates_of(job.manifest);
  std::set<std::string> reasons;
  for (const Value& pod : pods)
    if (const auto why = why_no_node_fits(pod, nodes)) reasons.insert(*why);
  for (const std::string& why : reasons)
    procedure.report(Severity::error, fmt::format("no node could take a pod of {}: {}", job.id().text(), why),
                     "Rename or drop it under node_labels or resources in `mapping`, or give the job a `patch`.");
  if (pods.empty())
    procedure.report(Severity::warning,
                     fmt::format("{} has no pod's template, so its pods are not tried", job.id().text()),
                     "Compare its runtime in the two clusters yourself.");
}

// Quotas and pod security judge pods. They would let the job in, and it would then never get one.
void try_dry_runs(Procedure& procedure, const MovedJob& job) {
  std::vector<Call> calls{creating(job.manifest, Creation::dry_run)};
  for (const Value& pod : pod_templates_of(job.manifest)) {
    const Value metadata = Value::Map{{"generateName", "migrate-dry-run-"}, {"namespace", job.id().space}};
    calls.push_back(
        creating(Value::Map{{"apiVersion", "v1"}, {"kind", "Pod"}, {"metadata", metadata}, {"spec", pod["spec"]}},
                 Creation::dry_run));
  }
  const auto replies = ask_all(procedure, "dry-run", Effect::read, calls);
  for (std::size_t index = 0; index < replies.size(); ++index) {
    const Reply& reply = replies[index];
    if (reply.ok() && reply.complaint.empty()) continue;
    const bool is_untried = index > 0 && reply.outcome == Reply::Outcome::denied;
    procedure.report(
        reply.ok() || is_untried ? Severity::warning : Severity::error,
        fmt::format("a dry run of {}{} says: {}", index == 0 ? "" : "a pod of ", job.id().text(), reply.complaint),
        is_untried ? "Quotas and pod security are then not tried."
                   : "Mend the cause there, or the manifest through `mapping` or `patch`.");
  }
}

std::size_t count_absent(Procedure& procedure, const MovedJob& job) {
  const std::string& context = procedure.params().text("context");
  const Reply own = ask(procedure, "own", Effect::read,
                        getting({job.kind.resource, job.id().space, job.id().name}, {"metadata.annotations"}));
  const bool lacks_kind = own.outcome == Reply::Outcome::unserved;
  if (lacks_kind)
    procedure.report(Severity::error, fmt::format("in {}, the CRD {} is missing", context, job.kind.resource),
                     "Install its operator there.");
  if (!lacks_kind && own.outcome != Reply::Outcome::not_found) {
    objects_in(procedure, own, "look for " + job.id().text());
    procedure.report(Severity::error, fmt::format("{} has a {} already", context, job.id().text()),
                     "Delete it there if an earlier attempt or a trial has left it.");
  }
  return (lacks_kind ? 1 : 0) +
         report_absent(procedure, references_of(job.manifest), procedure.params().list("ignore"));
}

std::size_t errors_so_far(Procedure& procedure) {
  return static_cast<std::size_t>(std::ranges::count(procedure.done().findings, Severity::error, &Finding::severity));
}

// Its stand-in for a withheld secret lets all else be looked at in the same run.
MovedJob moved_or_reported(Procedure& procedure, const JobRecord& record) {
  auto job = relocated(record, procedure.params());
  if (job) return std::move(*job);
  procedure.report(Severity::error, job.error().message, "Mend `environment`, `mapping` or `kinds`.");
  JobRecord blanked = record;
  blanked.object = with_texts_changed(
      record.object, [](const std::string& text) { return replace_all(text, kWithheldPrefix, "@secret:"); });
  job = relocated(blanked, procedure.params());
  if (!job) procedure.stop_if_failed();
  return std::move(*job);
}

void prove_admissible(Procedure& procedure) {
  const SiteMapping mapping = mapping_of(procedure);
  const Value::List nodes = read_nodes(procedure);
  std::size_t absent = 0;
  std::size_t checked = 0;
  for (const JobRecord& record : records_in(procedure)) {
    const std::size_t earlier_errors = errors_so_far(procedure);
    const MovedJob job = moved_or_reported(procedure, record);
    show_difference(procedure, job);
    if (const Value& owner = controller_of(record.object); !owner.is_null())
      procedure.report(Severity::warning,
                       fmt::format("{} belongs to the {} {}, which does not move", record.id.text(),
                                   printable(owner["kind"].text()), printable(owner["name"].text())),
                       "Pause that, or it may start the job again in the old cluster.");
    absent += count_absent(procedure, job);
    checked += references_of(job.manifest).size();
    if (errors_so_far(procedure) == earlier_errors) try_dry_runs(procedure, job);
    check_placement(procedure, job, nodes);
    check_folders(procedure, job, mapping);
    check_it_leaves_nothing_behind(procedure, record);
  }
  procedure.measure("checked", static_cast<double>(checked));
  procedure.measure("absent", static_cast<double>(absent));
}

}  // namespace

Kind kubernetes_admit_kind() {
  std::vector<ParamSpec> params = relocation_params(true);
  append(params, {{.name = "copied",
                   .type = ParamType::data,
                   .help = "the folders that the migration copies, as maps with `from` and `to`"},
                  claims_param(),
                  {.name = "entries",
                   .type = ParamType::data,
                   .help = "rules for the jobs that have checkpoints; one of those is refused unless it runs"},
                  {.name = "ignore",
                   .type = ParamType::list,
                   .help = "the names of claims, secrets, jobs and the like that need not be proven"}});
  return {.name = "kubernetes.admit",
          .summary = "Shows how jobs will change, names all that this cluster lacks for them, and tries a dry run",
          .params = params,
          .metrics = {{.name = "checked", .help = "the objects that were looked for"},
                      {.name = "absent", .better = Better::lower, .help = "those that a job cannot do without"}},
          .tested_against = kTestedAgainst,
          .next = follow<prove_admissible>,
          .check = check_relocation_params,
          .programs = cluster_programs};
}

}  // namespace migrate::steps
