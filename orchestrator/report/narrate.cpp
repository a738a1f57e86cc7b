#include "orchestrator/report/narrate.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/engine/gate/gate.hpp"
#include "orchestrator/engine/log/enum_names.hpp"
#include "orchestrator/engine/readiness/edits.hpp"
#include "orchestrator/engine/readiness/explain.hpp"

namespace migrate::report {
namespace {

using namespace engine;

std::string short_hash(const std::string& hash) { return hash.substr(0, 12); }

std::string on(const Names& hosts, const std::string& item = {}) {
  return fold_nodes(hosts) + (item.empty() ? "" : " (" + item + ")");
}

std::string decided(const Decision& by, const std::string& what) {
  std::string text = fmt::format("{} {}{}", describe_signer(by), what, by.reason.empty() ? "" : ": " + by.reason);
  for (const Attachment& file : by.files)
    text += fmt::format("\nattached {} ({})", file.name, short_hash(file.evidence));
  return text;
}

std::string gate_text(const GateDecision& gate, const std::string& phase, std::string_view verb) {
  std::string text = fmt::format("the gate of {} {} (definition {}, digest {})", phase, verb,
                                 short_hash(gate.definition), short_hash(gate.digest));
  for (const JudgedCriterion& criterion : gate.criteria) text += "\n" + narrate(criterion);
  return gate.approved_by.empty() ? text : text + "\napproved by " + join(gate.approved_by, ", ");
}

class Narrator {
 public:
  explicit Narrator(const Event& event) : phase_(event.phase), step_(event.step) {}

