#include "orchestrator/app/doctor/diagnosis.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/app/doctor/find_programs.sh.hpp"

namespace migrate::app {
namespace {

using Problem = Diagnosis::Problem;

constexpr std::string_view kLastLineOfProbe = "@@ready";

const char* json_name(Problem problem) {
  switch (problem) {
    case Problem::link:
      return "link";
    case Problem::new_key:
    case Problem::unusable_key:
      return "host_key";
    case Problem::spool:
      return "spool";
    case Problem::sudo:
      return "sudo";
    case Problem::programs:
      return "programs";
    case Problem::none:
      break;
  }
  return "";
}

Names choices_in(std::string_view program) {
  const auto choices = split(program, '|');
  return {choices.begin(), choices.end()};
}

bool ran_to_its_end(const remote::Finished& probe) {
  const auto lines = split_lines(probe.out);
  return probe.how == remote::Finished::How::exited && probe.exit_code == 0 && !probe.out_cut && !lines.empty() &&
         lines.back() == kLastLineOfProbe;
}

Diagnosis diagnose_failed_probe(const remote::Finished& probe, const ProgramSearch& search) {
  const std::string reason = !probe.reason.empty() ? probe.reason
                                                   : fmt::format("a trial command ended with exit {}: {}",
                                                                 probe.exit_code, excerpt_of(probe.out + probe.err));
  if (probe.how == remote::Finished::How::out_of_reach) return {Problem::link, reason};
  if (search.sudo && probe.fault != remote::Finished::Fault::spool) {
    return {Problem::sudo, reason, "Let this user run any command through sudo, with no password and no terminal."};
  }
  return {Problem::spool, reason,
          "Make room on the spool's disk, or name another folder in the host variable migrate_spool."};
}

// "not found under sudo: sinfo, squeue (for drain, hold)", or empty.
std::string describe_missing(const std::vector<MissingProgram>& missing, bool sudo) {
  constexpr std::size_t kStepsShown = 4;
  Names programs;
  Names steps;
  for (const MissingProgram& program : missing) {
    if (program.sudo != sudo) continue;
    if (const std::string name = join(program.choices, " or "); !has(programs, name)) programs.push_back(name);
    for (const std::string& step : program.steps) {
      if (!has(steps, step)) steps.push_back(step);
    }
  }
  if (programs.empty()) return "";
  const std::string more = steps.size() > kStepsShown ? fmt::format(" and {} more", steps.size() - kStepsShown) : "";
  steps.resize(std::min(steps.size(), kStepsShown));
  return fmt::format("not found{}: {} (for {}{})", sudo ? " under sudo" : "", printable(join(programs, ", ")),
                     join(steps, ", "), more);
}

void explain_missing(Diagnosis& diagnosis) {
  // Probes answer in any order, and hosts with the same gaps should read the same.
  std::ranges::sort(diagnosis.missing, {}, [](const MissingProgram& program) {
    return std::tie(program.sudo, program.choices, program.steps);
  });
  Names parts{describe_missing(diagnosis.missing, false), describe_missing(diagnosis.missing, true)};
  std::erase(parts, "");
  diagnosis.problem = Problem::programs;
  diagnosis.reason = join(parts, "; ");
  diagnosis.remedy =
      "Install them, or add their folders to the PATH that `ssh HOST 'echo $PATH'` shows. Under sudo, a folder that "
      "everyone can write to does not count.";
}

// A link's remedy ends by advising `migrate doctor`, which here would be no help.
std::string remedy_within_doctor(const std::string& remedy) {
  const std::string text = remedy.substr(0, std::min(remedy.find("; then"), remedy.find(": migrate")));
  return text.empty() || text.ends_with('.') ? text : text + ".";
}

Obstacle obstacle_for(bool about_keys, const std::string& remedy, const std::map<std::string, Names>& hosts_by_reason) {
  constexpr std::size_t kReasonsShown = 8;
  Names lines;
  Names all;
  Names unshown;
  for (const auto& [reason, hosts] : hosts_by_reason) {
    append(all, hosts);
    if (lines.size() < kReasonsShown) {
      lines.push_back(fmt::format("{}: {}", fold_nodes(hosts), reason));
    } else {
      append(unshown, hosts);
    }
  }
  if (!unshown.empty()) lines.push_back(fold_nodes(unshown) + ": likewise; --json has each reason");
  if (const std::string cure = remedy_within_doctor(remedy); !cure.empty()) lines.push_back(cure);
  const std::string again =
      fmt::format("migrate doctor {}--hosts {}", about_keys ? "--enrol " : "", shell_quote(fold_nodes(all)));
  return {Exit::failed, join(lines, "\n"), {advice::command(again)}};
}

}  // namespace

remote::Launch probe_for(const ProgramSearch& search, const StepsByProgram& needed) {
  Names programs;
  for (const auto& [program, steps] : needed) append(programs, choices_in(program));
  remote::Launch probe{.script = std::string(embedded::orchestrator_app_doctor_find_programs_sh),
                       .env = {{"PROGRAMS", join(programs, "\n")}},
                       .timeout = std::chrono::minutes(1),
                       .sudo = search.sudo};
  if (search.path) probe.env.emplace_back("PATH", *search.path);
  return probe;
}

Diagnosis diagnose(const remote::Unreachable& failure) {
  using Cause = remote::Unreachable::Cause;
  const Problem problem = failure.cause == Cause::new_key       ? Problem::new_key
                          : failure.cause == Cause::revoked_key ? Problem::unusable_key
                          : failure.cause == Cause::spool       ? Problem::spool
                                                                : Problem::link;
  return {problem, failure.reason, failure.remedy};
}

void add_probe_result(Diagnosis& diagnosis, const remote::Finished& probe, const ProgramSearch& search,
                      const StepsByProgram& needed) {
  if (!ran_to_its_end(probe)) {
    Diagnosis failure = diagnose_failed_probe(probe, search);
    failure.missing = diagnosis.missing;
    if (failure.problem < diagnosis.problem) diagnosis = std::move(failure);
    return;
  }
  const auto found = split_lines(probe.out);
  for (const auto& [program, steps] : needed) {
    const Names choices = choices_in(program);
    if (std::ranges::none_of(choices, [&](const std::string& choice) { return has(found, choice); })) {
      diagnosis.missing.push_back({choices, search.sudo, steps});
    }
  }
  if (!diagnosis.missing.empty() && diagnosis.problem >= Problem::programs) explain_missing(diagnosis);
}

std::vector<Obstacle> obstacles_in(const Diagnoses& diagnoses) {
  std::map<std::pair<Problem, std::string>, std::map<std::string, Names>> groups;
  for (const auto& [host, diagnosis] : diagnoses) {
    if (!diagnosis.ok()) groups[{diagnosis.problem, diagnosis.remedy}][diagnosis.reason].push_back(host);
  }
  std::vector<Obstacle> obstacles;
  for (const auto& [group, hosts_by_reason] : groups) {
    const auto& [problem, remedy] = group;
    const bool about_keys = problem == Problem::new_key || problem == Problem::unusable_key;
    obstacles.push_back(obstacle_for(about_keys, remedy, hosts_by_reason));
  }
  return obstacles;
}

Value json_of(const Diagnosis& diagnosis) {
  Value::List missing;
  for (const MissingProgram& program : diagnosis.missing) {
    missing.emplace_back(Value::Map{
        {"any_of", Value::list_of(program.choices)}, {"sudo", program.sudo}, {"steps", Value::list_of(program.steps)}});
  }
  return Value::Map{{"ok", diagnosis.ok()},
                    {"problem", diagnosis.ok() ? Value() : Value(json_name(diagnosis.problem))},
                    {"reason", diagnosis.reason},
                    {"remedy", diagnosis.remedy},
                    {"missing_programs", std::move(missing)}};
}

}  // namespace migrate::app
