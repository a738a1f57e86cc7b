#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/lists.hpp"
#include "runbooks/model/effect.hpp"
#include "tests/simulation/world.hpp"

// A generated runbook with concurrent phases, groups, found lists and waves, as the checkers know it.
namespace migrate::simulation::team {

inline const Names kNodes{"h1", "h2", "h3", "h4"};
inline const Names kJobs{"a", "b", "c", "d", "e"};
inline constexpr const char* kLogin = "login";

struct Step {
  enum class Where { login, nodes, item };
  std::string id;
  Effect effect = Effect::change;
  Where where = Where::login;
  bool has_undo = false;
  bool retries = false;
  std::string takes;  // the step whose output for the same item it is given

  bool needs_undoing() const { return effect == Effect::change || has_undo; }
};

// One step, or a group.
struct Part {
  enum class Items { none, written, found, hosts };
  std::string id;  // of a group; else empty
  std::vector<Step> steps;
  Items items = Items::none;
  std::string finder;  // the step that gives its list
  Names done_by;       // the groups that its items must have come through, the nearest last
  int parallel = 1;
  int batch = 0;
  int max_failures = -1;
  bool undoes_failures = false;
  int leave_behind = 0;

  const std::string& name() const { return id.empty() ? steps.front().id : id; }
};

// One wave of a phase. Its ids are whole, as in "p1/pilot".
struct Phase {
  std::string id;
  std::string wave;
  Names after;
  Names ancestors;
  std::string waits_for;
  Names locks;
  Names nodes;
  std::vector<Part> parts;
  bool automatic = false;
};

struct Place {
  const Phase* phase = nullptr;
  const Part* part = nullptr;
  const Step* step = nullptr;
};

struct Script {
  bool concurrent = false;
  std::vector<Phase> phases;
  std::string yaml;

  const Phase& phase(const std::string& id) const;
  Place place_of(const std::string& step_or_group) const;
  Names from(const std::string& phase) const;  // it and those that follow it
};

Script write_script(Dice& dice);
Names hosts_of(const Place& place, const std::string& item);

}  // namespace migrate::simulation::team
