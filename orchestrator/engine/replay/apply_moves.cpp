#include "orchestrator/engine/replay/apply_moves.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "base/assert.hpp"
#include "runbooks/model/wave_names.hpp"

namespace migrate::engine {
namespace {

void rename(std::string& name, const Texts& moves) {
  if (const auto found = moves.find(name); found != moves.end()) name = found->second;
}

// All entries move at once.
template <typename Map>
void move_keys(Map& map, const Texts& moves) {
  Map lifted;
  for (const auto& [from, to] : moves) {
    if (auto entry = map.extract(from)) lifted.insert_or_assign(to, std::move(entry.mapped()));
  }
  for (auto& [to, value] : lifted) map.insert_or_assign(to, std::move(value));
}

// The entries that a move takes away or replaces.
template <typename Map>
Map entries_named(const Map& map, const Texts& moves) {
  Map named;
  for (const auto& [from, to] : moves) {
    for (const std::string& name : {from, to}) {
      if (const auto found = map.find(name); found != map.end()) named.insert(*found);
    }
  }
  return named;
}

// A host keeps its claims under the names that it was sent. Whatever takes over a name must count on from its numbers.
void keep_claim_numbers(std::map<std::string, HostRow>& by_item, const std::map<std::string, HostRow>& before) {
  for (const auto& [item, old_row] : before) {
    HostRow& row = by_item[item];
    for (const std::size_t index : old_row.indexes()) {
      const HostProgress& old = old_row[index];
      int& number = row.to_alter(index).claim_number;
      number = std::max(number, old.claim_number + (old.is_open() ? 1 : 0));
    }
  }
}

// "gpu01/mlx5_0 (item)" begins with its host.
std::string host_of_subject(const std::string& subject) { return subject.substr(0, subject.find_first_of("/ ")); }

void rename_subject(std::string& subject, const Texts& hosts) {
  const auto found = hosts.find(host_of_subject(subject));
  if (found != hosts.end()) subject.replace(0, found->first.size(), found->second);
}

void rename_hosts_in(Outcome& outcome, const Texts& hosts) {
  for (steps::Measurement& measurement : outcome.measurements) {
    rename(measurement.host, hosts);
    rename_subject(measurement.subject, hosts);
  }
  for (steps::Finding& finding : outcome.findings) rename(finding.host, hosts);
  Texts inputs;
  for (const auto& [key, value] : outcome.inputs) {
    const std::size_t at = key.find('@');
    const auto moved = at == std::string::npos ? hosts.end() : hosts.find(key.substr(at + 1));
    if (moved != hosts.end()) inputs[key] = key.substr(0, at + 1) + moved->second;
  }
  move_keys(outcome.inputs, inputs);
}

class Mover {
 public:
  Mover(State& state, const Event& event) : state_(state), event_(event) {}

  void move_phases(const Texts& moves, const std::vector<Heir>& heirs) {
    std::vector<std::pair<std::string, std::map<std::string, Rejection>>> inherited;
    inherited.reserve(heirs.size());
    for (const Heir& heir : heirs) {
      auto& rejections = state_.phases[heir.from].sign_off.rejections;
      inherited.emplace_back(heir.to, rejections);
      const auto goes = [&](const auto& step) { return has(heir.steps, step.first); };
      for (auto& [person, own] : rejections) std::erase_if(own.given.act.steps, goes);
      for (auto& [person, copy] : inherited.back().second) std::erase_if(copy.given.act.steps, std::not_fn(goes));
    }
    rename_phases(moves);
    for (auto& [phase, rejections] : inherited) {
      PhaseSignOff& sign_off = state_.phases[phase].sign_off;
      sign_off.rejections.merge(rejections);
      sign_off.approvals.clear();
    }
  }

  void move_steps(const Texts& moves) {
    const auto before = entries_named(state_.steps, moves);
    move_keys(state_.steps, moves);
    for (const auto& [id, step] : before) keep_claim_numbers(state_.steps[id].by_item, step.by_item);
    for (auto& [id, attempt] : state_.attempts) rename(attempt.step, moves);
    for (auto& [id, phase] : state_.phases) {
      for (StepDefinition& step : phase.definition.steps) rename(step.id, moves);
      for (auto& [person, rejection] : phase.sign_off.rejections) move_keys(rejection.given.act.steps, moves);
      for (auto& [criterion, given] : phase.sign_off.attestations) move_keys(given.act.steps, moves);
    }
  }

  void move_items(const std::vector<ItemMove>& all) {
    std::map<std::string, Texts> by_step;
    std::map<std::string, Texts> by_wave;
    for (const ItemMove& move : all) {
      by_step[move.step][move.from] = move.to;
      by_wave[wave_of(move.step)][move.from] = move.to;
    }
    for (auto& [id, phase] : state_.phases) move_keys(phase.sign_off.items_rolled_back, by_wave[wave_of(id)]);
    for (const auto& [id, moves] : by_step) {
      StepRecord& step = state_.steps[id];
      const auto before = entries_named(step.by_item, moves);
      move_keys(step.by_item, moves);
      move_keys(step.setbacks, moves);
      keep_claim_numbers(step.by_item, before);
      for (PastAttempt& past : step.not_undone) rename(past.item, moves);
      for (auto& [seq, attempt] : state_.attempts) {
        if (attempt.step == id) rename(attempt.start.item, moves);
      }
      step.last_edit = event_.seq;
    }
  }

