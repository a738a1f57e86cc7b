#include "orchestrator/engine/readiness/moves.hpp"

#include <fmt/core.h>

#include "orchestrator/engine/plan/definition.hpp"
#include "runbooks/model/wave_names.hpp"

namespace migrate::engine {
namespace {

bool is_empty(const NamesMoved& names) {
  return names.phases.empty() && names.rejections.empty() && names.steps.empty() && names.items.empty() &&
         names.hosts.empty() && names.set_aside.empty() && names.doubted.empty();
}

// `--rename OLD=NEW`, sorted by what OLD is on record.
struct Renames {
  Texts steps;
  Texts phases;
  Texts items;
  Texts hosts;
};

// A wave's name stands for all that is in that wave, and an id without a wave for that id in every wave.
Texts across_waves(const Situation& situation, const Texts& given) {
  Names on_record;
  for (const auto& [id, phase] : situation.state.phases) on_record.push_back(id);
  for (const auto& [id, step] : situation.state.steps) {
    if (!step.definitions.empty()) on_record.push_back(id);
  }
  Texts all;
  for (const auto& [from, to] : given) {
    const std::size_t before = all.size();
    for (const auto& id : on_record) {
      const std::string wave = wave_of(id);
      if (wave.empty() || (wave != from && without_wave(id) != from)) continue;
      const std::string target = wave == from ? in_wave(without_wave(id), to) : in_wave(to, wave);
      if (situation.plan.find_step(target) != nullptr || situation.plan.find_phase(target) != nullptr) all[id] = target;
    }
    if (all.size() == before) all[from] = to;
  }
  return all;
}

class RenameSorter {
 public:
  RenameSorter(const Situation& situation, const Texts& all)
      : plan_(situation.plan), state_(situation.state), all_(across_waves(situation, all)) {}

  Renames sort() {
    for (const auto& [from, to] : all_) {
      current_ = fmt::format("--rename {}={}", from, to);
      if (!state_.step(from).definitions.empty() && plan_.find_phase(to) == nullptr) {
        add_step(from, to);
      } else if (state_.phases.contains(from)) {
        add_phase(from, to);
      } else if (state_.host_index.contains(from) && plan_.inventory().find(to) != nullptr) {
        sorted_.hosts[from] = to;
      } else {
        add_item(from, to);
      }
      require(targets_.insert(to).second, "the new id already has results of its own");
    }
    return std::move(sorted_);
  }

 private:
  void require(bool condition, const char* fault) const {
    if (!condition) throw Failure(Exit::usage, fmt::format("{}: {}", current_, fault), advice::preview_amendment());
  }

  void add_step(const std::string& from, const std::string& to) {
    const StepPlan* still_there = plan_.find_step(from);
    require(from != to && (still_there == nullptr ||
                           !is_same_work(state_.step(from).definitions.back(), still_there->definition.fields)),
            "the runbook still has a step with the old id");
    require(plan_.find_step(to) != nullptr, "the runbook has no step with the new id");
    sorted_.steps[from] = to;
    if (all_.contains(to) || state_.step(to).definitions.empty()) return;
    require(!any_host(state_.step(to), [](const HostProgress& one) { return one.changed() || one.is_open(); }),
            "the new id already has results of its own");
    sorted_.steps[to] = unused_id(state_, to);
  }

  void add_phase(const std::string& from, const std::string& to) {
    require(from != to && plan_.find_phase(to) != nullptr, "the runbook has no other phase with the new id");
    const PhaseRecord& target = state_.phase(to);
    require(all_.contains(to) || (!target.begun() && target.sign_off.rejections.empty()),
            "the new id already has results of its own");
    sorted_.phases[from] = to;
  }

  void add_item(const std::string& from, const std::string& to) {
    const auto has_both = [&](const auto& entry) {
      const StepPlan* step = plan_.find_step(all_.contains(entry.first) ? all_.at(entry.first) : entry.first);
      return entry.second.by_item.contains(from) && step != nullptr &&
             std::ranges::find(step->written_items, to, &Item::key) != step->written_items.end();
    };
    require(!state_.host_index.contains(from), "the inventory has no host with the new name");
    require(std::ranges::any_of(state_.steps, has_both),
            "no step on record has the old id, and no phase, host or item has it either");
    sorted_.items[from] = to;
  }

  const Plan& plan_;
  const State& state_;
  Texts all_;
  std::string current_;
  std::set<std::string> targets_;
  Renames sorted_;
};

// Each kind of move is found on the state that those before it have left.
class MoveFinder {
 public:
  MoveFinder(const Situation& situation, const Identities& identities)
      : original_(situation), identities_(identities), renames_(RenameSorter(situation, identities.renames).sort()) {}

  Moves find() {
    rename_steps();
    move_phases();
    moves_.lookalikes = find_lookalikes(situation(), moves_.renamed_steps);
    set_aside_steps();
    move_items();
    move_hosts();
    moves_.state_after = scratch_;
    return std::move(moves_);
  }

 private:
  const Plan& plan() const { return original_.plan; }
  Situation situation() const { return {plan(), scratch_ ? *scratch_ : original_.state, original_.now}; }

  Recorder on_scratch() {
    if (!scratch_) scratch_ = std::make_shared<State>(original_.state);
    return {*scratch_, "", {}};
  }