  std::string operator()(const MigrationOpened& opened) const {
    return fmt::format("{} {} opened", opened.rehearsal ? "rehearsal of" : "migration", opened.name);
  }
  std::string operator()(const RosterRecorded& recorded) const {
    Names layers;
    for (const auto& [layer, people] : recorded.roster.layers)
      layers.push_back(fmt::format("{} ({})", layer, join(people, ", ")));
    return "owners on record: " + join(layers, ", ");
  }
  std::string operator()(const PhaseDefined& defined) const {
    return fmt::format("{} is defined as {}{}", phase_, short_hash(defined.digest),
                       lines_below(describe(defined.changes)));
  }
  std::string operator()(const HostsRecorded& recorded) const {
    Names hosts;
    for (const auto& [host, address] : recorded.addresses) hosts.push_back(host);
    return fmt::format("the addresses of {} are on record", on(hosts));
  }
  std::string operator()(const NamesMoved& moved) const {
    constexpr std::size_t kShown = 20;
    Names lines;
    const auto add = [&](const Texts& moves, const char* what) {
      for (const auto& [from, to] : moves) {
        lines.push_back(to.empty() ? fmt::format("{} {} is no longer the one on record", what, from)
                                   : fmt::format("what is on record of {} {} goes to {}", what, from, to));
      }
    };
    add(moved.phases, "phase");
    add(moved.steps, "step");
    for (const ItemMove& move : moved.items) add({{move.from + " of " + move.step, move.to}}, "item");
    add(moved.hosts, "host");
    add(moved.set_aside, "host");
    for (const Heir& heir : moved.rejections)
      lines.push_back(fmt::format("the rejection of {} holds {}", heir.from, heir.to));
    for (const auto& [host, other] : moved.doubted)
      lines.push_back(fmt::format("{} may be the machine {}", host, other));
    return "names have moved" + lines_below(abridged(std::move(lines), kShown));
  }
  std::string operator()(const RunStarted& run) const {
    return fmt::format("{} {}{}{}", name_of(run.mode), phase_, run.retry_failed ? " --retry-failed" : "",
                       run.by.person.empty() ? "" : ", by " + describe_signer(run.by));
  }
  std::string operator()(const RunEnded& run) const {
    return fmt::format("{} ended with exit {}{}", name_of(run.mode), run.exit, lines_below(run.reasons));
  }
  std::string operator()(const Refused& refused) const {
    return fmt::format("{} was refused{}", refused.action, lines_below(refused.reasons));
  }
  std::string operator()(const AttemptStarted& start) const {
    return fmt::format("{}{} starts on {}, attempt {}", start.undo ? "undo of " : "", step_,
                       on(start.hosts, start.item), start.number);
  }
  std::string operator()(const AttemptResumed& resumed) const {
    return fmt::format("attached again to {}, started by event {}", step_, resumed.attempt);
  }
  std::string operator()(const CommandStarted& command) const {
    return fmt::format("{}: {} '{}' is to run on {}, script {}", step_, name_of(command.effect), command.key,
                       command.claim.host, short_hash(command.script));
  }
  std::string operator()(const CommandEnded& command) const {
    if (command.host.empty()) return fmt::format("{}: waited for '{}'", step_, command.key);
    const bool exited = command.how == remote::Finished::How::exited;
    return fmt::format("{}: '{}' on {}: {} {}", step_, command.key, command.host, name_of(command.how),
                       exited ? std::to_string(command.exit_code) : command.reason);
  }
  std::string operator()(const ContactLost& lost) const {
    return fmt::format("{}: contact with {} was lost: {}", step_, lost.host, lost.reason);
  }
  std::string operator()(const HostsReleased& released) const {
    return fmt::format("{}: the attempt of event {} no longer waits for {}", step_, released.attempt,
                       on(released.hosts));
  }
  std::string operator()(const AttemptEnded& ended) const {
    Names parts;
    for (const HostsEnded& group : ended.outcomes) {
      parts.push_back(fmt::format("{} on {}{}", name_of(group.state), on(group.hosts),
                                  group.reason.empty() ? "" : ": " + group.reason));
    }
    std::string text = fmt::format("{}{} {}", ended.undo ? "undo of " : "", step_, join(parts, "; "));
    for (const steps::Finding& finding : ended.findings) {
      text += fmt::format("\n{}: {}{}", name_of(finding.severity), finding.host.empty() ? "" : finding.host + ": ",
                          finding.message);
    }
    return text;
  }
  std::string operator()(const Skipped& skipped) const {
    return fmt::format("{} skipped on {}: {}", step_, on(skipped.hosts, skipped.item), skipped.reason);
  }
  std::string operator()(const ExpectationMissed& missed) const {
    return fmt::format("{} failed on {}: {}", step_, on(missed.hosts, missed.item), missed.reason);
  }
  std::string operator()(const Remeasured& again) const {
    return fmt::format("{} to be measured again{}: {}", join(again.steps, ", "),
                       again.hosts.empty() ? "" : " on " + fold_nodes(again.hosts), again.reason);
  }
  std::string operator()(const GatePassed& gate) const { return gate_text(gate, phase_, "passed"); }
  std::string operator()(const GateHeld& gate) const { return gate_text(gate, phase_, "is held"); }
  std::string operator()(const GateChecked& gate) const {
    return gate_text(gate, phase_, "was checked, which counts for nothing");
  }
  std::string operator()(const CheckOutput& output) const {
    const std::string what =
        step_.empty() ? "how the check's commands ended" : step_ + ": a new script or output of the check";
    return fmt::format("{} is kept as {}", what, short_hash(output.evidence));
  }
  std::string operator()(const GateReopened& gate) const {
    return fmt::format("the gate of {} is open again: {}", phase_, gate.reason);
  }
  std::string operator()(const Attested& attested) const {
    return decided(attested.by,
                   fmt::format("attested {} for {} ({})", attested.id, attested.layer, trim(attested.statement)));
  }
  std::string operator()(const Approved& approved) const {
    return decided(approved.by,
                   fmt::format("approved {} at digest {}", step_.empty() ? phase_ : "irreversible step " + step_,
                               short_hash(approved.digest)));
  }
  std::string operator()(const Rejected& rejected) const { return decided(rejected.by, "rejected " + phase_); }
  std::string operator()(const Waived& waived) const {
    Names subjects;
    for (const WaivedValue& value : waived.values) {
      subjects.push_back(fmt::format("{} ({})", value.subject,
                                     value.value.empty() ? name_of(value.verdict) : excerpt_of(value.value, 80)));
    }
    return decided(waived.by, fmt::format("waived {} for {}", waived.id, trim(join(abridged(subjects, 20), ", "))));
  }
  std::string operator()(const Resolved& resolved) const {
    return decided(resolved.by, fmt::format("resolved {} on {} as {}", step_, on(resolved.hosts, resolved.item),
                                            name_of(resolved.outcome)));
  }
  std::string operator()(const Redone& redone) const {
    return decided(redone.by, fmt::format("asked to redo {} on {}", step_, on(redone.hosts, redone.item)));
  }
  std::string operator()(const Excluded& excluded) const {
    return decided(excluded.by, "excluded " + on(excluded.hosts));
  }
  std::string operator()(const Included& included) const {
    return decided(included.by, "included " + on(included.hosts));
  }
  std::string operator()(const Amended& amended) const {
    return decided(amended.by, "amended the migration") + lines_below(describe(amended.changes));
  }
  std::string operator()(const AbortRequested& abort) const {
    return decided(abort.by, "asked to abort" + (abort.one_phase ? " " + phase_ : ""));
  }
  std::string operator()(const RollbackStarted& rollback) const {
    return decided(rollback.by, "began to roll back " +
                                    (rollback.item.empty() ? "" : "item " + rollback.item + " in ") +
                                    join(rollback.phases, ", "));
  }
  std::string operator()(const RollbackEnded& rollback) const {
    if (!rollback.item.empty()) {
      return fmt::format("rolled back item {} in {}; it is left behind{}", rollback.item, join(rollback.phases, ", "),
                         lines_below(rollback.left));
    }
    return fmt::format("rolled back {}; their results and decisions are void{}", join(rollback.phases, ", "),
                       lines_below(rollback.left));
  }
  std::string operator()(const ItemsListed& listed) const {
    Names keys;
    for (const ListedItem& item : listed.items) keys.push_back(excerpt_of(item.key, 80));
    return fmt::format("{}.{} lists {}{}{}", step_, listed.metric, count_of(keys.size(), "item"),
                       keys.empty() ? "" : ": ", join(abridged(keys, 100), ", "));
  }
  std::string operator()(const ItemFailed& failed) const {
    return fmt::format("item {} of {} failed, and is to be undone: {}", failed.item, step_, failed.reason);
  }
  std::string operator()(const ItemLeft& left) const {
    return fmt::format("item {} of {} is undone, and `leave_behind` lets it be left behind", left.item, step_);
  }
  std::string operator()(const ItemRetried& retried) const {
    return fmt::format("item {} of {} starts afresh", retried.item, step_);
  }
  std::string operator()(const LeftBehind& left) const {
    return decided(left.by, fmt::format("left item {} of {} behind", left.item, step_));
  }
  std::string operator()(const Restarted& restarted) const {
    return decided(restarted.by, fmt::format("asked for item {} to start afresh in {}", restarted.item,
                                             step_.empty() ? phase_ : step_));
  }
  std::string operator()(const Repeated& repeated) const {
    return decided(repeated.by, "began the round " + repeated.label) + "\nthe round before it has the head " +
           repeated.previous_head;
  }
  std::string operator()(const Noted& noted) const { return fmt::format("{}: {}", noted.action, noted.text); }

