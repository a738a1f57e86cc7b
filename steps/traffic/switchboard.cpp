#include "steps/traffic/switchboard.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/sha256.hpp"
#include "base/text.hpp"
#include "steps/traffic/pause.hpp"

namespace migrate::steps::traffic {
namespace {

using namespace std::chrono_literals;

constexpr int kRetreats = 3;

// Not by its place in the list, which an exclusion or an edit may change before the undo.
std::string key_for(const std::string& key, const Router& router) {
  constexpr std::size_t kDigits = 8;
  return fmt::format("{}-{}", key, sha256(router.identity()).substr(0, kDigits));
}

const CommandResult* first_result(const Results& attempt, const std::string& key, const Router& router) {
  return attempt.find(router.read_command().host, key_for(key, router) + "-1");
}

// A table for which the plan fails has a trouble in its place.
Survey planned(const Survey& now, const Switchboard::Plan& plan) {
  Survey wanted{.troubles = now.troubles};
  for (const auto& tables : now.by_router) {
    auto& theirs = wanted.by_router.emplace_back();
    for (const Table& table : tables) {
      auto next = plan(table);
      next ? theirs.push_back(std::move(*next)) : wanted.troubles.push_back(next.error().message);
    }
  }
  return wanted;
}

}  // namespace

std::vector<Table> Survey::tables() const {
  std::vector<Table> all;
  for (const auto& tables : by_router) append(all, tables);
  return all;
}

const Table* Survey::find(const std::string& place) const {
  for (const auto& tables : by_router)
    if (const auto found = std::ranges::find(tables, place, &Table::place); found != tables.end()) return &*found;
  return nullptr;
}

Words differences(const Survey& now, const Survey& wanted) {
  Words found;
  for (const Table& table : wanted.tables()) {
    const Table* actual = now.find(table.place);
    if (actual == nullptr) {
      found.push_back(now.troubles.empty() ? table.place + " is gone" : join(now.troubles, "; "));
    } else if (!same_weights(*actual, table)) {
      found.push_back(fmt::format("{} has the weights {}, not {}", table.place, describe_weights(*actual),
                                  describe_weights(table)));
    } else if (!actual->unsettled.empty()) {
      found.push_back(fmt::format("{} may not be in force: {}", table.place, actual->unsettled));
    }
  }
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

Switchboard::Switchboard(Procedure& procedure)
    : procedure_(procedure), routers_(routers_of(procedure.params(), procedure.host())) {}

Survey Switchboard::survey_of(const std::vector<const CommandResult*>& results) const {
  Survey survey;
  for (std::size_t index = 0; index < routers_.size(); ++index) {
    auto tables = results[index] == nullptr ? Error{"a router was named after the weights were first read"}
                                            : routers_[index]->tables_in(*results[index]);
    survey.by_router.push_back(tables ? std::move(*tables) : std::vector<Table>());
    if (!tables) survey.troubles.push_back(tables.error().message);
  }
  return survey;
}

Survey Switchboard::read(const std::string& key) {
  std::vector<Command> commands;
  for (const auto& router : routers_) commands.emplace_back(router->read_command()).key = key_for(key, *router);
  return survey_of(procedure_.run_all(std::move(commands)));
}

Survey Switchboard::recall(const Results& attempt, const std::string& key) const {
  std::vector<const CommandResult*> results;
  results.reserve(routers_.size());
  for (const auto& router : routers_) results.push_back(first_result(attempt, key, *router));
  return survey_of(results);
}

bool Switchboard::has_asked(const Results& attempt, const std::string& key) const {
  return std::ranges::any_of(routers_, [&](const auto& router) { return first_result(attempt, key, *router); });
}

bool Switchboard::has_written(const Results& attempt, const std::string& key) const {
  return std::ranges::any_of(routers_, [&](const auto& router) {
    const auto* result = first_result(attempt, key, *router);
    return result != nullptr && result->status != CommandResult::Status::unreachable;
  });
}

Words Switchboard::write(const Survey& now, const Survey& wanted, const std::string& key) {
  std::vector<Command> commands;
  std::vector<const Router*> written;
  for (std::size_t index = 0; index < routers_.size(); ++index) {
    std::vector<Change> changes;
    for (const Table& to : wanted.by_router[index])
      if (const Table& from = *now.find(to.place); !same_weights(from, to)) changes.push_back({from, to});
    if (changes.empty()) continue;
    Command& command = commands.emplace_back(routers_[index]->write_command(changes));
    command.key = key_for(key, *routers_[index]);
    command.effect = Effect::change;
    written.push_back(routers_[index].get());
  }
  const auto results = procedure_.run_all(std::move(commands));
  Words refusals;
  for (std::size_t index = 0; index < written.size(); ++index)
    if (const auto refusal = written[index]->refusal_in(*results[index])) refusals.push_back(refusal->message);
  return refusals;
}

// A gateway, or whatever a site's command drives, takes its time.
Survey Switchboard::read_back(const Survey& wanted) {
  Survey now = read("read-back");
  Duration left = procedure_.params().duration("apply_wait");
  Duration gap = 1s;
  while (left > 0s && !differences(now, wanted).empty()) {
    if (const auto trouble = pause(procedure_, std::min(gap, left))) break;
    now = read("read-back");
    left -= gap;
    gap = std::min<Duration>(gap * 2, 30s);
  }
  return now;
}

Survey Switchboard::advance(const Survey& now, const std::string& key, const Plan& plan) {
  const auto stop_at = [&](const Words& troubles, const std::string& cure) {
    if (!troubles.empty()) procedure_.fail(join(troubles, "; "), cure);
  };
  const Survey wanted = planned(now, plan);
  stop_at(wanted.troubles, "Bring both sides up behind the router, and check `old` and `new`.");
  stop_at(write(now, wanted, key), remedy());
  Survey after = read_back(wanted);
  stop_at(differences(after, wanted), remedy() + " If it is only slow, raise `apply_wait`.");
  return after;
}

Survey Switchboard::retreat(const std::string& key, const Plan& plan) {
  for (int tries = 1;; ++tries) {
    const Survey now = read("before-" + key);
    Survey wanted = planned(now, plan);
    const Words refusals = write(now, wanted, key);
    append(wanted.troubles, refusals.empty() ? differences(read_back(wanted), wanted) : refusals);
    if (wanted.troubles.empty() || tries == kRetreats) return wanted;
    pause(procedure_, 1s);
  }
}

}  // namespace migrate::steps::traffic
