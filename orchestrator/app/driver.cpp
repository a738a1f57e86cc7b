#include "orchestrator/app/driver.hpp"

#include <fmt/core.h>

#include <csignal>
#include <filesystem>

#include "base/assert.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/app/diagnostic_log.hpp"
#include "orchestrator/app/notify.hpp"
#include "orchestrator/app/secrets.hpp"
#include "orchestrator/app/withholding.hpp"
#include "orchestrator/engine/log/enum_names.hpp"
#include "orchestrator/engine/readiness/explain.hpp"
#include "orchestrator/engine/readiness/side_by_side.hpp"
#include "orchestrator/engine/run/ad_hoc_program.hpp"
#include "orchestrator/engine/run/refusal.hpp"
#include "runbooks/model/wave_names.hpp"
#include "state/sharing.hpp"

namespace migrate::app {
namespace {

using namespace engine;
using std::chrono::milliseconds;

// How often an idle run looks for an `abort` and lets the observer redraw. News from a host never waits for it.
constexpr Duration kIdleTurn = milliseconds(200);
// How long results that start nothing may wait for more to share their commit.
constexpr Duration kGathering = milliseconds(50);
// How often the diagnostic log says what a run without news is waiting for.
constexpr Duration kSilenceReport = std::chrono::seconds(10);

// "step copy on gpu[01-04] for 3m20s"
std::string describe_open_attempts(const State& state) {
  struct Waiting {
    Time since = Time::max();
    Names hosts;
  };
  std::map<std::string, Waiting> by_step;
  for (const auto& [id, attempt] : state.attempts) {
    if (attempt.out_of_reach) continue;
    Waiting& waiting = by_step[attempt.step];
    waiting.since = std::min(waiting.since, attempt.began);
    for (const auto& [key, command] : attempt.running) waiting.hosts.push_back(command.claim.host);
  }
  Names parts;
  for (const auto& [step, waiting] : by_step) {
    parts.push_back(fmt::format("step {} {} for {}", step,
                                waiting.hosts.empty() ? "connecting or pausing" : "on " + fold_nodes(waiting.hosts),
                                format_duration(std::chrono::floor<std::chrono::seconds>(now() - waiting.since))));
  }
  return parts.empty() ? "the delay before a retry" : join(parts, "; ");
}

bool lacks_a_secret(const Workspace& workspace, const Order& order) {
  return order.settings.secrets.size() < workspace.plan().runbook().secrets.size();
}

remote::FleetOptions fleet_options_for(const Workspace& workspace, const Order& order) {
  remote::FleetOptions options = workspace.fleet_options(order.settings.secrets);
  options.entrusted = entrusted_secrets(workspace.plan(), order.settings.secrets);
  options.has_unknown_secrets = lacks_a_secret(workspace, order);
  return options;
}

void prepare_for_unknown_secrets(Workspace& workspace, const Order& order) {
  const auto unknown = unknown_secrets(workspace.plan().runbook(), order.settings.secrets);
  if (order.mode == RunMode::run) require_maskable_values(workspace.situation(), workspace.phase(order.phase), unknown);
  if (order.settings.lane == Lane::ad_hoc) workspace.log().withhold_output();
  for (const UnknownSecret& secret : unknown) {
    workspace.warn(fmt::format("the secret {} cannot be masked, since {}; {}", secret.name, secret.why,
                               order.settings.lane == Lane::ad_hoc
                                   ? "no output is stored"
                                   : "scripts' output is stored only where the runbook uses it"));
  }
}

void note_undo_warnings(RunResult& result, const std::string& step, const AttemptEnded& ended) {
  for (const steps::Finding& finding : ended.findings) {
    if (finding.severity != steps::Severity::warning) continue;
    result.undo_warnings.push_back({Exit::ok, fmt::format("the undo of {} warns: {}", step, describe(finding))});
  }
}

const remote::Claim* claim_in(const remote::Notice& notice) {
  if (const auto* started = std::get_if<remote::Started>(&notice)) return &started->claim;
  const auto* finished = std::get_if<remote::Finished>(&notice);
  return finished == nullptr ? nullptr : &finished->claim;
}

}  // namespace

struct Driver::Run {
  Run(Workspace& workspace, const Order& order, RunObserver& its_observer)
      : phase(order.phase),
        mode(order.mode),
        name(lock_owner(order)),
        observer(its_observer),
        engine(workspace.plan(), workspace.log().recorder(), order) {}

