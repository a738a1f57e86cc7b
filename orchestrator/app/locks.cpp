#include "orchestrator/app/locks.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/files.hpp"
#include "orchestrator/app/system.hpp"

namespace migrate::app {
namespace {

constexpr std::string_view kPhasePrefix = "lock.phase.";

std::string this_process() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return fmt::format("{} on {} (pid {}) since {}", os_login(), host.data(), getpid(), format_time(now()));
}

// No id holds an '@'.
std::string swapped(std::string text, char from, char to) {
  std::ranges::replace(text, from, to);
  return text;
}

}  // namespace

std::string Locks::path_of(const std::string& phase) const {
  return phase.empty() ? folder_ + "/lock" : fmt::format("{}/{}{}", folder_, kPhasePrefix, swapped(phase, '/', '@'));
}

std::map<std::string, std::string> Locks::paths_of(const Wanted& wanted) const {
  std::map<std::string, std::string> paths;
  for (const auto& phase : wanted.phases) paths[path_of(phase)] = phase + " is in use: its lock";
  for (const auto& name : wanted.named) paths[folder_ + "/lock.shared." + name] = "the lock " + name;
  for (const auto& phase : wanted.checks)
    paths[folder_ + "/lock.check." + swapped(phase, '/', '@')] = "a check of " + phase;
  return paths;
}

void Locks::take_migration(Mode mode) {
  if (this->mode() != mode) migration_.emplace(path_of(""), this_process(), mode);
}

std::optional<std::string> Locks::take(const std::string& owner, const Wanted& wanted) {
  if (mode() == Mode::exclusive) return std::nullopt;
  for (const auto& [path, what] : paths_of(wanted)) {
    std::string holder;
    try {
      holder = held_.try_emplace(path, owner, path, this_process()).first->second.owner;
      if (holder == owner) continue;
    } catch (const state::LockInUse& in_use) {
      holder = in_use.holder();
    }
    release(owner);
    return fmt::format("{} is held by {}", what, holder);
  }
  return std::nullopt;
}

void Locks::release(const std::string& owner) {
  std::erase_if(held_, [&](const auto& entry) { return entry.second.owner == owner; });
}

bool Locks::is_in_the_way(const Wanted& wanted) const {
  return std::ranges::any_of(paths_of(wanted), [&](const auto& entry) { return held_.contains(entry.first); });
}

bool Locks::renew() {
  bool renewed = migration_->renew();
  for (auto& [path, held] : held_) renewed = held.lock.renew() || renewed;
  return renewed;
}

bool Locks::migration_is_in_use() const { return !migration_ && state::RunLock::holder(path_of("")).has_value(); }

bool Locks::migration_is_taken_whole() const { return !migration_ && state::RunLock::is_held_exclusively(path_of("")); }

Names Locks::busy_phases() const {
  Names phases;
  for (const std::string& name : names_in_folder(folder_)) {
    const std::string path = folder_ + "/" + name;
    if (name.starts_with(kPhasePrefix) && !held_.contains(path) && state::RunLock::holder(path)) {
      phases.push_back(swapped(name.substr(kPhasePrefix.size()), '@', '/'));
    }
  }
  return phases;
}

}  // namespace migrate::app
