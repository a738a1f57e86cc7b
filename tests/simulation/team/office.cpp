#include "tests/simulation/team/office.hpp"

#include "inventory/load.hpp"
#include "orchestrator/engine/decisions/recovery.hpp"
#include "orchestrator/engine/decisions/work_under_way.hpp"
#include "orchestrator/engine/log/codec.hpp"
#include "orchestrator/engine/log/enum_names.hpp"
#include "orchestrator/engine/readiness/side_by_side.hpp"
#include "orchestrator/engine/replay/invariants.hpp"
#include "orchestrator/engine/replay/snapshot.hpp"
#include "steps/binding/bind_steps.hpp"
#include "steps/binding/check_metrics.hpp"

namespace migrate::simulation::team {
namespace {

using namespace engine;

std::unique_ptr<const Plan> load(const Script& script) {
  const auto source = [](const char* path, std::string text) {
    return std::make_shared<const SourceFile>(SourceFile{path, std::move(text)});
  };
  Diagnostics diagnostics;
  auto hosts = parse_inventory(source("hosts.ini", "login\n[gpu]\nh[1:4]\n"), diagnostics);
  auto draft = load::load_runbook(source("migration.yaml", script.yaml), diagnostics);
  if (hosts && draft) {
    steps::bind_steps(*draft, &*hosts, diagnostics);
    steps::check_metrics(*draft, diagnostics);
  }
  if (!diagnostics.empty()) throw Violation{"generator", render(diagnostics.errors().front())};
  return std::make_unique<const Plan>(Migration{std::move(draft->runbook), std::move(*hosts)});
}

bool overlap(const Names& one, const Names& other) {
  return std::ranges::any_of(one, [&](const std::string& name) { return has(other, name); });
}

}  // namespace

struct Office::Process {
  Process(const Office& office, int its_number, const Order& its_order, LockNeeds its_locks)
      : number(its_number),
        order(its_order),
        locks(std::move(its_locks)),
        state(office.stored_),
        recorder(state, "ana", [&office](const std::string& hash) { return office.evidence_.at(hash); }),
        engine(*office.plan_, recorder, its_order) {}

