#include "tests/simulation/team/script.hpp"

#include <stdexcept>

#include "base/text.hpp"
#include "runbooks/model/wave_names.hpp"

namespace migrate::simulation::team {
namespace {

const std::vector<std::pair<std::string, Names>> kWaves{{"pilot", {"h1"}}, {"rest", {"h2", "h3", "h4"}}};

// A phase as it is written, before its waves are told apart.
struct Written {
  std::string id;
  Names after;
  bool waved = false;
  bool automatic = false;
  bool approval = false;
  std::string after_wave;
  Names locks;
  std::vector<Part> parts;
};

class Author {
 public:
  explicit Author(Dice& dice) : dice_(dice) {}

  std::vector<Written> write() {
    const bool has_waves = dice_.chance(50);
    for (int left = dice_.between(2, 3); left > 0; --left) add_phase(has_waves && dice_.chance(70));
    for (std::size_t index = 0; index < phases_.size(); ++index) {
      if (!phases_[index].waved || !dice_.chance(35)) continue;
      const bool next_will_do = index + 1 < phases_.size() && phases_[index + 1].waved &&
                                phases_[index + 1].after == Names{phases_[index].id} && dice_.chance(60);
      phases_[index].after_wave = phases_[index + (next_will_do ? 1 : 0)].id;
    }
    return phases_;
  }

 private:
  std::string new_id(const char* prefix) { return fmt::format("{}{}", prefix, ++ids_); }

  void add_phase(bool waved) {
    Written phase{.id = new_id("p"), .waved = waved, .automatic = dice_.chance(25), .approval = dice_.chance(25)};
    for (const Written& earlier : phases_) {
      if (dice_.chance(45)) phase.after.push_back(earlier.id);
    }
    for (const char* lock : {"fabric", "storage"}) {
      if (dice_.chance(35)) phase.locks.emplace_back(lock);
    }
    std::vector<Part> givers;
    for (const Written& earlier : phases_) {
      if (has(phase.after, earlier.id) && earlier.waved == waved) append(givers, earlier.parts);
    }
    phase.parts.push_back({.steps = {{new_id("find"), Effect::read}}});
    for (int left = dice_.between(1, 2); left > 0; --left) {
      phase.parts.push_back(new_part(phase.parts.front().name(), givers));
      givers.push_back(phase.parts.back());
    }
    phases_.push_back(std::move(phase));
  }

  Part new_part(const std::string& finder, std::vector<Part> givers) {
    using Items = Part::Items;
    Part part{.items = dice_.pick<Items>(
                  {Items::none, Items::written, Items::written, Items::found, Items::found, Items::hosts})};
    part.finder = finder;
    std::erase_if(givers, [](const Part& giver) { return giver.id.empty(); });
    if (!givers.empty() && dice_.chance(50)) {
      const Part giver = dice_.pick(givers);
      part = {.items = giver.items, .finder = giver.finder, .done_by = giver.done_by};
      part.done_by.push_back(giver.id);
    }
    const bool is_group = part.items != Items::none && dice_.chance(75);
    if (part.items != Items::none) part.parallel = dice_.between(1, 3);
    for (int left = is_group ? dice_.between(1, 3) : 1; left > 0; --left)
      part.steps.push_back(new_step(part, is_group));
    if (!is_group) return part;
    part.id = new_id("group");
    if (dice_.chance(20)) part.batch = dice_.between(1, 2);
    if (dice_.chance(20)) part.max_failures = dice_.below(2);
    part.undoes_failures = dice_.chance(60);
    if (part.undoes_failures && dice_.chance(50)) part.leave_behind = dice_.between(1, 2);
    return part;
  }

  Step new_step(const Part& part, bool in_group) {
    Step step{new_id("s"),
              dice_.pick<Effect>({Effect::change, Effect::change, Effect::change, Effect::idempotent, Effect::read})};
    if (dice_.chance(25)) step.where = Step::Where::nodes;
    if (in_group && part.items == Part::Items::hosts && dice_.chance(60)) step.where = Step::Where::item;
    step.has_undo = step.effect != Effect::read && dice_.chance(80);
    step.retries = dice_.chance(10);
    if (!part.steps.empty() && part.steps.back().where != Step::Where::nodes && dice_.chance(50))
      step.takes = part.steps.back().id;
    return step;
  }

