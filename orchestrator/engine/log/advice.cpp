#include "orchestrator/engine/log/advice.hpp"

#include <fmt/core.h>

#include "base/assert.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"

namespace migrate {
namespace {

using Action = Advice::Action;

std::string option(const char* name, const std::string& value) {
  return value.empty() ? "" : fmt::format(" {} {}", name, value);
}

std::string without_item(const Advice& advice) {
  const auto& [action, phase, step, host_names, text, item] = advice;
  const std::string hosts = host_names.empty() ? "" : shell_quote(fold_nodes(host_names));
  switch (action) {
    case Action::status:
      return "migrate status";
    case Action::watch_status:
      return "migrate status --watch";
    case Action::gate:
      return "migrate gate " + phase;
    case Action::logs:
      return "migrate logs " + step;
    case Action::plan:
      return phase.empty() ? "migrate plan" : "migrate plan " + phase;
    case Action::owners:
      return "migrate owners";
    case Action::nodes:
      return "migrate nodes " + shell_quote(text);
    case Action::validate:
      return "migrate validate";
    case Action::doctor:
      return "migrate doctor";
    case Action::report:
      return "migrate report";
    case Action::verify_log:
      return "migrate audit verify";
    case Action::run:
      return "migrate run " + phase;
    case Action::retry_failed:
      return fmt::format("migrate run {} --retry-failed", phase);
    case Action::check:
      return "migrate check " + phase;
    case Action::rollback:
      return fmt::format("migrate rollback {} --reason WHY", phase);
    case Action::retry_failed_undos:
      return fmt::format("migrate rollback {} --retry-failed --reason WHY", phase);
    case Action::abort:
      return fmt::format("migrate abort {}--reason WHY", phase.empty() ? "" : phase + " ");
    case Action::attest:
      return fmt::format("migrate attest {} {} --reason WHAT", phase, text);
    case Action::approve:
      return fmt::format("migrate approve {}{}{} --reason WHY", phase, option("--step", step),
                         text.empty() ? "" : " --as " + shell_quote(text));
    case Action::waive:
      return fmt::format("migrate waive {} {} --reason WHY", phase, text);
    case Action::redo:
      return fmt::format("migrate redo {}{} --reason WHY", step, option("--hosts", hosts));
    case Action::resolve:
      return fmt::format("migrate resolve {} --hosts {} --outcome ok|failed|retry --reason WHY", step, hosts);
    case Action::keep_change:
      return fmt::format("migrate resolve {} --hosts {} --outcome ok --reason WHY", step, hosts);
    case Action::undone_by_hand:
      return fmt::format("migrate resolve {} --hosts {} --outcome retry --reason 'undone by hand'", step, hosts);
    case Action::leave:
      return fmt::format("migrate leave {} --reason WHY", step);
    case Action::exclude:
      return fmt::format("migrate exclude {}{} --reason WHY", hosts, option("--phase", phase));
    case Action::quarantine:
      return fmt::format("migrate quarantine {}{} --reason WHY", hosts, option("--phase", phase));
    case Action::reinstate:
      return fmt::format("migrate reinstate {}{} --reason WHY", hosts, option("--phase", phase));
    case Action::include:
      return fmt::format("migrate include {}{} --reason WHY", hosts, option("--phase", phase));
    case Action::preview_amendment:
      return "migrate amend --dry-run";
    case Action::amend:
      return fmt::format("migrate amend{} --reason WHY", text);
    case Action::amend_same_machines:
      return fmt::format("migrate amend --same-machines {} --reason WHY", hosts);
    case Action::command:
      break;
  }
  MIGRATE_ASSERT(!text.empty());
  return text;
}

}  // namespace

std::string command_line(const Advice& advice) {
  std::string line = without_item(advice);
  if (advice.item.empty()) return line;
  const std::string item = (advice.item.starts_with('-') ? " --item=" : " --item ") + shell_quote(advice.item);
  return line.insert(std::min(line.find(" --"), line.size()), item);
}

namespace advice {

Advice status() { return {.action = Action::status}; }
Advice watch_status() { return {.action = Action::watch_status}; }
Advice gate(std::string phase) { return {.action = Action::gate, .phase = std::move(phase)}; }
Advice logs(std::string step) { return {.action = Action::logs, .step = std::move(step)}; }
Advice plan(std::string phase) { return {.action = Action::plan, .phase = std::move(phase)}; }
Advice owners() { return {.action = Action::owners}; }
Advice nodes(std::string selector) { return {.action = Action::nodes, .text = std::move(selector)}; }
Advice validate() { return {.action = Action::validate}; }
Advice doctor() { return {.action = Action::doctor}; }
Advice report() { return {.action = Action::report}; }
Advice verify_log() { return {.action = Action::verify_log}; }
Advice run(std::string phase) { return {.action = Action::run, .phase = std::move(phase)}; }
Advice retry_failed(std::string phase) { return {.action = Action::retry_failed, .phase = std::move(phase)}; }
Advice check(std::string phase) { return {.action = Action::check, .phase = std::move(phase)}; }
Advice rollback(std::string phase) { return {.action = Action::rollback, .phase = std::move(phase)}; }
Advice retry_failed_undos(std::string phase) {
  return {.action = Action::retry_failed_undos, .phase = std::move(phase)};
}
Advice abort(std::string phase) { return {.action = Action::abort, .phase = std::move(phase)}; }
Advice attest(std::string phase, std::string criterion_or_step) {
  return {.action = Action::attest, .phase = std::move(phase), .text = std::move(criterion_or_step)};
}
Advice approve(std::string phase, std::string step, std::string person) {
  return {.action = Action::approve, .phase = std::move(phase), .step = std::move(step), .text = std::move(person)};
}
Advice waive(std::string phase, std::string criterion) {
  return {.action = Action::waive, .phase = std::move(phase), .text = std::move(criterion)};
}
Advice redo(std::string step, Names hosts) {
  return {.action = Action::redo, .step = std::move(step), .hosts = std::move(hosts)};
}
Advice resolve(std::string step, Names hosts) {
  return {.action = Action::resolve, .step = std::move(step), .hosts = std::move(hosts)};
}
Advice keep_change(std::string step, Names hosts) {
  return {.action = Action::keep_change, .step = std::move(step), .hosts = std::move(hosts)};
}
Advice undone_by_hand(std::string step, Names hosts) {
  return {.action = Action::undone_by_hand, .step = std::move(step), .hosts = std::move(hosts)};
}
Advice leave(std::string group, std::string item) {
  return {.action = Action::leave, .step = std::move(group), .item = std::move(item)};
}
Advice exclude(Names hosts, std::string phase) {
  return {.action = Action::exclude, .phase = std::move(phase), .hosts = std::move(hosts)};
}
Advice quarantine(Names hosts) { return {.action = Action::quarantine, .hosts = std::move(hosts)}; }
Advice reinstate(Names hosts) { return {.action = Action::reinstate, .hosts = std::move(hosts)}; }
Advice include(Names hosts, std::string phase) {
  return {.action = Action::include, .phase = std::move(phase), .hosts = std::move(hosts)};
}
Advice preview_amendment() { return {.action = Action::preview_amendment}; }
Advice amend() { return {.action = Action::amend}; }
Advice amend_renaming(const std::map<std::string, std::string>& renames) {
  Advice advice{.action = Action::amend};
  for (const auto& [from, to] : renames) advice.text += option("--rename", shell_quote(from) + "=" + shell_quote(to));
  return advice;
}
Advice amend_same_machines(Names hosts) { return {.action = Action::amend_same_machines, .hosts = std::move(hosts)}; }
Advice for_item(Advice advice, std::string item) {
  advice.item = std::move(item);
  return advice;
}
Advice command(std::string shell_text) { return {.action = Action::command, .text = std::move(shell_text)}; }

}  // namespace advice
}  // namespace migrate