 private:
  const std::string& phase_;
  const std::string& step_;
};

}  // namespace

std::string narrate(const Event& event) { return std::visit(Narrator(event), event.payload); }

std::string narrate(const JudgedCriterion& criterion) {
  std::string text =
      fmt::format("{} {}: {}; required: {}", name_of(criterion.verdict), criterion.id,
                  criterion.measured.empty() ? "no value" : criterion.measured, trim(criterion.required));
  Names odd;
  for (const JudgedValue& value : criterion.values) {
    if (value.verdict != Verdict::pass) odd.push_back(name_of(value.verdict) + " " + describe(value));
  }
  for (const auto& line : abridged(std::move(odd), 8)) text += "\n  " + line;
  return text;
}

Cell ending_of(const CommandEnded& command) {
  if (command.how != remote::Finished::How::exited)
    return {name_of(command.how) + (command.reason.empty() ? "" : ": " + command.reason), Style::bad};
  return {fmt::format("exit {}", command.exit_code), command.exit_code == 0 ? Style::good : Style::bad};
}

Names hosts_in(const Event& event) {
  return std::visit(
      [](const auto& record) {
        Names hosts;
        if constexpr (requires { hosts = record.hosts; }) hosts = record.hosts;
        if constexpr (requires { record.set_aside; }) {
          for (const Texts* moves : {&record.hosts, &record.set_aside, &record.doubted}) {
            for (const auto& [from, to] : *moves) append(hosts, {from, to});
          }
        }
        if constexpr (requires { record.host; }) hosts = {record.host};
        if constexpr (requires { record.claim; }) hosts = {record.claim.host};
        if constexpr (requires { record.outcomes; }) {
          for (const HostsEnded& group : record.outcomes) append(hosts, group.hosts);
        }
        return hosts;
      },
      event.payload);
}

Style style_of(HostState state) {
  if (state == HostState::ok) return Style::good;
  if (is_bad(state)) return Style::bad;
  return state == HostState::running || state == HostState::excluded ? Style::warning : Style::faint;
}

Style style_of(Verdict verdict) {
  if (verdict == Verdict::pass) return Style::good;
  if (verdict == Verdict::not_applicable) return Style::faint;
  return is_met(verdict) ? Style::warning : Style::bad;
}

}  // namespace migrate::report
