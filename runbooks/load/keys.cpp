#include "runbooks/load/keys.hpp"

#include "base/lists.hpp"

namespace migrate::load {
namespace {

using enum Shape;

constexpr unsigned kNote = kWords | kMayBeEmpty;
constexpr Key kTitle{"title", scalar, "Words for people.", kNote};
constexpr Key kDue{"due", scalar, "The date by which the person's word is needed.", kNote};
constexpr Key kLeadTime{"lead_time", scalar, "How long before the phase's window it is needed.", kNote};

std::vector<Key> with_comparison(std::vector<Key> keys) {
  append(keys, {
                   {"equals", scalar, "The value itself.", kVital},
                   {"at_least", scalar, "A lower bound, such as 300 or 300 GB/s.", kVital},
                   {"at_most", scalar, "An upper bound.", kVital},
                   {"matches", scalar, "A regular expression (RE2) that is found in the value.", kVital},
                   {"same", flag, "The value is the same for all subjects, of which there are two or more.", kVital},
                   {"baseline", scalar, "STEP.METRIC of an earlier step to compare with.", kVital},
                   {"within", scalar, "How much worse than the baseline it may be: 5 %, or an amount.", kVital},
                   {"warn_within", scalar, "Beyond this much worse than the baseline, warn."},
                   {"speedup", scalar, "How many times better than the baseline it is expected to be."},
                   {"better", scalar, "The good direction, where the metric does not say.", 0, nullptr, "higher lower"},
                   {"max_age", scalar, "How old the measurement may be.", kVital},
                   {"min_age", scalar, "How old the measurement must be.", kVital},
               });
  return keys;
}

const Section& condition_section() {
  static const Section table{"condition",
                             with_comparison({{"value", operand, "STEP.METRIC, vars.X, host.X or item.", kRequired}})};
  return table;
}

const Section& criterion_section() {
  static const Section table{"criterion",
                             with_comparison({
                                 {"id", scalar, "Unique in its gate. Optional under expect.", kWords},
                                 kTitle,
                                 {"hint", scalar, "What to look at when it does not hold.", kNote},
                                 {"see_also", scalars, "STEP.METRIC values to show when it does not hold.", kNote},
                                 {"severity", scalar, "With warn, a miss does not block.", 0, nullptr, "error warn"},
                                 {"waivable", flag, "With false, it cannot be waived.", kVital},
                                 {"when", section, "It applies only where this holds.", kVital, &condition_section()},
                                 {"attest", scalar, "A statement that a person must attest to.", kVital},
                                 {"about", scalar, "A file that it is about. An edit to that voids the word.", kVital},
                                 {"by", scalar, "The layer that attests. The phase's owner unless written."},
                                 kDue,
                                 kLeadTime,
                                 {"value", scalar, "The STEP.METRIC to compare.", kVital},
                             })};
  return table;
}

const Section& step_section() {
  static const Section retry{
      "retry",
      {{"attempts", scalar, "How many attempts in all.", kRequired}, {"delay", scalar, "The pause between attempts."}},
      "attempts"};
  static const Section undo{"undo",
                            {{"run", shell, "Shell text.", kRequired},
                             {"env", templates, "More variables; may name the step's own metrics.", kMayBeEmpty}},
                            "run"};
  static const Section table{
      "step",
      {
          {"id", scalar, "Unique in the runbook.", kRequired | kWords},
          kTitle,
          {"run", shell, "Literal sh text, run with -e. Values come in through env."},
          {"script", scalar, "A local file that is sent and run."},
          {"uses", scalar, "A built-in step kind, or scheduler.ROLE."},
          {"manual", scalar, "Work for a person, finished by migrate attest."},
          {"with", templates, "The kind's parameters.", kMayBeEmpty},
          {"cluster", templates, "More parameters, which name a scheduler and reach it. A kind takes those it has.",
           kMayBeEmpty},
          {"by", scalar, "The layer that does a manual step. The phase's owner unless written."},
          kDue,
          kLeadTime,
          {"steps", sections, "Makes it a group: each item goes through these at its own pace.", kVital, &table},
          {"hosts", scalars, "A selector, such as gpu:!gpu007. local is the controller.", kOfItem},
          {"min_hosts", scalar, "The fewest hosts, or the percentage, that exclusions may leave."},
          {"effect", scalar, "What running it does to a host.", 0, nullptr, "read idempotent change"},
          {"shell", scalar, "bash adds pipefail.", 0, nullptr, "sh bash"},
          {"env", templates, "Environment variables.", kMayBeEmpty},
          {"parse", scalar, "The format from which metrics are read: json, kv or a built-in one."},
          {"capture", patterns, "Metrics by name, each from a regular expression."},
          {"expect", sections, "Criteria judged at once; a miss fails the step.", kVital, &criterion_section()},
          {"for_each", items, "A list, an earlier step's list, or {hosts: SELECTOR}. It runs once for each item."},
          {"allow_empty", flag, "A list that is found may be empty."},
          {"parallel", scalar, "How many items at a time. 1 unless written."},
          {"on_failure", scalar, "With undo, a group undoes a failed item's changes.", 0, nullptr,
           "keep undo undo_earlier"},
          {"leave_behind", scalar, "How many failed items, or what percentage, do not block once undone."},
          {"item_defaults", templates, "Values for the keys that an item leaves out.", kMayBeEmpty},
          {"item_entries", data, "Settings for found items, each with a rule that picks them.", kMayBeEmpty},
          {"timeout", scalar, "1h unless written."},
          {"retry", section, "Further attempts after a failure.", 0, &retry},
          {"once", flag, "Run on one host of the selection."},
          {"batch", scalars, "Rolling batch sizes, such as [1, 10%]. The last repeats."},
          {"max_failures", scalar, "Failures allowed before no further host starts."},
          {"when", section, "The step is skipped where this is false.", kVital, &condition_section()},
          {"undo", section, "What rollback runs.", 0, &undo},
          {"irreversible", flag, "A point of no return, which waits for the phase owner's approval.", kVital},
          {"sudo", flag, "Run through sudo -n."},
          {"reboot", flag, "Success is the host coming back with a new boot id."},
          {"rehearse", flag, "A change that a rehearsal runs too."},
          {"rehearsal_only", flag, "Only a rehearsal runs it."},
          {"max_output", scalar, "How much output is kept, such as 32 MiB."},
          {"estimate", scalar, "The planned duration.", kNote},
      }};
  return table;
}

const Section& phase_section() {
  static const Section approval{
      "approval",
      {{"by", scalar, "The layer whose people approve.", kRequired},
       {"count", scalar, "How many distinct people. 1 unless written.", kVital},
       {"independent", flag, "Leave out whoever ran the steps.", kVital},
       {"when", section, "It is needed only if this holds of a variable.", kVital, &condition_section()},
       {"unless", section, "It is not needed if this does.", kVital, &condition_section()}},
      "by"};
  static const Section gate{"gate",
                            {{"criteria", sections, "What must hold.", kMayBeEmpty, &criterion_section()},
                             {"approval", sections, "Who must approve.", kVital, &approval}}};
  static const Section window{"window",
                              {{"start", scalar, "No change starts before this time.", kMayBeEmpty},
                               {"end", scalar, "No change starts after this time.", kMayBeEmpty}}};
  static const Section table{
      "phase",
      {
          {"id", scalar, "Selects the phase, as in migrate run phase2.", kRequired | kWords},
          {"name", scalar, "Another word that selects it.", kNote},
          kTitle,
          {"owner", scalar, "The layer that answers for it. Without one it is blocked.", kMayBeEmpty},
          {"requires", scalars, "Other layers that must have an owner before it starts.", kMayBeEmpty},
          {"after", scalars, "The earlier phases that it follows. The one before unless written."},
          {"locks", scalars, "Phases that name the same lock never run at once.", kMayBeEmpty},
          {"auto", flag, "Running a later phase runs this one first, if it has not passed or is too old."},
          {"waves", data, "Maps with a name. The phase exists once for each.", kMayBeEmpty | kWords},
          {"wave_defaults", templates, "Values for the keys that a wave leaves out.", kMayBeEmpty | kWords},
          {"wave_needs", scalar, "Only the waves that give this key have the phase.", kWords},
          {"rehearse", flag, "With false, a rehearsal leaves all its steps out."},
          {"after_wave", scalar, "Each wave waits until the one before it has passed this phase."},
          {"window", section, "When its changes may start.", kMayBeEmpty, &window},
          {"steps", sections, "In order; each ends on all its hosts before the next.", kMayBeEmpty, &step_section()},
          {"gate", section, "What passes the phase. Without one it is blocked.", kMayBeEmpty, &gate},
      }};
  return table;
}

}  // namespace

const Section& runbook_section() {
  static const Section ssh{
      "ssh",
      {{"config", scalar, "An OpenSSH configuration file. The user's own unless written.", kMayBeEmpty},
       {"client", scalar, "Which client makes the links.", 0, nullptr, "auto automatic libssh openssh"},
       {"max_handshakes", scalar, "How many connections are opened at a time."},
       {"connect_timeout", scalar, "How long one connection attempt may take."},
       {"keepalive_timeout", scalar, "The silence after which a link counts as cut."},
       {"reconnect_timeout", scalar, "How long a cut link is retried."}}};
  static const Section secret{"secret",
                              {{"env", scalar, "The controller's environment variable that holds it."},
                               {"file", scalar, "The file that holds it."}}};
  static const Section person{"person",
                              {{"login", scalar, "The operating-system login. The name unless written.", kMayBeEmpty},
                               {"key", scalar, "An SSH public key with which the person must sign.", kMayBeEmpty}}};
  static const Section layer{"layer",
                             {{"people", scalars, "Who owns it. TBD and the like are nobody.", kMayBeEmpty},
                              kTitle,
                              {"scope", scalar, "What the layer covers.", kNote},
                              {"provider", scalar, "Who supplies it.", kNote},
                              {"escalation", scalar, "Whom to call when it fails.", kNote},
                              {"returns", scalar, "The record that its owner hands back.", kNote},
                              {"receiver", scalar, "Who takes that record.", kNote},
                              {"cloud_owner", scalar, "Who owned it in the cloud.", kNote}},
                             "people"};
  static const Section downtime{
      "downtime",
      {{"from", scalar, "The step at which production stops.", kRequired},
       {"to", scalar, "The step after which it runs again.", kRequired},
       {"budget", scalar, "The downtime that was agreed.", kMayBeEmpty},
       {"freeze", flag, "Once production has stopped, edits leave the passed phases alone."}}};
  static const Section check_vars{
      "check",
      {{"unknown", scalar, "What a key is that only the last file of vars has, and nothing uses.", 0, nullptr,
        "warning error"},
       {"entries", templates, "Lists, each with the map that declares the keys of its entries.", kMayBeEmpty}}};
  static const Section table{
      "runbook",
      {
          {"version", scalar, "The version of this format.", kRequired, nullptr, "1"},
          {"name", scalar, "The migration's name: letters, digits, '.', '_' and '-'.", kRequired},
          kTitle,
          {"inventory", scalar, "An Ansible inventory, a slurm.conf or a CSV asset list."},
          {"ssh", section, "How hosts are reached.", kMayBeEmpty, &ssh},
          {"vars", variables, "A map, a path, or a list of both that is merged in order.", kMayBeEmpty},
          {"check_vars", section, "How the last file of vars is checked.", 0, &check_vars},
          {"secrets", named, "Values that are masked before anything is stored.", kMayBeEmpty, &secret},
          {"people", named, "Everyone who may own a layer.", kMayBeEmpty | kOrPath, &person},
          {"owners", named, "The layers of responsibility.", kMayBeEmpty | kOrPath, &layer},
          {"phases", sections, "The phases, in order.", kRequired | kOrPath | kInWaves, &phase_section()},
          {"concurrent", flag, "Phases that do not follow one another may run at once."},
          {"signatures", scalar, "With required, every decision is signed.", kVital, nullptr, "optional required"},
          {"notify", shell, "Shell text that the controller runs to tell people."},
          {"downtime", section, "The steps between which production is down.", 0, &downtime},
      }};
  return table;
}

}  // namespace migrate::load