  std::string phase;
  RunMode mode;
  std::string name;
  RunObserver& observer;
  Engine engine;
  Seq started = 0;
  bool knows_of_an_edit = false;
  std::optional<Event> final_event;  // for the notify hook
  RunResult result;
};

Driver::Driver(Workspace& workspace, EditWatch* edits)
    : workspace_(workspace), log_(workspace.log()), edits_(edits), progress_(log_.folder()) {
  // A reader that goes away, as in `migrate run | head`, must not end a cutover.
  std::signal(SIGPIPE, SIG_IGN);
}

Driver::~Driver() = default;

void Driver::prepare(Order& order) {
  if (order.mode == RunMode::check || order.mode == RunMode::exec) {
    MIGRATE_ASSERT(idle());
    order.settings.lane = lane_ = Lane::ad_hoc;
    forget_reads(order.mode == RunMode::check ? log_.begin_check() : log_.scratch_state(),
                 workspace_.phase(order.phase));
  }
  order.settings.token = state::random_hex(8);
  try {
    order.settings.secrets = read_secrets(workspace_.plan().runbook(), steps_ahead(workspace_.situation(), order));
    if (lacks_a_secret(workspace_, order)) prepare_for_unknown_secrets(workspace_, order);
  } catch (const Failure& failure) {
    record_refusal(log_.begin(), order.phase, name_of(order.mode), failure.obstacles());
    log_.commit();
    workspace_.locks().release(lock_owner(order));
    throw;
  }
  if (fleet_) return;
  lacks_a_secret_ = lacks_a_secret(workspace_, order);
  remote::FleetOptions options = fleet_options_for(workspace_, order);
  options.on_progress = [this](const remote::Claim& claim, std::string_view line) { progress_.publish(claim, line); };
  fleet_.emplace(workspace_.plan().inventory(), std::move(options));
}

void Driver::start(Order order, RunObserver& observer) {
  MIGRATE_ASSERT(workspace_.locks().mode() && (idle() || between_writes()));
  take_locks(workspace_, order);
  const auto look_for_runs = [&] {
    order.busy = workspace_.locks().busy_phases();
    for (const Run& run : runs_) order.busy.push_back(run.phase);
  };
  look_for_runs();
  prepare(order);
  log_milestone(fmt::format("{} started by {}", lock_owner(order), os_login()));
  begin_writing();
  look_for_runs();  // again, now that no other can begin unseen
  Run& run = runs_.emplace_back(workspace_, order, observer);
  run.engine.start();
  run.started = log_.state().last_run;
  note_author(run);
  const bool admitted = !run.engine.finished();
  commit_then_send();
  if (admitted) observer.on_admitted();
}

void Driver::note_author(Run& run) {
  if (authors_.empty() || authors_.back().first < log_.state().seq) authors_.emplace_back(log_.state().seq, &run);
  for (remote::Request& request : run.engine.take_requests()) requests_.push_back(std::move(request));
}

std::optional<Time> Driver::wake_at() const {
  std::optional<Time> earliest;
  for (const Run& run : runs_) {
    if (const auto time = run.engine.wake_at(); time && (!earliest || *time < *earliest)) earliest = time;
  }
  return earliest;
}

void Driver::turn() {
  const auto wake_at = this->wake_at();
  const Time limit = log_.writing() ? gathering_since_ + kGathering : now() + kIdleTurn;
  auto news = fleet_->wait(std::max(Duration{0}, std::min(limit, wake_at.value_or(limit)) - now()));
  if (fleet_->interrupted()) return interrupt();
  const bool due = notice_edits() || (wake_at && *wake_at <= now());
  if (!news.empty() || due || (!log_.writing() && log_.refresh())) {
    if (!log_.writing()) gathering_since_ = now();
    begin_writing();
    advance(std::move(news));
  }
  const bool any_finished = std::ranges::any_of(runs_, [](const Run& run) { return run.engine.finished(); });
  if (log_.writing() && (!requests_.empty() || any_finished || now() >= gathering_since_ + kGathering))
    commit_then_send();
  if (now() - last_logged_ >= kSilenceReport) {
    log_milestone("run: waiting for " + describe_open_attempts(log_.state()));
    last_logged_ = now();
  }
  // A terminal that has stopped reading would otherwise hold the write lock for ever.
  if (log_.writing()) return;
  for (Run& run : runs_) run.observer.on_turn();
}

// News of a link is for every run, and news of a command for the run that awaits it.
void Driver::advance(std::vector<remote::Notice> news) {
  if (lacks_a_secret_ && lane_ == Lane::live) withhold_unused_output(workspace_.situation(), news);
  std::vector<std::vector<remote::Notice>> shares(runs_.size());
  for (remote::Notice& notice : news) {
    const remote::Claim* claim = claim_in(notice);
    if (std::holds_alternative<remote::Finished>(notice)) progress_.withdraw(*claim);
    auto share = shares.begin();
    for (const Run& run : runs_) {
      if (claim == nullptr) share->push_back(notice);
      if (claim != nullptr && run.engine.awaits(*claim)) {
        share->push_back(std::move(notice));
        break;
      }
      ++share;
    }
  }
  auto share = shares.begin();
  for (Run& run : runs_) {
    run.engine.advance(std::move(*share++));
    note_author(run);
  }
}

void Driver::interrupt() {
  begin_writing();
  for (Run& run : runs_) {
    run.engine.interrupt();
    note_author(run);
  }
  requests_.clear();
  commit_then_send();
}

// Deleting a lock's file lets a second run begin. The first then gives way, before it decides anything more.
void Driver::begin_writing() {
  if (log_.writing()) return;
  log_.begin();
  const auto give_way = [](const std::string& why) {
    throw state::StoreError(
        fmt::format("the lock's file was deleted while this run held it, and {}. This run has stopped; "
                    "commands that it had started go on, and are picked up",
                    why),
        "migrate status --watch");
  };
  try {
    if (!workspace_.locks().renew()) return;
  } catch (const state::StoreError& error) {
    give_way(error.what());
  }
  const bool is_alone = workspace_.locks().mode() == Locks::Mode::exclusive;
  for (const Run& run : runs_) {
    const Seq latest = is_alone ? log_.state().last_run : log_.state().run_of(run.phase).started;
    if (latest != run.started && (is_alone || lane_ == Lane::live)) give_way("another run has taken over");
  }
  log_milestone("run: the lock's file had been deleted, and was made again");
}

bool Driver::notice_edits() {
  if (edits_ == nullptr) return false;
  Names unaware;
  for (const Run& run : runs_) {
    if (!run.knows_of_an_edit) unaware.push_back(run.phase);
  }
  const Names concerned = edits_->concerned(workspace_.situation(), std::move(unaware));
  for (Run& run : runs_) {
    if (!has(concerned, run.phase)) continue;
    log_milestone("run: the files have been edited, so nothing more starts in " + run.phase);
    run.knows_of_an_edit = true;
    run.engine.note_edit();
  }
  return !concerned.empty();
}

// Promise 4.
void Driver::commit_then_send() {
  const std::vector<Event> events = log_.commit();
  MIGRATE_ASSERT(log_.recorder().all_taken() && !log_.writing());
  if (!requests_.empty()) log_detail("run: sending " + count_of(requests_.size(), "request"));
  for (remote::Request& request : std::exchange(requests_, {})) fleet_->send(std::move(request));
  if (!events.empty()) last_logged_ = now();
  for (const Event& event : events) {
    while (authors_.front().first < event.seq) authors_.pop_front();
    follow_up(*authors_.front().second, event);
  }
  authors_.clear();
  runs_.remove_if([this](Run& run) {
    if (run.engine.finished()) retire(run);
    return run.engine.finished();
  });
}

void Driver::follow_up(Run& run, const Event& event) {
  run.observer.on_event(event);
  const Payload& payload = event.payload;
  if (const auto* ended = std::get_if<AttemptEnded>(&payload)) {
    for (const Attachment& artifact : ended->artifacts) save_artifact(run, event.step, artifact);
    if (ended->undo) note_undo_warnings(run.result, event.step, *ended);
  }
  if (std::holds_alternative<RunEnded>(payload) || std::holds_alternative<Refused>(payload)) {
    run.final_event = stores_no_output() ? without_output(event) : event;
  }
  if (const auto* gate = std::get_if<GatePassed>(&payload)) run.result.gate = *gate;
  if (const auto* gate = std::get_if<GateHeld>(&payload)) run.result.gate = *gate;
  if (const auto* gate = std::get_if<GateChecked>(&payload)) run.result.gate = *gate;
}

void Driver::retire(Run& run) {
  workspace_.locks().release(run.name);
  run.observer.on_end();
  log_.save_snapshot();
  run.result.outcome = run.engine.outcome();
  const Exit exit = gravest(run.result.outcome);
  const bool needs_a_person =
      exit != Exit::ok && exit != Exit::interrupted && !stopped_only_for_an_edit(run.result.outcome);
  if (run.final_event && needs_a_person) notify(workspace_, *run.final_event);
  log_milestone(fmt::format("{} ended with exit {}", run.name, static_cast<int>(exit)));
  ended_.push_back({run.phase, std::move(run.result)});
}

// Each wave has a folder, and each round, so that no file replaces another.
void Driver::save_artifact(Run& run, const std::string& step, const Attachment& artifact) {
  if (stores_no_output()) return;
  const std::vector<Round>& rounds = log_.state().rounds;
  std::string folder = log_.folder();
  for (const std::string& name : {std::string("artifacts"), rounds.empty() ? "" : rounds.back().label, wave_of(step)}) {
    if (name.empty()) continue;
    folder += "/" + name;
    std::error_code reported_by_the_write;
    std::filesystem::create_directory(folder, reported_by_the_write);
    state::share_like_its_folder(folder);
  }
  const std::string path = fmt::format("{}/{}-{}", folder, without_wave(step), file_name(artifact.name));
  try {
    write_file(path, log_.evidence(artifact.evidence));
    state::share_like_its_folder(path);
    run.observer.on_artifact(path);
  } catch (const Failure& failure) {
    workspace_.warn(failure.what());
  }
}

std::string lock_owner(const Order& order) { return fmt::format("{} {}", name_of(order.mode), order.phase); }

void take_locks(Workspace& workspace, const Order& order) {
  if (auto in_the_way = workspace.locks().take(lock_owner(order), locks_for(workspace.situation(), order))) {
    throw Failure(std::vector{work_under_way(fmt::format("cannot {}: {}", lock_owner(order), *in_the_way))});
  }
}

bool stopped_only_for_an_edit(const std::vector<Obstacle>& outcome) {
  const auto has_cause = [&](Cause cause) {
    return std::ranges::find(outcome, cause, &Obstacle::cause) != outcome.end();
  };
  return has_cause(Cause::files_edited) && !has_cause(Cause::step_failed) && !has_cause(Cause::outcome_unknown);
}

RunResult drive(Workspace& workspace, Order order, RunObserver& observer) {
  Driver driver(workspace, nullptr);
  driver.start(std::move(order), observer);
  while (!driver.idle()) driver.turn();
  return std::move(driver.take_ended().front().result);
}

}  // namespace migrate::app
