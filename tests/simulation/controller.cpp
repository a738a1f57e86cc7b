#include "tests/simulation/controller.hpp"

#include "base/sha256.hpp"
#include "base/text.hpp"
#include "orchestrator/engine/decisions/amend.hpp"
#include "orchestrator/engine/decisions/recovery.hpp"
#include "orchestrator/engine/decisions/sign_off.hpp"
#include "orchestrator/engine/log/codec.hpp"
#include "orchestrator/engine/log/enum_names.hpp"
#include "orchestrator/engine/readiness/blockers.hpp"
#include "orchestrator/engine/readiness/status.hpp"
#include "orchestrator/engine/replay/invariants.hpp"
#include "orchestrator/engine/run/ad_hoc_program.hpp"

namespace migrate::simulation {
namespace {

using engine::RunMode;
using Mode = remote::Launch::Mode;

constexpr int kMostTurns = 5000;

// Stands in for ssh-keygen: only that key gives it for that statement.
std::string signature_of(const engine::State& state, const engine::EventDraft& decision) {
  return sha256(decision_in(decision.payload)->key + statement_of(state.migration, decision));
}

std::string describe(const engine::Event& event) {
  using namespace engine;
  const std::string details =
      std::visit(Overloaded{[](const AttemptStarted& start) {
                              return fmt::format("{} {} try {}{}", join(start.hosts, ","), start.item, start.tries,
                                                 start.undo ? " undo" : "");
                            },
                            [](const AttemptResumed& resumed) { return fmt::format("#{}", resumed.attempt); },
                            [](const CommandStarted& intent) {
                              return fmt::format("#{} {} {} claim {}", intent.attempt, intent.claim.host, intent.key,
                                                 intent.claim.attempt);
                            },
                            [](const CommandEnded& ended) {
                              return fmt::format("#{} {} {} {} {}", ended.attempt, ended.host, ended.key,
                                                 name_of(ended.how), ended.exit_code);
                            },
                            [](const AttemptEnded& ended) {
                              std::string text = fmt::format("#{}", ended.attempt);
                              for (const auto& group : ended.outcomes)
                                text += " " + join(group.hosts, ",") + "=" + name_of(group.state);
                              return text;
                            },
                            [](const ContactLost& lost) { return fmt::format("#{} {}", lost.attempt, lost.host); },
                            [](const HostsReleased& released) {
                              return fmt::format("#{} {}", released.attempt, join(released.hosts, ","));
                            },
                            [](const Skipped& skipped) { return join(skipped.hosts, ","); },
                            [](const ExpectationMissed& missed) { return join(missed.hosts, ","); },
                            [](const Remeasured& again) { return join(again.steps, ","); },
                            [](const auto&) { return std::string(); }},
                 event.payload);
  return fmt::format("#{} {} {} {}", event.seq, type_of(event.payload), event.step.empty() ? event.phase : event.step,
                     details);
}

}  // namespace

Names command_lines(const Obstacle& obstacle) {
  Names lines;
  for (const Advice& advice : obstacle.next) lines.push_back(migrate::command_line(advice));
  return lines;
}

std::string command_line(const Command& command) {
  Names words{command.login + "$",
              "migrate",
              command.verb,
              command.phase,
              command.step,
              command.criterion,
              join(command.hosts, ","),
              command.outcome,
              command.retry_failed ? "--retry-failed" : ""};
  for (const auto& [from, to] : command.renames) words.push_back(fmt::format("--rename {}={}", from, to));
  std::erase(words, "");
  return join(words, " ");
}

Controller::Process::Process(const Controller& controller, const std::string& login, engine::Lane lane)
    : files(controller.files_),
      state(controller.stored_),
      recorder(state, login, [&controller](const std::string& hash) { return controller.evidence_.at(hash); }, lane) {
  recorder.set_time(controller.world_.now);
}

Controller::Controller(World& world, Book book)
    : world_(world),
      hosts_(
          world, history_,
          [this](Execution& execution) {
            ++world_.tally["commands run"];
            check_start(facts(), execution);
          },
          [this](const Execution& execution) { check_sending(facts(), execution); }),
      encodes_(world.dice.chance(10)) {
  edit(std::move(book));
  hosts_.take_names(this->book());
  if (this->book().is_rehearsal) ++world.tally["rehearsals"];
  Process first(*this, "ops", engine::Lane::live);
  first.recorder.record({"", "", engine::MigrationOpened{"simulated", "id", this->book().is_rehearsal}});
  commit(first);
}

void Controller::edit(Book book) {
  if (files_ != nullptr && book.retired.size() > this->book().retired.size()) {
    last_holders_[this->book().name_of(book.retired.back())] = book.retired.back();
  }
  auto plan = load_plan(book);
  files_ = std::make_shared<const Files>(Files{std::move(book), std::move(plan)});
  if (world_.tracing) world_.trace("migration.yaml:\n{}{}", to_yaml(files_->book), to_inventory(files_->book));
  if (running_ == nullptr || order_.verb != "run") return;
  edited_meanwhile_ = true;
  const auto text_in = [&](const Book& one) { return to_yaml(one, one.phase(order_.phase)); };
  if (history_.edited != 0 || text_in(files_->book) == text_in(running_->files->book)) return;
  history_.edited = ++history_.clock;
  history_.edited_at = world_.now;
}

void Controller::note_renaming() {
  backups_.clear();
  note({.verb = "renaming"});
}

std::vector<Obstacle> Controller::perform(const Command& command, const std::function<void()>& meanwhile) {
  if (world_.tracing) world_.trace("{}", command_line(command));
  std::vector<Obstacle> outcome;
  if (command.verb != "run" && command.verb != "check") outcome = decide(command);
  const bool runs = has(Names{"run", "check", "rollback", "abort"}, command.verb) && running_ == nullptr;
  if (runs && outcome.empty()) outcome = run(command, meanwhile);
  for (const Obstacle& obstacle : outcome) {
    world_.trace("  exit {}: {}\n{}", static_cast<int>(obstacle.exit), obstacle.message,
                 join(command_lines(obstacle), "\n"));
  }
  return outcome;
}

std::vector<Obstacle> Controller::status(const std::string& phase) const {
  const engine::Situation situation{*files_->plan, stored_, world_.now};
  return status_of(situation, *situation.plan.find_phase(book().phase(phase).name), review_edits(situation), false)
      .obstacles;
}

Names Controller::names_of(Names machines) const {
  for (std::string& machine : machines) {
    machine = former_names_.contains(machine) ? former_names_.at(machine) : book().name_of(machine);
  }
  return machines;
}

std::string Controller::machine_named(const std::string& name) const {
  const auto former = std::ranges::find(former_names_, name, [](const auto& entry) { return entry.second; });
  return former == former_names_.end() ? book().machine_named(name) : former->first;
}

void Controller::call(const engine::Authority& authority, const Command& command) const {
  const engine::PhasePlan* phase =
      command.phase.empty() ? nullptr : authority.plan().find_phase(book().phase(command.phase).name);
  const engine::StepPlan* step = authority.plan().find_step(command.step);
  const Names names = names_of(command.hosts);
  const auto hosts = names.empty() ? std::nullopt : std::optional(names);
  const std::string& verb = command.verb;
  if (verb == "attest") return attest(authority, *phase, step != nullptr ? command.step : command.criterion);
  if (verb == "approve") return approve(authority, *phase, step, "");
  if (verb == "reject") return reject(authority, *phase);
  if (verb == "waive") return waive(authority, *phase, command.criterion, hosts);
  if (verb == "redo") return redo(authority, *step, hosts);
  if (verb == "exclude") return exclude(authority, current_phase(authority.situation()), names);
  if (verb == "include") return include(authority, current_phase(authority.situation()), names);
  if (verb == "abort") return request_abort(authority);
  if (verb == "rollback") return begin_rollback(authority, *phase);
  if (verb == "amend") return amend(authority, {command.renames, names});
  using engine::Resolution;
  resolve(authority, *step, names,
          command.outcome == "ok"       ? Resolution::ok
          : command.outcome == "failed" ? Resolution::failed
                                        : Resolution::retry);
}

std::vector<Obstacle> Controller::decide(const Command& command) {
  const bool signs = book().has_keys && has(kPeople, command.login);
  const std::string account = signs ? "shared" : command.login;
  Process process(*this, account, engine::Lane::live);
  const auto sign = [&](engine::EventDraft& draft) {
    decision_in(draft.payload)->signature = signature_of(stored_, draft);
  };
  const engine::Caller caller{.login = account,
                              .as = signs ? command.login : "",
                              .reason = "why",
                              .sign = sign,
                              .beside_a_run = running_ != nullptr};
  try {
    call({*process.files->plan, process.recorder, caller}, command);
  } catch (const Failure& failure) {
    return failure.obstacles();
  }
  if (command.verb == "rollback") check_rollback_start(facts(), book().phase(command.phase));
  commit(process);
  note(command);
  return {};
}

void Controller::note(const Command& command) {
  Deed deed{{++history_.clock, stored_.seq}, command};
  if (has(Names{"approve", "reject", "attest"}, command.verb))
    deed.phase_as_written = to_yaml(book(), book().phase(command.phase));
  deed.time = world_.now;
  deed.during_a_run = running_ != nullptr && order_.verb == "run";
  if (const StepSpec* step = book().step(command.step)) {
    deed.step = step->job;
    if (command.verb == "redo" && command.hosts.empty()) {
      deed.hosts = step->hosts;
      std::erase_if(deed.hosts, [&](const auto& host) { return !step->once && history_.is_excluded(host); });
      if (step->once) append(deed.hosts, book().retired);
    }
  }
  history_.deeds.push_back(std::move(deed));
  ++world_.tally[command.verb];
}

std::vector<Obstacle> Controller::run(const Command& command, const std::function<void()>& meanwhile) {
  const RunMode mode = command.verb == "run"        ? RunMode::run
                       : command.verb == "check"    ? RunMode::check
                       : command.verb == "rollback" ? RunMode::rollback
                                                    : RunMode::abort;
  const engine::Lane lane = mode == RunMode::check ? engine::Lane::ad_hoc : engine::Lane::live;
  Process process(*this, command.login, lane);
  const engine::Plan& plan = *process.files->plan;
  const std::string phase = command.phase.empty() ? "" : book().phase(command.phase).name;
  if (mode == RunMode::check) forget_reads(process.state, *plan.find_phase(phase));
  hosts_.take_names(book());
  hosts_.log_in(book().has_accounts ? command.login : "shared");
  const engine::RunSettings settings{
      .token = fmt::format("t{}", ++tokens_), .fanout = world_.dice.pick<std::size_t>({1, 2, 64, 64}), .lane = lane};
  engine::Engine engine(plan, process.recorder, {mode, phase, command.retry_failed, {}, settings});
  running_ = &process;
  order_ = command;
  std::vector<Obstacle> outcome = drive(engine, meanwhile);
  hosts_.hang_up();
  running_ = nullptr;
  edited_meanwhile_ = false;
  history_.edited = 0;
  return outcome;
}

std::vector<Obstacle> Controller::drive(engine::Engine& engine, const std::function<void()>& meanwhile) {
  engine.start();
  for (int turn = 0; turn < kMostTurns; ++turn) {
    if (!end_turn(engine)) return {};
    if (engine.finished()) {
      if (gravest(engine.outcome()) != Exit::interrupted && hosts_.owes_an_answer()) {
        throw Violation{"liveness", "the run has ended, and left a command unattended"};
      }
      return engine.outcome();
    }
    hosts_.misbehave();
    const engine::Seq seen = stored_.seq;
    meanwhile();
    const bool edited = std::exchange(edited_meanwhile_, false) &&
                        engine::bears_on_run({*files_->plan, stored_, world_.now}, book().phase(order_.phase).name);
    if (edited) engine.note_edit();
    std::vector<remote::Notice> news = hosts_.advance_to(world_.now);
    if (news.empty() && stored_.seq == seen && !edited) {
      const auto event = hosts_.next_event();
      const auto wake = engine.wake_at();
      if (!event && !wake) throw Violation{"liveness", "the run waits, and nothing is left to happen"};
      news = hosts_.advance_to(std::max(world_.now, std::min(event.value_or(Time::max()), wake.value_or(Time::max()))));
    }
    running_->recorder.set_time(world_.now);
    if (world_.dice.chance(10) && crashes("Ctrl-C")) {
      engine.interrupt();
    } else {
      engine.advance(std::move(news));
    }
  }
  throw Violation{"liveness", "the run does not end"};
}

bool Controller::crashes(const char* when) {
  if (!world_.dice.chance(world_.weather.crash) || !world_.dice.chance(40)) return false;
  world_.trace("       fault: {}", when);
  ++world_.tally[when];
  return true;
}

bool Controller::end_turn(engine::Engine& engine) {
  if (crashes("crash before a commit")) return false;
  commit(*running_);
  const std::vector<remote::Request> requests = engine.take_requests();
  for (const remote::Request& request : requests) {
    const auto* launch = std::get_if<remote::Launch>(&request);
    if (launch != nullptr && launch->mode == Mode::fresh) note_intent(*launch);
  }
  for (const remote::Request& request : requests) {
    if (crashes(&request == requests.data() ? "crash before sending" : "crash while sending")) return false;
    send(request);
  }
  return requests.empty() || !crashes("crash after sending");
}

void Controller::commit(Process& process) {
  engine::Recorder::Uncommitted uncommitted = process.recorder.take();
  evidence_.merge(uncommitted.evidence);
  for (engine::Event& event : uncommitted.events) {
    if (event.seq != stored_.seq + 1) throw Violation{"store", describe(event) + " does not follow the head"};
    if (encodes_) {
      const std::string body = encode(event);
      Result<engine::Event> decoded = engine::decode(body);
      if (!decoded || encode(*decoded) != body) throw Violation{"store", "this does not read back: " + body};
      event = std::move(*decoded);
    }
    if (world_.tracing) world_.trace("    {}", describe(event));
    check_signature(event);
    stored_.apply(event);
    check_invariants(stored_);
    if (running_ != nullptr && running_ != &process) running_->state.apply(event);
    witness(log_.emplace_back(std::move(event)));
  }
  if (!uncommitted.events.empty()) backups_.push_back(log_.size());
}

void Controller::check_signature(const engine::Event& event) const {
  const engine::Decision* by = decision_in(event.payload);
  if (by == nullptr || by->person.empty() || !book().has_keys) return;
  if (by->key != key_of_person(by->person) || by->signature != signature_of(stored_, event)) {
    throw Violation{"store", describe(event) + " is not what its person signed"};
  }
  ++world_.tally["signatures"];
}

void Controller::learn_former_names(const engine::NamesMoved& moved) {
  for (const auto& [name, former] : moved.set_aside) {
    const auto holder = last_holders_.extract(name);
    if (holder && !former.empty() && has(book().retired, holder.mapped())) former_names_[holder.mapped()] = former;
  }
}

// The few things that the checkers take from the log: the engine's claims, which they then put to the test.
void Controller::witness(const engine::Event& event) {
  std::visit(Overloaded{[&](const engine::CommandStarted& intent) { intents_[key_of(intent.claim)] = event.seq; },
                        [&](const engine::AttemptStarted&) { attempts_began_[event.seq] = ++history_.clock; },
                        [&](const engine::CommandEnded& ended) { ++world_.tally["ended " + name_of(ended.how)]; },
                        [&](const engine::NamesMoved& moved) { learn_former_names(moved); },
                        [&](const engine::HostsReleased&) { ++world_.tally["released hosts"]; },
                        [&](const engine::RunStarted& started) {
                          if (started.mode == RunMode::run || started.mode == RunMode::check) note(order_);
                          run_began_ = history_.clock;
                        },
                        [&](const engine::GatePassed&) {
                          check_gate(facts(), facts().book.phase_named(event.phase));
                          note({.verb = "passed", .phase = facts().book.phase_named(event.phase).id});
                        },
                        [&](const engine::RollbackEnded& ended) {
                          if (ended.left.empty()) check_full_rollback(facts(), facts().book.phase_named(event.phase));
                          note({.verb = "rolled back", .phase = facts().book.phase_named(event.phase).id});
                        },
                        [](const auto&) {}},
             event.payload);
}

void Controller::note_intent(const remote::Launch& launch) {
  const std::string key = key_of(launch.claim);
  if (!intents_.contains(key)) throw Violation{"intent first", key + " is to be sent, and its intent is not stored"};
  if (history_.by_claim.contains(key)) throw Violation{"intent first", key + " is called fresh a second time"};
  const engine::Event& event = log_.at(static_cast<std::size_t>(intents_.at(key) - 1));
  Execution execution{{++history_.clock, event.seq}};
  identify(execution, launch);
  execution.host = facts().book.machine_named(launch.claim.host);
  const StepSpec* step = facts().book.step(execution.job);
  execution.effect = has(Names{"do", "undo", "apply"}, execution.verb) && step != nullptr ? step->effect : Effect::read;
  execution.attempt = std::get<engine::CommandStarted>(event.payload).attempt;
  execution.run = execution.attempt > stored_.last_run ? run_began_ : 0;
  execution.attempt_began = attempts_began_.at(execution.attempt);
  execution.ad_hoc = order_.verb == "check";
  history_.by_claim[key] = &history_.executions[execution.job].emplace_back(execution);
}

void Controller::send(const remote::Request& request) {
  const auto* launch = std::get_if<remote::Launch>(&request);
  if (launch != nullptr && launch->mode != Mode::collect) {
    const Execution& execution = *history_.by_claim.at(key_of(launch->claim));
    const auto& intent = std::get<engine::CommandStarted>(log_.at(static_cast<std::size_t>(execution.seq - 1)).payload);
    if (evidence_.at(intent.script) != launch->script || intent.identity != launch->identity) {
      throw Violation{"intent first", execution.name() + " is not what its intent says"};
    }
    check_request(facts(), execution);
  }
  hosts_.send(request);
}

void Controller::wait(Duration duration) {
  hosts_.misbehave();
  hosts_.advance_to(world_.now + duration);
}

void Controller::restore_older_log() {
  if (backups_.empty()) return;
  wait(std::chrono::seconds(kLatestArrivalSeconds));
  const int back = world_.dice.below(std::min<std::size_t>(backups_.size(), 40));
  backups_.erase(backups_.end() - back, backups_.end());
  log_.resize(backups_.back());
  world_.trace("       fault: the log is restored from a copy that ends at #{}", log_.size());
  stored_ = {};
  for (const engine::Event& event : log_) stored_.apply(event);
  history_.forget_after(stored_.seq);
  std::erase_if(intents_, [&](const auto& intent) { return intent.second > stored_.seq; });
  note({.verb = "restore"});
}

}  // namespace migrate::simulation