  Dice& dice_;
  std::vector<Written> phases_;
  int ids_ = 0;
};

std::string nodes_in(const Written& phase) { return phase.waved ? "'${{ wave.nodes }}'" : "gpu"; }

std::string keys_of(const Written& phase, const Part& part, const Step& step) {
  const std::string hosts = step.where == Step::Where::login  ? kLogin
                            : step.where == Step::Where::item ? "'${{ item }}'"
                                                              : nodes_in(phase);
  std::string env = fmt::format("STEP: '{}{}'", step.id, phase.waved ? "/${{ wave.name }}" : "");
  if (part.items != Part::Items::none) env += ", ITEM: '${{ item }}'";
  if (!step.takes.empty()) env += ", TAKEN: '${{ steps." + step.takes + ".stdout }}'";
  return fmt::format("id: {}, hosts: {}, effect: {}, env: {{{}}}, run: do{}{}{}", step.id, hosts, name_of(step.effect),
                     env, step.has_undo ? ", undo: undo" : "", step.retries ? ", retry: {attempts: 2, delay: 5s}" : "",
                     step.id.starts_with("find") ? ", parse: lines" : "");
}

std::string yaml_of(const Written& phase, const Part& part) {
  std::string keys;
  if (part.items != Part::Items::none) {
    const std::string list = !part.done_by.empty()              ? "'${{ steps." + part.done_by.back() + ".done }}'"
                             : part.items == Part::Items::found ? "'${{ steps." + part.finder + ".lines }}'"
                             : part.items == Part::Items::hosts ? "{hosts: " + nodes_in(phase) + "}"
                                                                : "[a, b, c, d]";
    keys = fmt::format(", for_each: {}, parallel: {}, allow_empty: true", list, part.parallel);
  }
  if (part.id.empty()) return fmt::format("  - {{{}{}}}\n", keys_of(phase, part, part.steps.front()), keys);
  if (part.batch > 0) keys += fmt::format(", batch: {}", part.batch);
  if (part.max_failures >= 0) keys += fmt::format(", max_failures: {}", part.max_failures);
  if (part.undoes_failures) keys += ", on_failure: undo";
  if (part.leave_behind > 0) keys += fmt::format(", leave_behind: {}", part.leave_behind);
  Names steps;
  for (const Step& step : part.steps) steps.push_back("\n      {" + keys_of(phase, part, step) + "}");
  return fmt::format("  - {{id: {}{}, steps: [{}]}}\n", part.id, keys, join(steps, ","));
}

std::string yaml_of(const Written& phase) {
  std::string yaml = fmt::format("- id: {}\n  owner: platform\n  after: [{}]\n  locks: [{}]\n  auto: {}\n", phase.id,
                                 join(phase.after, ", "), join(phase.locks, ", "), phase.automatic);
  if (phase.waved) yaml += "  waves: [{name: pilot, nodes: h1}, {name: rest, nodes: 'h[2-4]'}]\n";
  if (!phase.after_wave.empty()) yaml += "  after_wave: " + phase.after_wave + "\n";
  yaml += "  steps:\n";
  for (const Part& part : phase.parts) yaml += yaml_of(phase, part);
  return yaml + fmt::format("  gate: {{criteria: [{{id: ran, value: {}.exit_code, equals: 0{}}}]{}}}\n",
                            phase.parts.front().name(), phase.automatic ? ", max_age: 2h" : "",
                            phase.approval ? ", approval: platform" : "");
}

Phase wave_of(const Script& script, const Written& written, const std::string& wave, Names nodes) {
  Phase phase{.id = in_wave(written.id, wave),
              .wave = wave,
              .locks = written.locks,
              .nodes = std::move(nodes),
              .parts = written.parts,
              .automatic = written.automatic};
  for (const Phase& earlier : script.phases) {
    if (!has(written.after, without_wave(earlier.id)) ||
        (!wave.empty() && !earlier.wave.empty() && earlier.wave != wave))
      continue;
    phase.after.push_back(earlier.id);
    phase.ancestors.push_back(earlier.id);
    append(phase.ancestors, earlier.ancestors);
  }
  if (wave == kWaves[1].first && !written.after_wave.empty())
    phase.waits_for = in_wave(written.after_wave, kWaves[0].first);
  for (Part& part : phase.parts) {
    for (std::string* id : {&part.id, &part.finder}) *id = in_wave(*id, wave);
    for (std::string& id : part.done_by) id = in_wave(id, wave);
    for (Step& step : part.steps) {
      for (std::string* id : {&step.id, &step.takes}) *id = in_wave(*id, wave);
    }
  }
  return phase;
}

}  // namespace

const Phase& Script::phase(const std::string& id) const { return *std::ranges::find(phases, id, &Phase::id); }

Place Script::place_of(const std::string& step_or_group) const {
  for (const Phase& phase : phases) {
    for (const Part& part : phase.parts) {
      for (const Step& step : part.steps) {
        if (step.id == step_or_group || part.id == step_or_group) return {&phase, &part, &step};
      }
    }
  }
  throw std::logic_error("the script has no step " + step_or_group);
}

Names Script::from(const std::string& phase) const {
  Names ids;
  for (const Phase& other : phases) {
    if (other.id == phase || has(other.ancestors, phase)) ids.push_back(other.id);
  }
  return ids;
}

Script write_script(Dice& dice) {
  Script script{.concurrent = dice.chance(85)};
  script.yaml = fmt::format("version: 1\nname: team\ninventory: hosts.ini\nconcurrent: {}\n", script.concurrent);
  script.yaml += "people: {ana: {}, ben: {}, cho: {}}\nowners: {platform: {people: [ana, ben, cho]}}\nphases:\n";
  for (const Written& written : Author(dice).write()) {
    script.yaml += yaml_of(written);
    if (!written.waved) script.phases.push_back(wave_of(script, written, "", kNodes));
    for (const auto& [name, nodes] : kWaves) {
      if (written.waved) script.phases.push_back(wave_of(script, written, name, nodes));
    }
  }
  return script;
}

Names hosts_of(const Place& place, const std::string& item) {
  if (place.step->where == Step::Where::nodes) return place.phase->nodes;
  return {place.step->where == Step::Where::item ? item : kLogin};
}

}  // namespace migrate::simulation::team
