#include "tests/simulation/operator.hpp"

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "tests/simulation/controller.hpp"
#include "tests/simulation/renaming.hpp"

namespace migrate::simulation {
namespace {

constexpr int kMostCalmCommands = 400;

// Each fault is absent from many seeds, since one that is always there hides others.
Weather forecast(Dice& dice) {
  const auto rate = [&](int most) { return dice.chance(60) ? dice.between(1, most) : 0; };
  return {rate(10), rate(8), rate(3), rate(2), rate(25), rate(60), rate(15), rate(12), rate(40), rate(100)};
}

// The people at the keyboard.
class Operator {
 public:
  explicit Operator(World& world) : world_(world), dice_(world.dice), controller_(world, generate_book(dice_)) {}

  void weather_the_storm() {
    world_.weather = forecast(dice_);
    for (int left = dice_.between(5, 40); left > 0; --left) {
      controller_.wait(dice_.seconds(dice_.chance(4) ? 7200 : dice_.chance(50) ? 60 : 2));
      if (dice_.chance(world_.weather.restore)) controller_.restore_older_log();
      if (dice_.chance(world_.weather.edit)) edit();
      if (dice_.chance(world_.weather.renaming)) rename();
      if (dice_.chance(world_.weather.meddling) || is_over()) {
        perform(whim({"run", "run", "check", "rollback", "rollback", "abort", "resolve", "resolve", "redo", "redo",
                      "exclude", "include", "amend", "attest", "approve", "reject", "waive"}));
      } else {
        follow_advice();
      }
    }
  }

  void finish() {
    world_.trace("the faults stop");
    world_.weather = {};
    calm_ = true;
    for (int left = kMostCalmCommands; left > 0; --left) {
      controller_.wait(dice_.seconds(20));
      if (is_over()) return;
      follow_advice();
    }
    throw Violation{"liveness", "the advice does not lead to the end"};
  }

 private:
  const Book& book() const { return controller_.book(); }

  std::string due_phase() const {
    for (const PhaseSpec& phase : book().phases) {
      if (!controller_.has_passed(phase.id)) return phase.id;
    }
    for (const PhaseSpec& phase : book().phases) {
      if (!controller_.status(phase.id).empty()) return phase.id;
    }
    return "";
  }

  bool is_over() const { return due_phase().empty(); }

  void perform(const Command& command) {
    advice_ = controller_.perform(command, [this] {
      // People step in when a run stalls, and that is when a lapsed permission matters.
      if (const auto phase = controller_.stalled_phase(); phase && dice_.chance(world_.weather.meddling)) {
        ++world_.tally["rejections of a stalled run"];
        controller_.perform({.verb = "reject", .login = someone_for("reject"), .phase = *phase});
      }
      if (!dice_.chance(4)) return;
      if (dice_.chance(2 * world_.weather.edit)) edit();
      if (dice_.chance(world_.weather.meddling))
        controller_.perform(whim({"abort", "attest", "approve", "reject", "waive"}));
    });
  }

  void edit() {
    Book edited = book();
    const std::string what = edit_book(edited, dice_);
    world_.trace("an edit {}", what);
    ++world_.tally["edits"];
    controller_.edit(std::move(edited));
    advice_.clear();
  }

  // One at a time: where a name and the work behind it change together, nothing could tell what is what.
  void rename() {
    const Command plain{.verb = "amend", .login = "ben"};
    if (!controller_.perform(plain).empty()) return;
    const Book before = book();
    auto renaming = draw_renaming(before, controller_.history(), dice_);
    if (!renaming) return;
    world_.trace("an edit gives {}", renaming->what);
    controller_.edit(renaming->book);
    controller_.note_renaming();
    const Command& amend = renaming->amend;
    const bool needs_no_word = amend.hosts.empty() && amend.renames.empty();
    if (needs_no_word && dice_.chance(25)) controller_.perform(whim({"run", "rollback"}), [] {});
    // The word may come later, unless it could then be taken for the answer to an older doubt.
    const bool can_wait = !amend.hosts.empty() && before.retired.empty() && !controller_.has_open_attempts();
    if (can_wait && dice_.chance(50)) controller_.perform(plain);
    if (amend_as_advised(amend)) {
      ++world_.tally[renaming->what];
    } else {
      controller_.edit(before);
    }
    controller_.note_renaming();
    advice_.clear();
  }

  bool amend_as_advised(Command amend) {
    const std::vector<Obstacle> refusal = controller_.perform(amend);
    if (refusal.empty()) return true;
    if (refusal.front().cause != Cause::looks_renamed) return false;
    const std::string advice = command_lines(refusal.front()).front();
    for (const std::string_view word : split_words(advice)) {
      if (const auto ids = split(word, '='); ids.size() == 2) amend.renames.emplace(ids[0], ids[1]);
    }
    return controller_.perform(amend).empty();
  }

  void widen_closed_windows() {
    Book edited = book();
    for (PhaseSpec& phase : edited.phases) {
      if (!phase.window || phase.window->second > world_.now) continue;
      phase.window->second = floor<std::chrono::seconds>(world_.now + std::chrono::minutes(calm_ ? 6000 : 5));
    }
    controller_.edit(std::move(edited));
  }

  std::string someone_for(const std::string& verb) {
    if (verb == "run" || verb == "check") return dice_.chance(25) ? "ana" : "ops";
    if (!calm_ && dice_.chance(8)) return dice_.pick<std::string>({"ops", "ana", "cy", "dee"});
    return dice_.pick(verb == "attest" ? book().facility : book().platform);
  }

