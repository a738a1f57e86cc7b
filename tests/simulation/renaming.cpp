#include "tests/simulation/renaming.hpp"

namespace migrate::simulation {
namespace {

// Each alters the book, and is false when it finds no place to.
class Renamer {
 public:
  Renamer(Renaming& renaming, const History& history, Dice& dice)
      : book_(renaming.book), amend_(renaming.amend), history_(history), dice_(dice) {}

  bool rename_step() {
    StepSpec& step = any_step();
    amend_.renames[step.id] = step.id + "r";
    step.id += "r";
    return true;
  }

  bool swap_steps() {
    StepSpec& one = any_step();
    StepSpec& other = any_step();
    std::swap(one.id, other.id);
    if (dice_.chance(40)) amend_.renames = {{one.id, other.id}, {other.id, one.id}};
    return &one != &other;
  }

  bool remove_a_step() {
    PhaseSpec& phase = any_phase();
    return remove_step(book_, phase, phase.steps.begin() + dice_.below(phase.steps.size()));
  }

  bool reuse_step_id() {
    StepSpec step = generate_step(book_, {}, dice_);
    step.id = book_.removed.back().second.id;
    book_.removed.pop_back();
    any_phase().steps.push_back(step);
    return true;
  }

  bool bring_step_back() {
    auto [phase, step] = book_.removed.back();
    // One that returns with other values than it ran with is new work, as far as anyone can tell.
    if (step.env_edits + step.script_edits > 0) return false;
    book_.removed.pop_back();
    std::erase_if(step.hosts, [&](const std::string& host) { return has(book_.retired, host); });
    std::ranges::find(book_.phases, phase, &PhaseSpec::id)->steps.push_back(step);
    return step.hosts.size() > 1 || step.action == Action::manual;
  }

  bool rename_phase() {
    PhaseSpec& phase = any_phase();
    phase.name += "r";
    if (dice_.chance(50)) ++any_of(phase.steps).env_edits;
    return true;
  }

  bool swap_phases() {
    PhaseSpec& one = any_phase();
    PhaseSpec& other = any_phase();
    const bool can_be_told_apart = &one != &other && is_recognisable(one) && is_recognisable(other);
    std::swap(one.name, other.name);
    return can_be_told_apart;
  }

  bool relabel_items() {
    StepSpec& step = any_step();
    if (step.labels.empty()) return false;
    if (dice_.chance(50)) {
      std::swap(step.labels[0], step.labels[1]);
    } else {
      any_of(step.labels) += "r";
    }
    return true;
  }

  // The name passes to new work, and the old work stays under another name, or goes if it only measured.
  bool reuse_item_name() {
    StepSpec& step = any_step();
    if (step.labels.empty() || step.items.size() > 2) return false;
    if (!step.reads()) {
      step.items.push_back(step.items.front());
      step.labels.emplace_back("z");
    }
    step.items.front() += "n";
    return true;
  }

  bool rename_host() {
    const std::string machine = any_machine();
    book_.host_names[machine] = book_.name_of(machine) + "r";
    return true;
  }

  bool swap_hosts() {
    const std::string one = any_machine();
    const std::string other = any_machine();
    const std::string name = book_.name_of(one);
    book_.host_names[one] = book_.name_of(other);
    book_.host_names[other] = name;
    return one != other;
  }

  bool readdress_host() {
    const std::string machine = any_machine();
    ++book_.readdressings[machine];
    amend_.hosts = {machine};
    return true;
  }

  bool replace_machine() {
    const std::string old = any_machine();
    const std::string fresh = fmt::format("m{}", book_.retired.size() + 1);
    book_.host_names[fresh] = book_.name_of(old);
    book_.host_names[old] = "gone-" + old;
    book_.retired.push_back(old);
    std::ranges::replace(book_.hosts, old, fresh);
    for (PhaseSpec& phase : book_.phases) {
      for (StepSpec& step : phase.steps) std::ranges::replace(step.hosts, old, fresh);
    }
    return !history_.is_excluded(old);
  }

  // Ben stays, to make the amendments.
  bool change_owners() {
    if (dice_.chance(30)) {
      book_.facility = {book_.facility.front() == "dee" ? "fay" : "dee"};
    } else {
      book_.platform.back() = book_.platform.back() == "cy" ? "eve" : "cy";
    }
    return true;
  }

 private:
  template <typename T>
  T& any_of(std::vector<T>& all) {
    return all[static_cast<std::size_t>(dice_.below(all.size()))];
  }
  // Edits to a phase that has not begun are not on record, so nothing ties a word from before them to its new steps.
  bool is_recognisable(const PhaseSpec& phase) const {
    const auto is_of_phase = [&](const Deed& deed) { return deed.phase == phase.id; };
    const auto is_outdated = [&](const Deed& deed) {
      return is_of_phase(deed) && deed.phase_as_written != to_yaml(book_, phase);
    };
    return history_.last("run", is_of_phase) != 0 ||
           history_.last("reject", is_outdated) + history_.last("attest", is_outdated) == 0;
  }

  PhaseSpec& any_phase() { return any_of(book_.phases); }
  StepSpec& any_step() { return any_of(any_phase().steps); }
  // Not the first, which the simulated kinds borrow by its name.
  std::string any_machine() { return dice_.pick(Names(book_.hosts.begin() + 1, book_.hosts.end())); }

  Book& book_;
  Command& amend_;
  const History& history_;
  Dice& dice_;
};

}  // namespace

std::optional<Renaming> draw_renaming(const Book& book, const History& history, Dice& dice) {
  static const std::vector<std::pair<const char*, bool (Renamer::*)()>> kinds{
      {"renamed steps", &Renamer::rename_step},    {"swapped steps", &Renamer::swap_steps},
      {"renamed phases", &Renamer::rename_phase},  {"swapped phases", &Renamer::swap_phases},
      {"renamed items", &Renamer::relabel_items},  {"reused item names", &Renamer::reuse_item_name},
      {"renamed hosts", &Renamer::rename_host},    {"swapped hosts", &Renamer::swap_hosts},
      {"new addresses", &Renamer::readdress_host}, {"replaced machines", &Renamer::replace_machine},
      {"new owners", &Renamer::change_owners},     {"removed steps", &Renamer::remove_a_step}};
  // These need a step to have been removed, so a seed that has one makes the most of it.
  static const decltype(kinds) after_a_removal{{"reused step ids", &Renamer::reuse_step_id},
                                               {"returned steps", &Renamer::bring_step_back}};
  const auto [what, alter] = dice.pick(!book.removed.empty() && dice.chance(60) ? after_a_removal : kinds);
  Renaming renaming{what, book};
  renaming.amend.login = "ben";
  Renamer renamer(renaming, history, dice);
  return (renamer.*alter)() ? std::optional(renaming) : std::nullopt;
}

}  // namespace migrate::simulation
