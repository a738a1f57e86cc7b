#include "orchestrator/engine/readiness/moved_hosts.hpp"

#include <fmt/core.h>

#include "inventory/node_set.hpp"
#include "orchestrator/engine/plan/addresses.hpp"
#include "orchestrator/engine/plan/definition.hpp"

namespace migrate::engine {
namespace {

Texts addresses_in_definitions(const State& state) {
  Texts addresses;
  std::set<std::string> selections;
  for (const auto& [id, phase] : state.phases) {
    for (const StepDefinition& step : phase.definition.steps) selections.insert(value_in(step.fields, kSelectedHosts));
    addresses.insert(phase.definition.addresses.begin(), phase.definition.addresses.end());
  }
  for (const auto& selection : selections) {
    const auto hosts = expand_nodes(selection);
    for (const auto& host : hosts ? *hosts : Names{}) addresses.try_emplace(host);
  }
  addresses.erase(std::string(kLocalHost));
  return addresses;
}

template <typename Test>
bool in_any_step(const State& state, const std::string& host, Test test) {
  const auto index = state.host_index.find(host);
  return index != state.host_index.end() && std::ranges::any_of(state.steps, [&](const auto& step) {
           return std::ranges::any_of(step.second.by_item, [&](const auto& item) {
             return item.second.covers(index->second) && test(item.second[index->second]);
           });
         });
}

std::string place_of(const std::string& host, const std::string& address) {
  return is_on_controller(address) ? "local " + spool_in(address) : machine_at(host, address);
}

class HostMatcher {
 public:
  HostMatcher(const Situation& situation, const Texts& known) : state_(situation.state), known_(known) {
    if (const auto all = situation.plan.inventory().select("all")) {
      for (const Host* host : *all) present_[host->name] = address_of(*host);
    }
    for (const auto& [host, address] : present_) {
      const auto before = known.find(host);
      if (before != known.end() && before->second == address) continue;
      if (before != known.end()) moves_.readdressed.insert(host);
      if (before == known.end() || machine_at(host, before->second) != machine_at(host, address)) arrived_.insert(host);
    }
    for (const auto& [host, address] : known) {
      if (present_.contains(host) ? arrived_.contains(host) : is_worth_following(host)) departed_.insert(host);
    }
  }

  void take_word(const Texts& renamed, const Names& same_machines) {
    for (const auto& [from, to] : renamed) pair(from, to);
    for (const auto& host : same_machines) {
      if (departed_.contains(host)) {
        pair(host, host);
      } else if (const std::string other = other_name_of(host); !other.empty()) {
        pair(other, host);
      }
    }
  }

  void match_by_address() {
    std::map<std::string, int> hosts_at;
    std::multimap<std::string, std::string> newcomers;
    for (const auto& [host, address] : present_) ++hosts_at[place_of(host, address)];
    for (const auto& host : arrived_) newcomers.emplace(place_of(host, present_.at(host)), host);
    for (const auto& host : Names(departed_.begin(), departed_.end())) {
      const std::string& address = known_.at(host);
      const std::string place = place_of(host, address);
      const auto newcomer = newcomers.lower_bound(place);
      if (newcomer == newcomers.end() || newcomer->first != place) continue;
      if (is_on_controller(address) && (hosts_at[place] > 1 || spool_in(address).empty())) continue;
      pair(host, newcomers.extract(newcomer).mapped());
    }
  }

  // The files cannot tell a new address from a new machine, nor gpu01 from gpu01.colo.example. A person must.
  void doubt_the_rest() {
    for (const auto& host : departed_) {
      if (!present_.contains(host) || !has_history(host)) continue;
      const std::string former = is_changed(host) ? unused_name(host) : "";
      moves_.set_aside[host] = former;
      if (former.empty()) {
        note_lost_evidence(host);
        continue;
      }
      moves_.changes.push_back({"changes made on " + host, "at " + machine_at(host, known_.at(host)),
                                fmt::format("stay with that machine, as {}", former)});
      if (arrived_.contains(host)) moves_.doubted[host] = former;
    }
    for (const auto& host : arrived_) {
      const std::string other = known_.contains(host) ? "" : departed_namesake_of(host);
      if (other.empty()) continue;
      moves_.doubted[host] = other;
      moves_.changes.push_back({"host " + host, "", fmt::format("may be the machine that was {}", other)});
    }
  }

  HostMoves take() { return std::move(moves_); }

 private:
  bool has_history(const std::string& host) const {
    const auto index = state_.host_index.find(host);
    return index != state_.host_index.end() &&
           (!state_.boots[index->second].empty() || in_any_step(state_, host, has_result));
  }

  bool is_worth_following(const std::string& host) const { return has_history(host) || state_.excluded.contains(host); }

  bool is_changed(const std::string& host) const {
    return in_any_step(state_, host, [](const HostProgress& progress) { return progress.changed(); });
  }

  void note_lost_evidence(const std::string& host) {
    if (!in_any_step(state_, host, [](const HostProgress& progress) { return progress.state() == HostState::ok; }))
      return;
    moves_.changes.push_back({"address of " + host, known_.at(host), present_.at(host)});
  }

  void pair(const std::string& from, const std::string& to) {
    departed_.erase(from);
    arrived_.erase(to);
    if (from == to || !is_worth_following(from)) return;
    moves_.renamed[from] = to;
    moves_.changes.push_back({"name of host " + from, from, to});
  }

