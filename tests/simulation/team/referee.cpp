#include "tests/simulation/team/referee.hpp"

#include "base/text.hpp"

namespace migrate::simulation::team {
namespace {

void require(bool condition, const char* checker, const std::string& what) {
  if (!condition) throw Violation{checker, what};
}

bool has_failed(const Execution* execution) {
  return execution != nullptr && !execution->alive && !execution->succeeded &&
         execution->how != remote::Finished::How::lost;
}

// What an `auto` phase need not undo does not, so that its list is that of the day.
bool fixes_list(const Place& place) {
  return place.step->effect != Effect::read && (!place.phase->automatic || place.step->needs_undoing());
}

}  // namespace

template <typename Matches, typename Visit>
void Referee::for_cells(Matches matches, Visit visit) {
  for (auto& [key, cell] : cells_) {
    if (matches(script_.place_of(std::get<0>(key)), std::get<1>(key), std::get<2>(key))) visit(cell);
  }
}

void Referee::for_item(const Part& part, const std::string& item,
                       const std::function<void(const Step&, const std::string& host, Cell&)>& visit) {
  for (const Step& step : part.steps) {
    for (const auto& host : hosts_of(script_.place_of(step.id), item)) visit(step, host, cells_[{step.id, item, host}]);
  }
}

bool Referee::is_left(const Phase& phase, const Part& part, const std::string& item) const {
  const auto rolled_back_from = [&](const std::string& id) { return rolled_back_.contains({id, item}); };
  const auto left_by = [&](const std::string& group) { return left_.contains({group, item}); };
  return rolled_back_from(phase.id) || std::ranges::any_of(phase.ancestors, rolled_back_from) || left_by(part.name()) ||
         std::ranges::any_of(part.done_by, left_by) || excluded_.contains(item);
}

Names Referee::items_of(const Phase& phase, const Part& part) const {
  Names items{""};
  if (part.items == Part::Items::written) items = {"a", "b", "c", "d"};
  if (part.items == Part::Items::hosts) items = phase.nodes;
  if (part.items == Part::Items::found) {
    require(lists_.contains(part.finder), "lists", part.name() + " has been passed without its list");
    items = lists_.at(part.finder);
  }
  std::erase_if(items, [&](const std::string& item) { return is_left(phase, part, item); });
  return items;
}

void Referee::require_done(const char* checker, const Place& place, const std::string& item, const std::string& why) {
  for (const auto& host : hosts_of(place, item)) {
    if (excluded_.contains(host) || cells_[{place.step->id, item, host}].is_done()) continue;
    throw Violation{checker, fmt::format("{}, though {}:{} has not succeeded on {}", why, place.step->id, item, host)};
  }
}

std::vector<const Execution*> Referee::alive() const {
  std::vector<const Execution*> all = executions_;
  std::erase_if(all, [&](const Execution* execution) { return !execution->alive || written_off_.contains(execution); });
  return all;
}

void Referee::check_at_most_once(const Execution& execution, Cell& cell) {
  const Step& step = *execution.place.step;
  for (const Execution* before : {cell.last, cell.last_undo})
    require(before == nullptr || !before->alive, "no overlap", execution.name());
  if (execution.undoes) {
    require(!cell.is_undone(), "at most once", execution.name() + ", which is undone");
    require(cell.last_undo == nullptr || step.effect != Effect::change || cell.may_undo_again, "at most once",
            execution.name() + " again");
    cell.last_undo = &execution;
    cell.may_undo_again = false;
    return;
  }
  const bool own_retry = step.retries && has_failed(cell.last) && cell.tries < 2;
  cell.may_repeat = cell.may_repeat || (cell.rolled_back && cell.is_undone());
  require(step.effect != Effect::change || cell.last == nullptr || cell.may_repeat || own_retry, "at most once",
          execution.name() + " again");
  cell = {.last = &execution, .tries = cell.may_repeat ? 1 : cell.tries + 1};
}

void Referee::check_locks(const Execution& execution) const {
  const Phase& phase = *execution.place.phase;
  for (const Execution* other : alive()) {
    const Phase& theirs = *other->place.phase;
    const auto is_shared = [&](const std::string& lock) { return has(theirs.locks, lock); };
    // A rollback holds the locks of all its phases.
    const bool may_share = &theirs == &phase || (execution.undoes && other->out_of_sight);
    require(may_share || std::ranges::none_of(phase.locks, is_shared), "locks",
            execution.name() + " beside " + other->name());
  }
}

void Referee::check_parallel(const Execution& execution) const {
  const Part& part = *execution.place.part;
  // An exclusion gives away the places of the host's open attempts, and they go on when it is included.
  if (ever_excluded_.contains(execution.host)) return;
  std::set<std::string> items{execution.item};
  for (const Execution* other : alive()) {
    if (ever_excluded_.contains(other->host)) continue;
    if (other->place.part != &part || (part.id.empty() && other->host != execution.host)) continue;
    // Nothing keeps an undo or a lone read waiting for a host that is out of reach.
    if (other->out_of_sight && (execution.undoes || part.id.empty())) continue;
    items.insert(other->item);
  }
  require(std::ssize(items) <= part.parallel, "parallel",
          fmt::format("{} makes {} items at once", execution.name(), items.size()));
}

void Referee::check_order(const Execution& execution) {
  const auto& [phase, part, step] = execution.place;
  const std::string why = execution.name() + " starts";
  for (const auto& id : phase->ancestors) require(passed_.contains(id), "order", why + " before the gate of " + id);
  require(has(items_of(*phase, *part), execution.item), "lists", why + " for an item that it does not have");
  for (const Part& earlier : phase->parts) {
    for (const Step& one : earlier.steps) {
      if (&one == step) break;
      for (const auto& item : &earlier == part ? Names{execution.item} : items_of(*phase, earlier))
        require_done("order", {phase, &earlier, &one}, item, why);
    }
    if (&earlier == part) break;
  }
  if (fixes_list(execution.place) && part->items == Part::Items::found) pinned_.insert(part->finder);
  if (step->takes.empty()) return;
  const Cell& giver =
      cells_[{step->takes, execution.item, hosts_of(script_.place_of(step->takes), execution.item).front()}];
  require(giver.last != nullptr && giver.last->output == execution.taken, "values", why + " with " + execution.taken);
}

void Referee::check_undo(const Execution& execution, const Errand& errand) {
  const auto& [phase, part, step] = execution.place;
  if (errand.rolls_back) {
    require(has(script_.from(errand.phase), phase->id), "waves",
            execution.name() + " in a rollback of " + errand.phase);
    require(errand.item.empty() || errand.item == execution.item, "waves",
            execution.name() + " in a rollback of " + errand.item);
  } else {
    require(failed_.contains({part->id, execution.item}), "failed items", execution.name() + ", which has not failed");
  }
  for_item(*part, execution.item, [&, step = step](const Step& other, const std::string& host, const Cell& cell) {
    if (&other <= step || !other.has_undo || excluded_.contains(host) || cell.last == nullptr) return;
    require(!cell.is_in_place(), "rollback",
            fmt::format("{} before that of {} on {}", execution.name(), other.id, host));
  });
}

void Referee::on_start(Execution& execution, const Errand& errand) {
  check_locks(execution);
  check_parallel(execution);
  execution.undoes ? check_undo(execution, errand) : check_order(execution);
  check_at_most_once(execution, cells_[{execution.place.step->id, execution.item, execution.host}]);
  executions_.push_back(&execution);
  for_item(*execution.place.part, execution.item, [&](const Step& step, const std::string&, Cell& cell) {
    const bool is_outdated = step.effect == Effect::read && &step > execution.place.step;
    cell.void_result = cell.void_result || (is_outdated && execution.place.step->effect != Effect::read);
  });
  if (excluded_.contains(execution.host)) written_off_.insert(&execution);
  require(execution.undoes || !excluded_.contains(execution.host), "order", execution.name() + ", which is excluded");
}

void Referee::on_run(const std::string& phase, bool retry_failed) {
  const std::string& awaited = script_.phase(phase).waits_for;
  require(!begun_.insert(phase).second || awaited.empty() || passed_.contains(awaited), "waves",
          phase + " begins before " + awaited + " has passed");
  retry_failed ? void(retrying_.insert(phase)) : void(retrying_.erase(phase));
  if (!retry_failed) return;
  for_cells([&](const Place& place, const auto&, const auto&) { return place.phase->id == phase; },
            [](Cell& cell) {
              cell.may_repeat = cell.may_repeat || has_failed(cell.last) || (cell.resolved && !cell.vouched);
              cell.may_undo_again = true;
            });
}

void Referee::on_list(const std::string& finder, const Names& items) {
  require(!pinned_.contains(finder), "lists", finder + " is listed anew, though its items have been changed");
  const Cell& source = cells_[{finder, "", kLogin}];
  require(source.is_done(), "lists", finder + " is listed without a result");
  const Names before = std::exchange(lists_[finder], items);
  for (const auto& job : kJobs) {
    const bool found = contains(source.last->output, job);
    bool in_place = false;
    for_cells(
        [&](const Place& place, const std::string& item, const auto&) {
          return item == job && place.part->items == Part::Items::found && place.part->finder == finder &&
                 fixes_list(place);
        },
        [&](const Cell& cell) {
          in_place = in_place || (cell.is_in_place() && (!cell.rolled_back || cell.last->place.step->needs_undoing()));
        });
    require(has(items, job) || !(found || (in_place && has(before, job))), "lists", job + " is missing from " + finder);
    require(!has(items, job) || found || has(before, job), "lists", job + " was never found by " + finder);
  }
}

void Referee::check_nothing_rests_on(const Place& group, const std::string& item) {
  const auto is_in_force = [](const Cell& cell) {
    return cell.is_in_place() && !cell.void_result && cell.last->place.step->effect != Effect::read;
  };
  std::size_t began = executions_.size();
  for_item(*group.part, item, [&](const Step&, const std::string&, const Cell& cell) {
    if (is_in_force(cell)) began = std::min(began, cell.last->number);
  });
  for_cells(
      [&](const Place& place, const std::string& its, const auto&) {
        const bool is_later =
            place.phase == group.phase ? place.part > group.part : has(place.phase->ancestors, group.phase->id);
        return is_later && (its.empty() || its == item);
      },
      [&](const Cell& cell) {
        if (is_in_force(cell) && cell.last->succeeded && cell.last->number > began)
          throw Violation{"rollback", item + " is to be undone beneath " + cell.last->name()};
      });
}

void Referee::on_item_failed(const std::string& group, const std::string& item) {
  failed_.emplace(group, item);
  const Part& part = *script_.place_of(group).part;
  check_nothing_rests_on(script_.place_of(group), item);
  bool is_through = true;
  for_item(part, item, [&](const Step& step, const std::string& host, Cell& cell) {
    const bool is_unknown = cell.last != nullptr && !cell.resolved && !cell.void_result &&
                            step.effect == Effect::change &&
                            (cell.last->alive || cell.last->how == remote::Finished::How::lost);
    require(!is_unknown, "failed items",
            fmt::format("{} is to be undone, though {} is unknown on {}", item, step.id, host));
    is_through = is_through && cell.is_done();
    cell.void_result = true;
    cell.vouched = false;
  });
  require(part.undoes_failures && !is_through, "failed items", item + " has not failed in " + group);
}

void Referee::on_left(const std::string& group, const std::string& item, bool by_rule) {
  const Part& part = *script_.place_of(group).part;
  left_[{part.name(), item}] = by_rule;
  for_item(part, item, [&](const Step& step, const std::string& host, const Cell& cell) {
    require(!step.has_undo || !cell.is_in_place() || excluded_.contains(host), "failed items",
            item + " is left behind with the change of " + step.id);
  });
  const auto count =
      std::ranges::count_if(left_, [&](const auto& left) { return left.first.first == part.name() && left.second; });
  require(count <= part.leave_behind, "failed items", fmt::format("{} leaves {} items behind", group, count));
}

void Referee::on_retried(const std::string& group, const std::string& item) {
  const Place place = script_.place_of(group);
  failed_.erase({group, item});
  for_item(*place.part, item, [&](const Step& step, const std::string& host, Cell& cell) {
    require(!step.has_undo || !cell.is_in_place() || excluded_.contains(host), "failed items",
            item + " starts afresh over the change of " + step.id);
    cell.may_repeat = cell.may_repeat || retrying_.contains(place.phase->id);
    cell.void_result = true;
    cell.vouched = false;
  });
}

void Referee::on_passed(const std::string& id) {
  const Phase& phase = script_.phase(id);
  for (const auto& earlier : phase.ancestors)
    require(passed_.contains(earlier), "proof", id + " passes before " + earlier);
  for (const Part& part : phase.parts) {
    for (const auto& item : items_of(phase, part)) {
      for (const Step& step : part.steps) require_done("proof", {&phase, &part, &step}, item, id + " passes");
    }
  }
  passed_.insert(id);
}

void Referee::on_rollback(const std::string& phase, const std::string& item, bool retry_failed) {
  const Names phases = script_.from(phase);
  if (!item.empty()) rolled_back_.emplace(phase, item);
  for (const auto& id : item.empty() ? phases : Names{}) passed_.erase(id);
  for_cells([&](const Place& place, const auto&, const auto&) { return has(phases, place.phase->id); },
            [&](Cell& cell) { cell.may_undo_again = cell.may_undo_again || retry_failed; });
}

void Referee::on_rolled_back(const std::string& phase, const std::string& item, const Names& still_passed) {
  const Names phases = script_.from(phase);
  for (const auto& id : passed_)
    require(has(still_passed, id), "waves", "the rollback of " + phase + " has voided " + id);
  for_cells([&](const Place& place, const std::string& its,
                const auto&) { return has(phases, place.phase->id) && (item.empty() || its == item); },
            [](Cell& cell) {
              cell.rolled_back = cell.void_result = true;
              cell.vouched = false;
            });
  if (!item.empty()) return;
  const auto is_among = [&](const std::string& id) { return has(phases, script_.place_of(id).phase->id); };
  std::erase_if(left_, [&](const auto& left) { return is_among(left.first.first); });
  std::erase_if(failed_, [&](const auto& failed) { return is_among(failed.first); });
  std::erase_if(rolled_back_, [&](const auto& rolled_back) { return has(phases, rolled_back.first); });
  for (const auto& id : phases) {
    begun_.erase(id);
    for (const Part& part : script_.phase(id).parts) pinned_.erase(part.finder);
  }
}

void Referee::on_resolve(const std::string& step, const Names& hosts, const std::string& item, bool as_ok,
                         bool as_failed) {
  const Place place = script_.place_of(step);
  Names items = place.part->items == Part::Items::none    ? Names{""}
                : place.part->items == Part::Items::hosts ? kNodes
                                                          : kJobs;
  for (const auto& one : item.empty() ? items : Names{item}) {
    for (const auto& host : hosts) {
      Cell& cell = cells_[{step, one, host}];
      cell.resolved = cell.may_undo_again = true;
      cell.vouched = as_ok;
      cell.void_result = !as_ok;
      cell.may_repeat = !as_ok && !as_failed;
      if (cell.is_undone()) cell.last_undo = nullptr;
    }
  }
}

void Referee::on_redo(const std::string& step, const Names& hosts, const std::string& item) {
  pinned_.erase(step);
  for_cells(
      [&](const Place& place, const std::string& its, const std::string& host) {
        return place.step->id == step && has(hosts, host) && (item.empty() || its == item);
      },
      [](Cell& cell) {
        cell.may_repeat = cell.void_result = true;
        cell.vouched = false;
      });
}

void Referee::on_restart(const std::string& phase, const std::string& group, const std::string& item) {
  rolled_back_.erase({phase, item});
  for (const auto& id : script_.from(phase)) {
    for (const Part& part : script_.phase(id).parts) {
      if (part.items == Part::Items::none || (!group.empty() && part.name() != group)) continue;
      left_.erase({part.name(), item});
      failed_.erase({part.name(), item});
      for_item(part, item, [](const Step&, const std::string&, Cell& cell) {
        cell.may_repeat = cell.void_result = true;
        cell.vouched = false;
      });
    }
  }
}

void Referee::on_exclusion(const Names& hosts, bool excluded) {
  ever_excluded_.insert(hosts.begin(), hosts.end());
  for (const auto& host : hosts) excluded ? void(excluded_.insert(host)) : void(excluded_.erase(host));
  for (const Execution* execution : executions_) {
    if (excluded_.contains(execution->host) || excluded_.contains(execution->item)) written_off_.insert(execution);
  }
}

void Referee::on_repeat() {
  require(alive().empty(), "rounds", "a round begins while a command runs");
  cells_.clear();
  passed_.clear();
  begun_.clear();
  lists_.clear();
  pinned_.clear();
  left_.clear();
  failed_.clear();
  rolled_back_.clear();
}

}  // namespace migrate::simulation::team
