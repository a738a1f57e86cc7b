#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/lists.hpp"
#include "runbooks/model/effect.hpp"
#include "tests/simulation/world.hpp"

namespace migrate::engine {
class Plan;
}

// A generated runbook as its author means it. The engine sees only the YAML made from it, and the checkers only this.
namespace migrate::simulation {

inline constexpr int kGoodValue = 100;  // what a healthy command prints
inline constexpr int kFloor = 90;       // of criteria and `expect`
inline constexpr int kWhenFloor = 50;
inline constexpr Duration kMaxAge = std::chrono::minutes(30);
inline constexpr Duration kMinAge = std::chrono::minutes(1);

inline bool in_rack_a(const std::string& host) { return host != "h2"; }

enum class Action { run, manual, drain_each, drain_all, survey };
enum class When { always, rack_a, source_is_high };
enum class Expect { nothing, floor, same };

struct StepSpec {
  std::string job;  // what it does, which a rename leaves alone
  std::string id;
  Action action = Action::run;
  Effect effect = Effect::change;
  Names hosts;
  Names items{""};     // what each does
  Names labels;        // their names, where they are written as maps
  std::string source;  // the job whose value its `when` or its `env` takes
  When when = When::always;
  Expect expect = Expect::nothing;
  int batch = 0;
  int max_failures = -1;
  int attempts = 1;
  bool once = false;
  bool undo = false;
  bool irreversible = false;
  bool reboot = false;
  bool rehearse = false;
  int script_edits = 0;
  int env_edits = 0;

  bool reads() const { return effect == Effect::read; }
  std::string script() const;
  std::string revision() const { return fmt::format("{}/{}", script(), env_edits); }
};

enum class Test { floor, same, baseline, max_age, min_age, attest };

struct CriterionSpec {
  std::string id;
  Test test = Test::attest;
  std::string job;
  std::string baseline;
};

struct PhaseSpec {
  std::string id;         // which a rename leaves alone
  std::string name = id;  // its id in the file
  Names after;
  Names before;  // all that it follows, however indirectly
  std::optional<std::pair<Time, Time>> window;
  std::vector<StepSpec> steps;
  std::vector<CriterionSpec> criteria;
  int approvals = 0;
  bool independent = false;
};

struct Book {
  Names hosts;  // the machines
  std::vector<PhaseSpec> phases;
  int jobs = 0;
  std::map<std::string, std::string> host_names;          // by machine, where it is not the machine's own
  std::map<std::string, int> readdressings;               // by machine
  Names retired;                                          // machines whose names have passed to others
  std::vector<std::pair<std::string, StepSpec>> removed;  // with their phases

  // The platform layer owns every phase and approves; the facility layer attests and does the manual steps.
  Names platform{"ana", "ben", "cy"};
  Names facility{"dee"};
  bool has_keys = false;      // people decide from one shared account, and sign
  bool has_accounts = false;  // each operator logs in to the hosts as themselves
  bool is_rehearsal = false;

  std::string name_of(const std::string& machine) const;
  std::string machine_named(const std::string& name) const;
  Names names_of(Names machines) const;
  const PhaseSpec& phase_named(const std::string& name) const {
    return *std::ranges::find(phases, name, &PhaseSpec::name);
  }

  const PhaseSpec& phase(const std::string& id) const { return *std::ranges::find(phases, id, &PhaseSpec::id); }
  // By job or by id; null when it has been removed.
  const StepSpec* step(const std::string& name) const;
  const PhaseSpec* phase_of(const std::string& name) const;
};

inline const Names kPeople{"ana", "ben", "cy", "dee", "eve", "fay"};
std::string key_of_person(const std::string& person);

Book generate_book(Dice& dice);
StepSpec generate_step(Book& book, const std::vector<StepSpec>& sources, Dice& dice);
std::string edit_book(Book& book, Dice& dice);                                         // says what it did
bool remove_step(Book& book, PhaseSpec& phase, std::vector<StepSpec>::iterator step);  // false if it is needed
std::string to_inventory(const Book& book);
std::string to_yaml(const Book& book);
std::string to_yaml(const Book& book, const PhaseSpec& phase);
std::shared_ptr<const engine::Plan> load_plan(const Book& book);

}  // namespace migrate::simulation