  std::string other_name_of(const std::string& host) {
    return state_.doubted.contains(host) ? state_.doubted.at(host) : departed_namesake_of(host);
  }

  std::string departed_namesake_of(const std::string& host) {
    if (!namesakes_) {
      namesakes_.emplace();
      for (const auto& other : departed_) {
        if (present_.contains(other) || !is_changed(other)) continue;
        for (const auto& name : short_names(other, known_.at(other))) namesakes_->emplace(name, other);
      }
    }
    for (const auto& name : short_names(host, value_in(present_, host))) {
      const auto found = namesakes_->find(name);
      if (found != namesakes_->end() && departed_.contains(found->second)) return found->second;
    }
    return "";
  }

  static Names short_names(const std::string& host, const std::string& address) {
    if (is_on_controller(address)) return {short_name(host)};
    return {short_name(host), short_name(destination_of(host, address))};
  }

  std::string unused_name(const std::string& host) const {
    for (int number = 1;; ++number) {
      std::string name = fmt::format("{}.former{}", host, number == 1 ? "" : std::to_string(number));
      if (!present_.contains(name) && !state_.host_index.contains(name)) return name;
    }
  }

  const State& state_;
  const Texts& known_;
  Texts present_;                   // the inventory's addresses
  std::set<std::string> departed_;  // names on record that no longer lead to their machine
  std::set<std::string> arrived_;   // names in the inventory that lead to a machine that they did not lead to
  std::optional<Texts> namesakes_;  // the departed that have been changed, by their short names
  HostMoves moves_;
};

}  // namespace

Texts known_addresses(const State& state) {
  Texts known = addresses_in_definitions(state);
  known.insert(state.addresses.begin(), state.addresses.end());
  return known;
}

bool are_addresses_unchanged(const Situation& situation) {
  const Inventory& inventory = situation.plan.inventory();
  const auto is_unchanged = [&](const auto& entry) {
    const Host* host = inventory.find(entry.first);
    return host != nullptr && address_of(*host) == entry.second;
  };
  return std::ranges::all_of(situation.state.addresses, is_unchanged) &&
         std::ranges::all_of(situation.state.phases, [&](const auto& recorded) {
           const PhasePlan* phase = situation.plan.find_phase(recorded.first);
           return !recorded.second.begun() ||
                  (phase != nullptr && recorded.second.definition == situation.plan.definition_of(*phase));
         });
}

HostMoves find_host_moves(const Situation& situation, const Texts& known, const Texts& renamed,
                          const Names& same_machines) {
  HostMatcher matcher(situation, known);
  matcher.take_word(renamed, same_machines);
  matcher.match_by_address();
  matcher.doubt_the_rest();
  return matcher.take();
}

Texts addresses_to_record(const Situation& situation, const Texts& known_before, const HostMoves& moves) {
  const auto& [plan, state, now] = situation;
  Texts wanted;
  const auto want = [&, &plan = plan](const std::string& host) {
    if (const Host* present = plan.inventory().find(host); present != nullptr && host != kLocalHost) {
      wanted[host] = address_of(*present);
    }
  };
  for (const auto& [host, address] : known_before) {
    if (!moves.renamed.contains(host)) wanted[host] = address;
    want(host);
  }
  for (const auto& [host, former] : moves.set_aside) {
    if (!former.empty()) wanted[former] = pinned_address(host, known_before.at(host));
  }
  for (const auto& [from, to] : moves.renamed) want(to);
  for (const auto& [host, other] : moves.doubted) want(host);
  for (const auto& [host, since] : state.excluded) want(host);
  for (const PhasePlan& phase : plan.phases()) {
    if (!state.phase(phase.id()).begun()) continue;
    for (const StepPlan& step : phase.steps) std::ranges::for_each(plan.parameter_hosts(step), want);
  }
  const Texts in_definitions = wanted.empty() ? Texts{} : addresses_in_definitions(state);
  std::erase_if(wanted, [&, &state = state](const auto& entry) {
    const auto recorded = state.addresses.find(entry.first);
    return recorded == state.addresses.end() ? in_definitions.contains(entry.first) : recorded->second == entry.second;
  });
  return wanted;
}

std::optional<std::string> former_name_by_boot(const Situation& situation, const std::string& step,
                                               const std::string& item, const std::string& host,
                                               const std::string& boot) {
  const State& state = situation.state;
  const StepRecord& record = state.step(step);
  if (state.progress(record, host, item).changed()) return std::nullopt;
  for (const auto& [other, address] : state.addresses) {
    const auto index = state.host_index.find(other);
    if (index == state.host_index.end() || state.boots[index->second] != boot || is_on_controller(address)) continue;
    // Hosts that share a boot id are containers on one kernel, and it tells none of them from another.
    const auto own = state.boots[state.host_index.at(host)] == boot ? 1 : 0;
    const bool is_shared = std::ranges::count(state.boots, boot) > 1 + own;
    const bool person_has_decided = value_in(state.doubted, host) == other;
    if (is_shared || person_has_decided || situation.plan.inventory().find(other) != nullptr) continue;
    if (state.progress(record, other, item).changed()) return other;
  }
  return std::nullopt;
}

}  // namespace migrate::engine
