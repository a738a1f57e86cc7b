#include "runbooks/load/phase.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "runbooks/load/criteria.hpp"
#include "runbooks/load/step.hpp"
#include "runbooks/model/nobody.hpp"

namespace migrate::load {
namespace {

std::string as_set(std::vector<std::string> names) {
  std::sort(names.begin(), names.end());
  return join(names, ", ");
}

const Phase* find_phase(const std::vector<Phase>& phases, const std::string& word) {
  const auto found = std::find_if(phases.begin(), phases.end(),
                                  [&](const Phase& phase) { return phase.id == word || phase.name == word; });
  return found == phases.end() || word.empty() ? nullptr : &*found;
}

std::vector<std::string> read_after(const Record& record, const Draft& draft) {
  const std::vector<Phase>& earlier = draft.runbook.phases;
  std::vector<std::string> after;
  if (record.data("after").is_null() && !earlier.empty()) after.push_back(earlier.back().id);
  for (const std::string& word : record.texts("after")) {
    if (const Phase* phase = find_phase(earlier, word)) {
      if (!has(after, phase->id)) after.push_back(phase->id);
    } else if (draft.all_steps_read) {
      std::vector<std::string> words;
      for (const Phase& other : earlier) append(words, {other.id, other.name});
      record.error("after", fmt::format("'{}' is not an earlier phase", word),
                   "A phase can follow only those written above it." + did_you_mean(word, words));
    }
  }
  return after;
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
    gate.approvals.push_back({read_by(rule, around), rule.count("count").value_or(1), rule.flag("independent")});
  }
  if (!gate.approvals.empty()) phase.definition["approval"] = stable_text(*record.find("approval"));
}

void read_phase(const Record& record, Surroundings around, Draft& draft) {
  Phase phase{.id = read_id(record), .name = record.text("name"), .title = record.text("title"), .place = record.place};
  for (const char* key : {"id", "name"}) {
    if (const Phase* other = find_phase(draft.runbook.phases, record.text(key))) {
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
  std::vector<StepNotes>& notes = draft.notes.emplace_back();
  for (const Record& step : record.records("steps")) {
    phase.steps.push_back(read_step(step, around, notes.emplace_back()));
  }
  if (const Record* gate = record.record("gate")) read_gate(*gate, around, phase);
  draft.runbook.phases.push_back(std::move(phase));
}

Declared declare_steps(const Record& top) {
  Declared steps{.what = "step", .complete = !top.is_broken("phases")};
  std::map<std::string, Place> places;
  for (const Record& phase : top.records("phases")) {
    steps.complete = steps.complete && !phase.is_broken("steps");
    for (const Record& step : phase.records("steps")) {
      const std::string& id = step.text("id");
      const auto [first, fresh] = places.emplace(id, step.place);
      if (id.empty()) {
        steps.complete = false;
      } else if (fresh) {
        steps.names.push_back(id);
      } else {
        step.error("id", fmt::format("duplicate step id '{}'", id),
                   fmt::format("Step ids are unique in the whole runbook. The other is at {}:{}.",
                               first->second.file->path, first->second.line));
      }
    }
  }
  return steps;
}

Downtime read_downtime(const Record& record, const Declared& steps) {
  Downtime downtime{record.text("from"), record.text("to"), record.parsed("budget", parse_duration)};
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
  if (const Record* downtime = top.record("downtime")) draft.runbook.downtime = read_downtime(*downtime, steps);
}

}  // namespace migrate::load