  // Any command of these verbs, whether or not it makes sense now.
  Command whim(const Names& verbs) {
    Command command{.verb = dice_.pick(verbs)};
    const std::string& verb = command.verb;
    command.login = someone_for(verb);
    if (verb == "abort" || verb == "amend") return command;
    const Names host{dice_.pick(book().hosts)};
    if (verb == "exclude" || verb == "include") return {.verb = verb, .login = command.login, .hosts = host};

    const PhaseSpec phase = dice_.pick(book().phases);
    const StepSpec step = dice_.pick(phase.steps);
    command.phase = phase.id;
    command.retry_failed = (verb == "run" || verb == "rollback") && dice_.chance(40);
    if (verb == "resolve" || verb == "redo" || (verb == "approve" && step.irreversible) ||
        (verb == "attest" && step.action == Action::manual)) {
      command.step = step.id;
    } else if (verb == "attest" || verb == "waive") {
      command.criterion = dice_.pick(phase.criteria).id;
    }
    if (verb == "resolve" || ((verb == "redo" || verb == "waive") && dice_.chance(50))) command.hosts = host;
    if (verb == "resolve") command.outcome = any_outcome();
    return command;
  }

  std::string any_outcome() { return dice_.pick<std::string>({"ok", "failed", "retry"}); }

  // Nothing for a line that only shows things, and in calm for an exception, which would hide a dead end.
  std::optional<Command> read_line(std::string_view line) {
    Names words;
    for (const std::string_view word : split_words(line)) words.emplace_back(word);
    if (words.size() < 3 || has(words, "--dry-run") || has(words, "--same-machines")) return std::nullopt;
    Command command{.verb = words[1], .login = someone_for(words[1]), .retry_failed = has(words, "--retry-failed")};
    const auto option = [&](const std::string& name) {
      return has(words, name) ? *++std::ranges::find(words, name) : "";
    };
    const auto hosts_in = [&](std::string text) {
      std::erase(text, '\'');
      Names hosts = text.empty() ? Names{} : *expand_nodes(text);
      for (std::string& host : hosts) host = controller_.machine_named(host);
      return hosts;
    };
    const std::string& verb = command.verb;
    if (has(words, "--as")) command.login = option("--as");
    command.hosts = hosts_in(option("--hosts"));
    command.outcome = contains(option("--outcome"), "|") ? any_outcome() : option("--outcome");
    if (verb == "resolve" || verb == "redo") {
      command.step = words[2];
    } else if (verb == "include" || (verb == "exclude" && !calm_)) {
      command.hosts = words[2] == "HOSTS" ? book().hosts : hosts_in(words[2]);
    } else if (has(Names{"run", "rollback", "attest", "approve"}, verb) || (verb == "waive" && !calm_)) {
      command.phase = book().phase_named(words[2]).id;
      command.step = option("--step");
      if (verb == "attest" || verb == "waive")
        (book().step(words[3]) != nullptr ? command.step : command.criterion) = words[3];
    } else if (verb != "amend" && verb != "abort") {
      return std::nullopt;
    }
    if (command.step.empty()) return command;
    const PhaseSpec* home = book().phase_of(command.step);
    if (home == nullptr) return std::nullopt;  // it was removed during the run that gave the advice
    command.phase = home->id;
    return command;
  }

  // What only a person can see: that a window must be moved, that a host is wanted back, or that the majority is wrong.
  void use_judgement(const Obstacle& obstacle, std::vector<Command>& choices) {
    if (obstacle.cause == Cause::window_closed) widen_closed_windows();
    if (contains(obstacle.message, "needs two subjects") || contains(obstacle.message, "no values")) {
      choices.push_back({.verb = "include", .login = "ben", .hosts = book().hosts});
    }
    const auto words = split_words(obstacle.message);
    if (contains(obstacle.message, "expected stdout the same") && words.at(1) == "step") {
      choices.push_back({.verb = "redo",
                         .login = "ben",
                         .phase = book().phase_named(std::string(words[0])).id,
                         .step = std::string(words[2])});
    }
    // A removed step and a new one of the same kind look like a rename, so the new one is written another way.
    if (obstacle.cause == Cause::looks_renamed) {
      choices.clear();
      Book edited = book();
      for (PhaseSpec& phase : edited.phases) {
        for (StepSpec& step : phase.steps) {
          if (step.id == words.at(1)) step.action = Action::run;
        }
      }
      controller_.edit(std::move(edited));
    }
  }

  void follow_advice() {
    const std::string due = due_phase();
    if (advice_.empty() && dice_.chance(30)) advice_ = controller_.status(due);
    std::vector<Command> choices;
    for (const Obstacle& obstacle : advice_) {
      for (const std::string& line : command_lines(obstacle)) {
        if (auto command = read_line(line)) choices.push_back(std::move(*command));
      }
      use_judgement(obstacle, choices);
    }
    perform(choices.empty() ? Command{.verb = "run", .login = someone_for("run"), .phase = due} : dice_.pick(choices));
  }

  World& world_;
  Dice& dice_;
  Controller controller_;
  std::vector<Obstacle> advice_;  // what the last command printed
  bool calm_ = false;
};

}  // namespace

void simulate(std::uint64_t seed, Tally& tally, bool tracing) {
  World world{Dice(seed), tally, tracing};
  Operator people(world);
  people.weather_the_storm();
  people.finish();
}

}  // namespace migrate::simulation