  void move_hosts(const NamesMoved& moved) {
    if (moved.hosts.empty() && moved.set_aside.empty() && moved.doubted.empty()) return;
    Texts names = moved.hosts;
    for (const auto& [host, former] : moved.set_aside) {
      if (!former.empty()) names[host] = former;
    }
    for (auto& [id, step] : state_.steps) move_hosts_in(step, moved, names);
    move_exclusions(moved);
    move_waivers(moved);
    move_boot_ids(moved, names);
    for (const auto& [from, to] : moved.hosts) {
      state_.addresses.erase(from);
      state_.doubted.erase(to);
    }
    move_keys(state_.doubted, moved.hosts);
    for (const auto& [host, other] : moved.doubted) state_.doubted[host] = other;
  }

 private:
  StepRecord& altered(StepRecord& step) const {
    step.last_result = event_.seq;
    step.last_time = event_.time;
    return step;
  }

  void rename_phases(const Texts& moves) {
    move_keys(state_.phases, moves);
    state_.phases.erase("");
    for (auto& [id, step] : state_.steps) rename(step.phase, moves);
    for (auto& [id, attempt] : state_.attempts) rename(attempt.phase, moves);
    for (auto& [host, phases] : state_.excluded_during) {
      for (std::string& phase : phases) rename(phase, moves);
    }
    rename(state_.last_phase, moves);
  }

  // Takes a host's result away from its name, but for the claim number.
  HostProgress lift(StepRecord& step, const std::string& host, const std::string& item) {
    HostProgress& progress = state_.progress_to_alter(altered(step), host, item);
    MIGRATE_ASSERT(!progress.is_open());
    return std::exchange(progress, {{}, {.claim_number = progress.claim_number}});
  }

  void move_hosts_in(StepRecord& step, const NamesMoved& moved, const Texts& names) {
    for (const auto& [item, row] : step.by_item) {
      std::map<std::string, HostProgress> lifted;
      for (const auto& [from, to] : moved.hosts) {
        if (has_result(state_.progress(step, from, item))) lifted[to] = lift(step, from, item);
      }
      for (const auto& [host, former] : moved.set_aside) {
        const HostProgress& progress = state_.progress(step, host, item);
        if (!has_result(progress) || progress.is_in_doubt()) continue;
        const HostProgress old = lift(step, host, item);
        if (old.changed()) lifted[former] = old;
      }
      for (auto& [host, progress] : lifted) {
        HostProgress& place = state_.progress_to_alter(step, host, item);
        progress.claim_number = std::max(progress.claim_number, place.claim_number);
        if (!place.changed() && !place.is_open()) place = progress;
      }
      for (const auto& [host, other] : moved.doubted) doubt(step, item, host, other);
    }
    for (Outcome& outcome : step.outcomes) rename_hosts_in(outcome, names);
    for (PastAttempt& past : step.not_undone) {
      for (std::string& host : past.hosts) rename(host, names);
      for (CommandEnded& command : past.commands) rename(command.host, names);
    }
  }

  void doubt(StepRecord& step, const std::string& item, const std::string& host, const std::string& other) {
    if (!state_.progress(step, other, item).changed() || state_.progress(step, host, item).changed()) return;
    HostProgress& progress = state_.progress_to_alter(altered(step), host, item);
    progress.doubt();
    progress.started = progress.ended = event_.seq;
    if (step.reasons.empty() || step.reasons.back() != kInDoubt) step.reasons.emplace_back(kInDoubt);
    progress.reason = static_cast<int>(step.reasons.size()) - 1;
  }

  // A name that leads to another machine stays excluded: nothing may reach that one unasked.
  void move_exclusions(const NamesMoved& moved) {
    const auto excluded = state_.excluded;
    const auto during = state_.excluded_during;
    move_keys(state_.excluded, moved.hosts);
    move_keys(state_.excluded_during, moved.hosts);
    for (const auto& [host, former] : moved.set_aside) {
      if (former.empty() || !excluded.contains(host)) continue;
      state_.excluded[former] = excluded.at(host);
      state_.excluded_during[former] = during.at(host);
    }
    if (state_.excluded == excluded) return;
    state_.last_exclusion = event_.seq;
    for (const auto& [from, to] : moved.hosts)
      state_.last_exclusion_of[from] = state_.last_exclusion_of[to] = event_.seq;
  }

  void move_waivers(const NamesMoved& moved) {
    for (auto& [id, phase] : state_.phases) {
      for (Dated<Waived>& waiver : phase.sign_off.waivers) {
        std::erase_if(waiver.act.values, [&](const WaivedValue& value) {
          return moved.set_aside.contains(host_of_subject(value.subject));
        });
        for (WaivedValue& value : waiver.act.values) rename_subject(value.subject, moved.hosts);
      }
    }
  }

  void move_boot_ids(const NamesMoved& moved, const Texts& names) {
    Texts lifted;
    for (const auto& [from, to] : names) lifted[to] = std::exchange(boot_of(from), {});
    for (const auto& [host, former] : moved.set_aside) boot_of(host).clear();
    for (const auto& [host, boot] : lifted) boot_of(host) = boot;
  }

  std::string& boot_of(const std::string& host) { return state_.boots[state_.index_of(host)]; }

  static constexpr std::string_view kInDoubt = "it ran under another address or name, which may be this machine's";

  State& state_;
  const Event& event_;
};

}  // namespace

void apply_moves(State& state, const Event& event) {
  Mover mover(state, event);
  if (const auto* amended = std::get_if<Amended>(&event.payload)) {
    mover.move_steps(amended->renames);
    for (const auto& id : amended->dropped_phases) state.phases.erase(id);
  } else if (const auto* moved = std::get_if<NamesMoved>(&event.payload)) {
    mover.move_phases(moved->phases, moved->rejections);
    mover.move_steps(moved->steps);
    mover.move_items(moved->items);
    mover.move_hosts(*moved);
  }
}

}  // namespace migrate::engine