  void try_out(const NamesMoved& names) {
    if (is_empty(names)) return;
    Recorder recorder = on_scratch();
    record_moves(recorder, names);
  }

  void note(const std::string& phase, const Change& change, bool needs_amend) {
    if (!phase.empty()) moves_.changes_in[phase].push_back(change);
    if (needs_amend) moves_.changes.push_back(change);
  }

  void rename_steps() {
    if (renames_.steps.empty()) return;
    moves_.renamed_steps = renames_.steps;
    on_scratch().record({"", "", Amended{.renames = renames_.steps}});
    for (const auto& [from, to] : renames_.steps) {
      if (plan().find_step(to) != nullptr) note(plan().step(to).phase.id(), {"step " + to + ": id", from, to}, true);
    }
  }

  void move_phases() {
    const PhaseMoves found = find_phase_moves(situation(), renames_.phases);
    for (const auto& [from, to] : found.renamed) {
      const PhaseRecord& record = original_.state.phase(from);
      const Change change = to.empty() ? Change{"phase " + from, "rejected", ""} : Change{to + ": id", from, to};
      note(record.begun() ? to : "", change, record.begun() || !record.sign_off.rejections.empty());
    }
    for (const Heir& heir : found.rejections) {
      note(heir.to, {heir.to + ": rejections", "", "those of " + heir.from + ", with its steps"}, true);
    }
    moves_.names.rejections = found.rejections;
    moves_.dropped_phases = found.dropped;
    moves_.names.phases = found.renamed;
    if (!found.dropped.empty()) on_scratch().record({"", "", Amended{.dropped_phases = found.dropped}});
    try_out({.phases = found.renamed, .rejections = moves_.names.rejections});
  }

  void set_aside_steps() {
    moves_.names.steps = find_reused_ids(situation());
    try_out({.steps = moves_.names.steps});
  }

  void move_items() {
    for (const PhasePlan& phase : plan().phases()) {
      for (const StepPlan& step : phase.steps) {
        const ItemEdits& edits = moves_.items[step.id()] = find_item_edits(situation().state, step, renames_.items);
        for (const ItemMove& move : edits.moves) {
          note(phase.id(), {fmt::format("step {}: item {}", step.id(), move.from), move.from, move.to}, false);
        }
        append(moves_.names.items, edits.moves);
      }
    }
    try_out({.items = moves_.names.items});
  }

  void move_hosts() {
    if (renames_.hosts.empty() && identities_.same_machines.empty() && are_addresses_unchanged(original_)) return;
    moves_.known_addresses = known_addresses(original_.state);
    const HostMoves& hosts = moves_.hosts =
        find_host_moves(situation(), moves_.known_addresses, renames_.hosts, identities_.same_machines);
    moves_.names.hosts = hosts.renamed;
    moves_.names.set_aside = hosts.set_aside;
    moves_.names.doubted = hosts.doubted;
    append(moves_.changes, hosts.changes);
    for (const auto& [from, to] : hosts.renamed) note_in_phases_of(to, {"name of host " + from, from, to});
    try_out({.hosts = hosts.renamed, .set_aside = hosts.set_aside, .doubted = hosts.doubted});
    move_host_items();
  }

  // An item that is a host's name goes where the machine goes.
  void move_host_items() {
    Texts names = moves_.hosts.renamed;
    for (const auto& [host, former] : moves_.hosts.set_aside)
      names[host] = former.empty() ? host + " (removed)" : former;
    std::vector<ItemMove> moves;
    for (const auto& [id, record] : situation().state.steps) {
      if (record.definitions.empty() || !record.definitions.back().contains(kHostItems)) continue;
      for (const auto& [from, to] : names) {
        if (record.by_item.contains(from) || record.setbacks.contains(from)) moves.push_back({id, from, to});
      }
    }
    append(moves_.names.items, moves);
    try_out({.items = moves});
  }

  void note_in_phases_of(const std::string& host, const Change& change) {
    const State& state = situation().state;
    for (const PhasePlan& phase : plan().phases()) {
      if (moves_.changes_in.contains(phase.id()) || !state.phase(phase.id()).begun()) continue;
      const auto selects_it = [&](const StepPlan& step) { return has(step.selection->hosts, host); };
      if (std::ranges::any_of(phase.steps, selects_it)) note(phase.id(), change, false);
    }
  }

  Situation original_;
  const Identities& identities_;
  Renames renames_;
  std::shared_ptr<State> scratch_;  // made at the first move
  Moves moves_;
};

}  // namespace

Moves find_moves(const Situation& situation, const Identities& identities) {
  return MoveFinder(situation, identities).find();
}

void record_moves(Recorder& recorder, const NamesMoved& names) {
  if (is_empty(names)) return;
  // What was sent under a name cannot be attached to once the name leads elsewhere.
  const auto stays = [&](const std::string& host) {
    return !names.hosts.contains(host) && !names.set_aside.contains(host);
  };
  std::vector<EventDraft> releases;
  for (const auto& [id, attempt] : recorder.state().attempts) {
    Names leaving = attempt.start.hosts;
    std::erase_if(leaving, stays);
    if (!leaving.empty()) releases.push_back({attempt.phase, attempt.step, HostsReleased{id, leaving}});
  }
  for (EventDraft& release : releases) recorder.record(std::move(release));
  recorder.record({"", "", names});
}

}  // namespace migrate::engine