  int number;
  Order order;
  LockNeeds locks;
  State state;
  Recorder recorder;
  Engine engine;
};

Office::Office(World& world, const Script& script)
    : world_(world),
      script_(script),
      plan_(load(script)),
      referee_(script),
      site_(world, script, [this](Execution& execution) { referee_.on_start(execution, errand_); }),
      encodes_(world.dice.chance(10)) {
  State first;
  Recorder recorder(first, "ana", {});
  recorder.record({"", "", MigrationOpened{"team", "id"}});
  commit(recorder);
}

Office::~Office() = default;

Names Office::busy_phases(const Process* except) const {
  Names busy;
  for (const Process& process : processes_) {
    if (&process != except && script_.concurrent) append(busy, process.locks.phases);
  }
  return busy;
}

bool Office::is_locked_out(const LockNeeds& needs) const {
  return std::ranges::any_of(processes_, [&](const Process& process) {
    return !script_.concurrent || process.locks.phases.empty() || overlap(needs.phases, process.locks.phases) ||
           overlap(needs.named, process.locks.named);
  });
}

std::vector<Obstacle> Office::decide(const Decide& decision, bool needs_the_lock) {
  if (needs_the_lock && is_locked_out({})) return {work_under_way("the migration is in use")};
  State state = stored_;
  Recorder trial(state, world_.dice.pick<std::string>({"ana", "ben", "cho"}), {});
  trial.set_time(world_.now);
  const Caller caller{.login = "ben",
                      .reason = "why",
                      .beside_a_run = !script_.concurrent && running() > 0,
                      .busy = busy_phases(nullptr)};
  try {
    decision(Authority(*plan_, trial, caller));
    refuse_to_disturb(situation(), caller.busy, Recorder(trial).take().events);
  } catch (const Failure& failure) {
    if (failure.obstacles().front().cause == Cause::work_under_way)
      ++world_.tally["decisions that would disturb a run"];
    return failure.obstacles();
  }
  if (!caller.busy.empty()) ++world_.tally["decisions beside a run"];
  commit(trial);
  return {};
}

std::vector<Obstacle> Office::start(Order order) {
  LockNeeds needs = locks_for(situation(), order);
  if (is_locked_out(needs) || (order.phase.empty() && running() > 0)) {
    ++world_.tally["runs that were locked out"];
    return {work_under_way("a lock is held")};
  }
  if (order.mode == RunMode::rollback) {
    auto refusal = decide(
        [&](const Authority& authority) { begin_rollback(authority, *plan_->find_phase(order.phase), order.item); });
    if (!refusal.empty()) return refusal;
    referee_.on_rollback(order.phase, order.item, order.retry_failed);
  }
  if (running() > 0) ++world_.tally["runs side by side"];
  order.busy = busy_phases(nullptr);
  order.settings.token = fmt::format("run{}", ++started_);
  order.settings.fanout = static_cast<std::size_t>(world_.dice.between(1, 4));
  Process& process = processes_.emplace_back(*this, started_, order, std::move(needs));
  process.recorder.set_time(world_.now);
  process.engine.start();
  end_turn(process);
  return {};
}

void Office::catch_up(Process& process) const {
  while (process.state.seq < stored_.seq) process.state.apply(log_[static_cast<std::size_t>(process.state.seq)]);
  process.recorder.set_time(world_.now);
}

void Office::take_a_turn() {
  std::vector<Process*> all;
  for (Process& process : processes_) all.push_back(&process);
  std::rotate(all.begin(), all.begin() + world_.dice.below(all.size()), all.end());
  std::optional<Time> next = site_.next_event();
  for (Process* process : all) {
    std::vector<remote::Notice> news = site_.news_for(process->number);
    const auto wake_at = process->engine.wake_at();
    if (wake_at) next = std::min(next.value_or(*wake_at), *wake_at);
    if (news.empty() && process->state.seq == stored_.seq && !(wake_at && *wake_at <= world_.now)) continue;
    catch_up(*process);
    process->engine.advance(std::move(news));
    return end_turn(*process);
  }
  if (!next) throw Violation{"liveness", "a run waits, and nothing will ever wake it"};
  world_.now = std::max(world_.now, *next);
  site_.settle();
  site_.misbehave();
}

bool Office::crashes(const char* when) {
  if (!world_.dice.chance(world_.weather.crash)) return false;
  world_.trace("       fault: a controller crashes {}", when);
  if (running() > 1) ++world_.tally["crashes beside another run"];
  return true;
}

void Office::end_turn(Process& process) {
  bool is_alive = !crashes("before a commit");
  if (is_alive) commit(process.recorder);
  errand_ = {process.order.phase, process.order.mode == RunMode::rollback, process.order.item};
  const std::vector<remote::Request> requests = process.engine.take_requests();
  const std::size_t sent = !is_alive                  ? 0
                           : crashes("while sending") ? world_.dice.below(requests.size() + 1)
                                                      : requests.size() + 1;
  is_alive = is_alive && sent > requests.size();
  for (std::size_t index = 0; index < std::min(sent, requests.size()); ++index)
    site_.send(process.number, requests[index]);
  if (is_alive && !process.engine.finished()) return;
  outcome_ = is_alive ? process.engine.outcome() : std::vector<Obstacle>{};
  for (const Obstacle& obstacle : outcome_) world_.trace("        says: {}", obstacle.message);
  site_.hang_up(process.number);
  processes_.remove_if([&](const Process& one) { return &one == &process; });
}

void Office::commit(Recorder& recorder) {
  Recorder::Uncommitted uncommitted = recorder.take();
  evidence_.merge(uncommitted.evidence);
  for (Event& event : uncommitted.events) {
    if (world_.tracing) world_.trace("    #{} {}", event.seq, encode(event).substr(0, 260));
    log_.push_back(encodes_ ? *decode(encode(event)) : std::move(event));
    stored_.apply(log_.back());
    witness(log_.back());
  }
  if (uncommitted.events.empty()) return;
  check_invariants(stored_);
  if (encodes_ && world_.dice.chance(5)) stored_ = read_snapshot(write_snapshot(stored_, "hash"))->state;
}

void Office::witness(const Event& event) {
  const auto count = [&](const char* what) { ++world_.tally[what]; };
  std::visit(
      Overloaded{
          [&](const RunStarted& run) {
            if (run.mode == RunMode::run) referee_.on_run(event.phase, run.retry_failed);
          },
          [&](const ItemsListed& listed) {
            Names items;
            for (const ListedItem& item : listed.items) items.push_back(item.key);
            count("found lists");
            referee_.on_list(event.step, items);
          },
          [&](const ItemFailed& failed) { count("failed items"), referee_.on_item_failed(event.step, failed.item); },
          [&](const ItemLeft& left) { count("items left by rule"), referee_.on_left(event.step, left.item, true); },
          [&](const LeftBehind& left) {
            count("items left by an owner"), referee_.on_left(event.step, left.item, false);
          },
          [&](const ItemRetried& retried) { count("retried items"), referee_.on_retried(event.step, retried.item); },
          [&](const Restarted& restarted) {
            count("restarted items"), referee_.on_restart(event.phase, event.step, restarted.item);
          },
          [&](const GatePassed&) { referee_.on_passed(event.phase); },
          [&](const GateReopened&) { referee_.on_reopened(event.phase); },
          [&](const RollbackEnded& rollback) {
            Names passed;
            for (const auto& [id, phase] : stored_.phases) {
              if (phase.passed()) passed.push_back(id);
            }
            count(!rollback.item.empty()                    ? "rolled back items"
                  : script_.phase(event.phase).wave.empty() ? "rolled back phases"
                                                            : "rolled back waves");
            referee_.on_rolled_back(event.phase, rollback.item, passed);
          },
          [&](const Resolved& resolved) {
            // The person has looked at the host, and has ended what they found.
            site_.stop([&](const Execution& one) {
              return one.place.step->id == event.step && has(resolved.hosts, one.host) &&
                     (resolved.item.empty() || one.item == resolved.item);
            });
            referee_.on_resolve(event.step, resolved.hosts, resolved.item, resolved.outcome == Resolution::ok,
                                resolved.outcome == Resolution::failed);
          },
          [&](const Redone& redone) { referee_.on_redo(event.step, redone.hosts, redone.item); },
          [&](const Excluded& excluded) { referee_.on_exclusion(excluded.hosts, true); },
          [&](const Included& included) { referee_.on_exclusion(included.hosts, false); },
          [&](const Repeated&) { count("rounds"), referee_.on_repeat(); }, [](const auto& /*any other*/) {}},
      event.payload);
}

}  // namespace migrate::simulation::team
