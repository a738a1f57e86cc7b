#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "steps/common/as_owner.hpp"
#include "steps/site/accounting.hpp"
#include "steps/site/owner_check.hpp"
#include "steps/slurm/cluster.hpp"
#include "steps/slurm/job_survey.hpp"
#include "steps/slurm/resubmission.hpp"
#include "steps/slurm/submission.hpp"

namespace migrate::steps {
namespace {

using namespace site;
using slurm::JobRecord;
using slurm::Relocation;

// The terminal shows only so many findings, so the whole is also a file.
void show_difference(Procedure& procedure, const slurm::MovedJob& job, const SiteMapping& mapping) {
  const std::string label = fmt::format("{} of {}", job.before.label(), job.before.owner.name);
  const Names changes = slurm::differences(job);
  const std::string text =
      label + (changes.empty() ? " will be submitted unchanged" : " will change:") + lines_below(changes);
  procedure.report(Severity::note, text);
  const Names cautions = slurm::cautions(job, mapping);
  for (const auto& caution : cautions) procedure.report(Severity::warning, label + ": " + caution);

  Names settings;
  for (const auto& options : job.after.components) settings.push_back("options: " + quoted(slurm::words_of(options)));
  Names variables;
  for (const auto& [name, value] : job.after.environment) variables.push_back(name);
  append(settings, {"arguments: " + quoted(job.after.arguments), "variables: " + join(variables, " ")});
  procedure.done().artifacts.push_back({fmt::format("job-{}.txt", job.before.id),
                                        fmt::format("{}{}\n\nIt is submitted with{}\n\n{}", text, lines_below(cautions),
                                                    lines_below(settings), job.after.script)});
}

Names hosts_to_check(const Procedure& procedure) {
  Names hosts = names_of(procedure.context().hosts);
  for (const Host* node : procedure.params().hosts("nodes"))
    if (!has(hosts, node->name)) hosts.push_back(node->name);
  return hosts;
}

void check_owners(Procedure& procedure, const Relocation& relocation, Absences& absences) {
  const auto owners = needs_of(relocation);
  const Names hosts = hosts_to_check(procedure);
  std::vector<Command> commands;
  for (const auto& needs : owners)
    for (const auto& host : hosts) commands.push_back(owner_command(needs, host));
  const auto results = procedure.run_all(std::move(commands));
  for (std::size_t index = 0; index < results.size(); ++index) {
    const std::string& host = hosts[index % hosts.size()];
    if (const auto error = judge_owner(owners[index / hosts.size()], host, *results[index], absences))
      absences.require(false, {"",
                               error->message,
                               "Paths are tried as their owner, so give the step `sudo: true`.",
                               false,
                               Severity::error,
                               {host}});
  }
}

void check_images(const JobRecord& job, Absences& absences) {
  for (const auto& image : job.images)
    if (!image_file(image))
      absences.require(
          false, {image,
                  fmt::format("the image {} of {} is in a registry, so it is not proven to be within reach", image,
                              job.label()),
                  "Pull it once on a node, and then list it in `ignore`; or import it to a file, and name that in "
                  "`mapping.text`.",
                  false});
}

// Slurm's own word covers limits, GPU types, features and plugins' options.
void try_submission(Procedure& procedure, JobRecord job, const Accounting& accounting, Absences& absences) {
  job.dependency = {};
  for (auto& options : job.components) slurm::drop_option(options, "hold");
  const std::string refusal = slurm::refusal_of(procedure, job);
  Absence absence{"sbatch", fmt::format("Slurm would refuse {}: {}", job.label(), excerpt_of(refusal)),
                  "Change the job's `options`, or the cluster's limits.", false};
  // Drained nodes are usual before the cutover, and Slurm answers for them as it does for nodes that do not exist.
  if (contains(refusal, "not available") && is_partly_closed(accounting, job)) {
    absence.message = fmt::format("it is not proven that {} fits, because its partition is partly closed: {}",
                                  job.label(), excerpt_of(refusal));
    absence.remedy = "Compare its nodes, GPUs and memory with the cluster's, or run this step again once that is open.";
    absence.severity = Severity::warning;
  }
  absences.require(refusal.empty(), std::move(absence));
}

// Such a script is not submitted as the job's owner, and may yet be put in place, so only Slurm's word on it is shown.
void try_script(Procedure& procedure) {
  const Params& params = procedure.params();
  const Words words = slurm::sbatch_words(params, "migrate", {"--test-only"});
  const auto answer = run_as_owner(procedure, {"try", Effect::read, params.text("user"), words}, "sbatch");
  if (!answer)
    procedure.report(Severity::warning,
                     fmt::format("Slurm would not take {} now: {}", params.text("script"), answer.error().message),
                     "Unless that is because the nodes are still closed, mend it before the job is stopped.");
  procedure.measure("checked", 1.0);
  procedure.measure("absent", answer ? Reading(0.0) : Missing{"Slurm would not take the script"});
}

// slurm.submit would refuse it too, but only once the job has been stopped.
void refuse_namesakes(Procedure& procedure) {
  const auto relocation = procedure.need(slurm::read_relocation(procedure.params()), "Mend the step's parameters.");
  const slurm::Queue queue = slurm::read_queue(procedure);
  for (const auto& job : relocation.jobs) {
    for (const slurm::QueueEntry& entry : queue) {
      if (job.after.dependent || slurm::has_ended(entry.state) || entry.name != job.after.name ||
          entry.user != job.after.owner.name || entry.workdir != job.after.workdir)
        continue;
      procedure.fail(
          fmt::format("{} of {} is already {} on this cluster, in {}", entry.label(), entry.user, entry.state,
                      entry.workdir),
          "It may be left from an earlier attempt. Two runs would write the same checkpoints, so cancel it.");
    }
  }
}

void prove_identity(Procedure& procedure) {
  if (procedure.params().flag("check_queue")) refuse_namesakes(procedure);
  if (procedure.params().has("script") && !procedure.params().flag("as_owner")) return try_script(procedure);
  const auto relocation = procedure.need(slurm::read_relocation(procedure.params()), "Mend the step's parameters.");
  for (const auto& job : relocation.jobs) show_difference(procedure, job, relocation.mapping);
  Absences absences(procedure.params().list("ignore"));
  const auto accounting = procedure.need(read_accounting(procedure.run(accounting_command())), slurm::kCheckSlurm);
  check_owners(procedure, relocation, absences);
  for (const auto& job : relocation.jobs) {
    judge_accounting(accounting, job.after, absences);
    check_images(job.after, absences);
  }
  const bool is_all_here = absences.errors() == 0;
  for (const auto& job : relocation.jobs) {
    const bool script_comes_later = job.after.script.empty() && relocation.mapping.is_copied(job.after.script_path);
    if (is_all_here && !script_comes_later) try_submission(procedure, job.after, accounting, absences);
  }

  for (const auto& absence : absences.all())
    procedure.report(absence.severity,
                     (absence.hosts.empty() ? "" : fmt::format("on {}, ", fold_nodes(absence.hosts))) + absence.message,
                     absence.remedy);
  if (auto script = absences.as_script(); !script.empty())
    procedure.done().artifacts.push_back(
        {fmt::format("job-{}-absent.sh", relocation.jobs.front().before.id), std::move(script)});
  procedure.measure("checked", static_cast<double>(absences.checked()));
  procedure.measure("absent", static_cast<double>(absences.errors()));
}

std::optional<Error> check(const Params& params) {
  if (const auto relocation = slurm::read_relocation(params); !relocation) return relocation.error();
  return slurm::check_submission(params);
}

std::vector<ParamSpec> params() {
  std::vector<ParamSpec> specs{
      {.name = "record", .help = "the jobs: `record` of a slurm.jobs step", .required = true},
      {.name = "nodes", .type = ParamType::hosts, .help = "more hosts that must have the users and the paths"},
      {.name = "ignore",
       .type = ParamType::list,
       .help = "the paths, groups, images, accounts and QOS that need not be proven"},
      {.name = "check_queue",
       .type = ParamType::flag,
       .help = "fail if a job of the same name, owner and folder is here already",
       .fallback = false},
      {.name = "user", .help = "as for slurm.submit"},
      {.name = "as_owner",
       .type = ParamType::flag,
       .help = "false: a `script` is only tried with sbatch, and its refusal is a warning",
       .fallback = true}};
  append(specs, slurm::relocation_params());
  append(specs, slurm::submission_params(false));
  return specs;
}

}  // namespace

Kind site_identity_kind() {
  return {
      .name = "site.identity",
      .summary = "Shows how jobs will change, and proves that their owners, accounts, images and paths exist here",
      .params = params(),
      .metrics = {{.name = "checked", .help = "the things that were looked for, on each host"},
                  {.name = "absent", .better = Better::lower, .help = "those that a job cannot do without"}},
      .tested_against = "real Slurm 22.05 with slurmdbd, and real users",
      .next = follow<prove_identity>,
      .check = check,
      .programs = [](const Params&) { return Names{"sinfo", "scontrol", "sbatch", "python3"}; },
      .programs_at = [](const Params&, std::string_view) { return Names{"python3"}; },
  };
}

}  // namespace migrate::steps
