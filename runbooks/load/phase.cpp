#include "runbooks/load/phase.hpp"

#include <fmt/core.h>

#include <algorithm>

#include <span>
#include "base/lists.hpp"
#include "base/text.hpp"
#include "runbooks/load/criteria.hpp"
#include "runbooks/load/items.hpp"
#include "runbooks/load/step.hpp"
#include "runbooks/load/waves.hpp"
#include "runbooks/model/nobody.hpp"
#include "runbooks/model/wave_names.hpp"

namespace migrate::load {
namespace {

std::string as_set(std::vector<std::string> names) {
  std::sort(names.begin(), names.end());
  return join(names, ", ");
}

// The first of its waves.
const Phase* find_phase(std::span<const Phase> phases, const std::string& word) {
  const auto found = std::ranges::find_if(
      phases, [&](const Phase& phase) { return without_wave(phase.id) == word || without_wave(phase.name) == word; });
  return found == phases.end() || word.empty() ? nullptr : &*found;
}

std::string nearest_phase(std::span<const Phase> phases, const std::string& word) {
  Names words;
  for (const Phase& phase : phases) append(words, {without_wave(phase.id), without_wave(phase.name)});
  return did_you_mean(word, words);
}

// The wave of that name, else the whole of the phase that `one` is a wave of.
Names matching_waves(std::span<const Phase> phases, const Phase& one, const std::string& wave) {
  Names ids;
  for (const Phase& phase : phases) {
    if (without_wave(phase.id) != without_wave(one.id)) continue;
    if (phase.wave == wave) return {phase.id};
    ids.push_back(phase.id);
  }
  return ids;
}

bool is_same_place(const Place& one, const Place& other) {
  return one.file == other.file && one.line == other.line && one.column == other.column;
}

// Those written above the record, without its own earlier waves.
std::span<const Phase> phases_above(const Record& record, const Draft& draft) {
  std::span<const Phase> phases(draft.runbook.phases);
  Names waves{record.wave};
  while (!phases.empty() && !record.wave.empty() && is_same_place(phases.back().place, record.place) &&
         without_wave(phases.back().id) == record.text("id") && !has(waves, phases.back().wave)) {
    waves.push_back(phases.back().wave);
    phases = phases.first(phases.size() - 1);
  }
  return phases;
}

Names read_after(const Record& record, const Draft& draft) {
  const std::span<const Phase> earlier = phases_above(record, draft);
  if (record.data("after").is_null())
    return earlier.empty() ? Names{} : matching_waves(earlier, earlier.back(), record.wave);
  Names after;
  for (const std::string& word : record.texts("after")) {
    if (const Phase* phase = find_phase(earlier, word)) {
      for (const auto& id : matching_waves(earlier, *phase, record.wave)) {
        if (!has(after, id)) after.push_back(id);
      }
    } else if (draft.all_steps_read) {
      record.error("after", fmt::format("'{}' is not an earlier phase", word),
                   "A phase can follow only those written above it." + nearest_phase(earlier, word));
    }
  }
  return after;
}

// It may name a later phase, so it is read once all are there.
void read_after_wave(const Record& record, std::size_t index, Draft& draft) {
  const std::string& word = record.text("after_wave");
  if (word.empty()) return;
  std::vector<Phase>& phases = draft.runbook.phases;
  const Phase* named = find_phase(phases, word);
  if (named == nullptr) {
    if (draft.all_steps_read)
      record.error("after_wave", fmt::format("there is no phase '{}'", word), nearest_phase(phases, word));
    return;
  }
  Phase& phase = phases[index];
  if (phase.wave.empty()) return;
  phase.definition["after_wave"] = without_wave(named->id);
  if (index == 0 || without_wave(phases[index - 1].id) != without_wave(phase.id)) return;
  const std::string& before = phases[index - 1].wave;
  phase.waits_for = {in_wave(without_wave(named->id), before)};
  if (std::ranges::find(phases, phase.waits_for.front(), &Phase::id) != phases.end()) return;
  record.error("after_wave", fmt::format("phase '{}' has no wave '{}'", word, before), "Give both the same 'waves'.");
  phase.waits_for.clear();
}

void read_locks(const Record& record, Phase& phase) {
  static const Pattern plain(R"(\A[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}\z)");
  for (const std::string& lock : record.texts("locks")) {
    if (!plain.found_in(lock)) {
      record.error("locks", fmt::format("'{}' cannot name a lock", lock), "Use letters, digits, '.', '_' and '-'.");
    }
    if (!has(phase.locks, lock)) phase.locks.push_back(lock);
  }
  if (!phase.locks.empty()) phase.definition["locks"] = as_set(phase.locks);
}

void read_steps(const Record& record, const Surroundings& around, Phase& phase, std::vector<StepNotes>& notes) {
  for (const Record& step : record.records("steps")) {
    if (!step.has("steps")) {
      phase.steps.push_back(read_step(step, nullptr, around, notes.emplace_back()));
      continue;
    }
    read_step_id(step);
    check_group(step);
    for (const Record& inner : step.records("steps")) {
      if (!inner.has("steps")) phase.steps.push_back(read_step(inner, &step, around, notes.emplace_back()));
    }
  }
}

void read_window(const Record& record, Phase& phase) {
  const Window window{record.parsed("start", parse_time), record.parsed("end", parse_time)};
  if (!window.start && !window.end) return;
  if (window.start && window.end && *window.end <= *window.start) {
    record.error("end", "the window must end after it starts", "A date alone means 00:00 UTC on that day.");
  }
  phase.window = window;
  if (window.start) phase.definition["window.start"] = format_time(*window.start);
  if (window.end) phase.definition["window.end"] = format_time(*window.end);
}

// Who must approve is settled before anything runs, so only a variable can decide it.
std::optional<bool> holds(const Record* written) {
  if (written == nullptr) return std::nullopt;
  const Comparison condition = read_condition(*written);
  const auto* operand = std::get_if<Template>(&condition.value);
  if (operand != nullptr && references_in(*operand).empty() && !condition.at_least && !condition.at_most)
    return !is_false_already(condition);
  if (!written->is_broken("value"))
    written->error("value", "an approval's condition has 'equals' or 'matches', of vars.X or wave.X");
  return std::nullopt;
}

bool is_needed(const Record& approval) {
  return holds(approval.record("when")).value_or(true) && !holds(approval.record("unless")).value_or(false);
}

void read_gate(const Record& record, const Surroundings& around, Phase& phase) {
  Gate& gate = phase.gate.emplace();
  gate.criteria = read_criteria(record.records("criteria"), around, "");
  for (const Criterion& criterion : gate.criteria) {
    phase.definition["criterion " + criterion.id] = criterion.definition;
    const auto same_id = [&](const Step& step) {
      return std::holds_alternative<ManualAction>(step.action) && step.id == criterion.id;
    };
    if (std::any_of(phase.steps.begin(), phase.steps.end(), same_id)) {
      record.diagnostics().error(criterion.place,
                                 fmt::format("'{}' is also the id of a manual step in this phase", criterion.id),
                                 "'migrate attest' could not tell them apart. Rename one.");
    }
  }
  for (const Record& rule : record.records("approval")) {
    if (!is_needed(rule)) continue;
    gate.approvals.push_back({read_by(rule, around), rule.count("count").value_or(1), rule.flag("independent")});
  }
  if (!gate.approvals.empty()) phase.definition["approval"] = stable_text(*record.find("approval"));
}

void read_phase(const Record& record, Surroundings around, Draft& draft) {
  Phase phase{.id = in_wave(read_id(record), record.wave),
              .name = in_wave(record.text("name"), record.wave),
              .wave = record.wave,
              .title = record.text("title"),
              .automatic = record.flag("auto"),
              .rehearsed = record.flag("rehearse", true),
              .place = record.place};
  for (const char* key : {"id", "name"}) {
    if (const Phase* other = find_phase(phases_above(record, draft), record.text(key))) {
      record.error(key, fmt::format("duplicate phase {} '{}'", key, record.text(key)),
                   fmt::format("It already selects the phase at {}:{}.", other->place.file->path, other->place.line));
    }
  }
  if (!is_nobody(record.text("owner"))) {
    phase.owner = record.text("owner");
    around.layers.require(phase.owner, record.place_of("owner"), record.diagnostics());
  }
  around.owner = phase.owner;
  phase.required = record.texts("requires");
  for (const std::string& layer : phase.required) {
    around.layers.require(layer, record.place_of("requires"), record.diagnostics());
  }
  phase.after = read_after(record, draft);
  phase.definition = {{"owner", phase.owner}, {"after", as_set(phase.after)}};
  if (!phase.required.empty()) phase.definition["requires"] = as_set(phase.required);
  if (const Record* window = record.record("window")) read_window(*window, phase);
  if (phase.automatic) phase.definition["auto"] = "true";
  if (!phase.rehearsed) phase.definition["rehearse"] = "false";
  read_locks(record, phase);
  read_steps(record, around, phase, draft.notes.emplace_back());
  if (const Record* gate = record.record("gate")) read_gate(*gate, around, phase);
  draft.runbook.phases.push_back(std::move(phase));
}

// A group and then its steps.
std::vector<const Record*> steps_and_groups_in(const Record& phase) {
  std::vector<const Record*> all;
  for (const Record& step : phase.records("steps")) {
    all.push_back(&step);
    for (const Record& inner : step.records("steps")) all.push_back(&inner);
  }
  return all;
}

Declared declare_steps(const Record& top) {
  Declared steps{.what = "step", .complete = !top.is_broken("phases")};
  std::map<std::string, std::pair<const Record*, const Record*>> firsts;  // the phase and the step
  for (const Record& phase : top.records("phases")) {
    steps.complete = steps.complete && !phase.is_broken("steps");
    for (const Record* step : steps_and_groups_in(phase)) {
      const std::string& id = step->text("id");
      const auto [first, fresh] = firsts.try_emplace(id, &phase, step);
      const auto [first_phase, first_step] = first->second;
      const bool is_another_wave = first_phase->wave != phase.wave && first_phase->text("id") == phase.text("id");
      steps.complete = steps.complete && !id.empty() && !(step->has("steps") && step->is_broken("steps"));
      if (id.empty() || is_another_wave) continue;
      if (fresh) {
        steps.names.push_back(id);
      } else {
        step->error("id", fmt::format("duplicate step id '{}'", id),
                    fmt::format("Step ids are unique in the whole runbook. The other is at {}:{}.",
                                first_step->place.file->path, first_step->place.line));
      }
    }
  }
  return steps;
}

Downtime read_downtime(const Record& record, const Declared& steps) {
  Downtime downtime{record.text("from"), record.text("to"), record.parsed("budget", parse_duration)};
  downtime.freezes = record.flag("freeze");
  for (const char* key : {"from", "to"}) {
    if (!record.data(key).is_null()) steps.require(record.text(key), record.place_of(key), record.diagnostics());
  }
  const auto position = [&](const std::string& id) { return std::find(steps.names.begin(), steps.names.end(), id); };
  if (steps.has(downtime.from) && position(downtime.to) < position(downtime.from)) {
    record.error("to", fmt::format("step '{}' comes before '{}'", downtime.to, downtime.from));
  }
  return downtime;
}

}  // namespace

void read_phases(const Record& top, const Declared& layers, const std::string& main_file, Draft& draft) {
  const Declared steps = declare_steps(top);
  draft.all_steps_read = steps.complete;
  for (const Record& phase : top.records("phases")) read_phase(phase, {layers, steps, main_file}, draft);
  if (top.has("phases") && !top.is_broken("phases") && draft.runbook.phases.empty()) {
    top.error("phases", "a runbook needs at least one phase");
  }
  if (const Record* downtime = top.record("downtime")) draft.runbook.downtimes = {read_downtime(*downtime, steps)};
  for (std::size_t index = 0; index < draft.runbook.phases.size(); ++index) {
    read_after_wave(top.records("phases")[index], index, draft);
  }
  settle_waves(draft, top.diagnostics());
  inherit_lists(draft, top.diagnostics());
}

}  // namespace migrate::load
