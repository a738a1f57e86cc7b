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
#include "orchestrator/engine/run/ad_hoc_program.hpp"
#include "orchestrator/engine/run/refusal.hpp"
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
  return parts.empty() ? "the delay before a retry in " + state.run.phase : join(parts, "; ");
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

class Driver {
 public:
  Driver(Workspace& workspace, Order order, RunObserver& observer, EditWatch* edits)
      : workspace_(workspace),
        log_(workspace.log()),
        observer_(observer),
        edits_(edits),
        phase_(order.phase),
        lane_(order.settings.lane),
        lacks_a_secret_(lacks_a_secret(workspace, order)),
        fleet_(workspace.plan().inventory(), fleet_options_for(workspace, order)),
        engine_(workspace.plan(), log_.recorder(), std::move(order)) {}

  RunResult run() {
    begin_writing();
    engine_.start();
    own_run_ = log_.state().run.started;
    commit_then_send(engine_.take_requests());
    if (!engine_.finished()) observer_.on_admitted();
    while (!engine_.finished()) turn();
    observer_.on_end();
    log_.save_snapshot();
    result_.outcome = engine_.outcome();
    const Exit exit = gravest(result_.outcome);
    const bool needs_a_person =
        exit != Exit::ok && exit != Exit::interrupted && !stopped_only_for_an_edit(result_.outcome);
    if (final_event_ && needs_a_person) notify(workspace_, *final_event_);
    return std::move(result_);
  }

 private:
  void turn() {
    const auto wake_at = engine_.wake_at();
    const Time limit = log_.writing() ? gathering_since_ + kGathering : now() + kIdleTurn;
    auto news = fleet_.wait(std::max(Duration{0}, std::min(limit, wake_at.value_or(limit)) - now()));
    if (fleet_.interrupted()) {
      begin_writing();
      engine_.interrupt();
      return commit_then_send({});
    }
    const bool due = notice_edit() || (wake_at && *wake_at <= now());
    if (!news.empty() || due || (!log_.writing() && log_.refresh())) {
      if (!log_.writing()) gathering_since_ = now();
      begin_writing();
      if (lacks_a_secret_ && lane_ == Lane::live) withhold_unused_output(workspace_.situation(), news);
      engine_.advance(std::move(news));
    }
    auto requests = engine_.take_requests();
    if (log_.writing() && (!requests.empty() || engine_.finished() || now() >= gathering_since_ + kGathering)) {
      commit_then_send(std::move(requests));
    }
    if (now() - last_logged_ >= kSilenceReport) {
      log_milestone("run: waiting for " + describe_open_attempts(log_.state()));
      last_logged_ = now();
    }
    // A terminal that has stopped reading would otherwise hold the write lock for ever.
    if (!log_.writing()) observer_.on_turn();
  }

  // Deleting the lock's file lets a second run begin. The first then gives way, before it decides anything more.
  void begin_writing() {
    if (log_.writing()) return;
    log_.begin();
    const auto give_way = [](const std::string& why) {
      throw state::StoreError(
          fmt::format("the lock's file was deleted while this run held it, and {}. This run has stopped; "
                      "commands that it had started go on, and are picked up",
                      why),
          "migrate status --watch");
    };
    bool renewed = false;
    try {
      renewed = workspace_.renew_run_lock();
    } catch (const state::StoreError& error) {
      give_way(error.what());
    }
    if (renewed && own_run_ && log_.state().run.started != *own_run_) give_way("another run has taken over");
    if (renewed) log_milestone("run: the lock's file had been deleted, and was made again");
  }

  bool notice_edit() {
    if (edits_ == nullptr || !edits_->concerns(workspace_.situation(), phase_)) return false;
    log_milestone("run: the files have been edited, so nothing more starts");
    edits_ = nullptr;
    engine_.note_edit();
    return true;
  }

  // Promise 4.
  void commit_then_send(std::vector<remote::Request> requests) {
    const std::vector<Event> events = log_.commit();
    MIGRATE_ASSERT(log_.recorder().all_taken() && !log_.writing());
    if (!requests.empty()) log_detail("run: sending " + count_of(requests.size(), "request"));
    for (remote::Request& request : requests) fleet_.send(std::move(request));
    if (!events.empty()) last_logged_ = now();
    for (const Event& event : events) follow_up(event);
  }

  void follow_up(const Event& event) {
    observer_.on_event(event);
    const Payload& payload = event.payload;
    if (const auto* ended = std::get_if<AttemptEnded>(&payload)) {
      for (const Attachment& artifact : ended->artifacts) save_artifact(event.step, artifact);
      if (ended->undo) note_undo_warnings(event.step, *ended);
    }
    if (std::holds_alternative<RunEnded>(payload) || std::holds_alternative<Refused>(payload)) {
      final_event_ = stores_no_output() ? without_output(event) : event;
    }
    if (const auto* gate = std::get_if<GatePassed>(&payload)) result_.gate = *gate;
    if (const auto* gate = std::get_if<GateHeld>(&payload)) result_.gate = *gate;
    if (const auto* gate = std::get_if<GateChecked>(&payload)) result_.gate = *gate;
  }

  void note_undo_warnings(const std::string& step, const AttemptEnded& ended) {
    for (const steps::Finding& finding : ended.findings) {
      if (finding.severity != steps::Severity::warning) continue;
      result_.undo_warnings.push_back({Exit::ok, fmt::format("the undo of {} warns: {}", step, describe(finding))});
    }
  }

  bool stores_no_output() const { return lacks_a_secret_ && lane_ == Lane::ad_hoc; }

  void save_artifact(const std::string& step, const Attachment& artifact) {
    if (stores_no_output()) return;
    const std::string folder = log_.folder() + "/artifacts";
    const std::string path = fmt::format("{}/{}-{}", folder, step, file_name(artifact.name));
    std::error_code reported_by_the_write;
    std::filesystem::create_directory(folder, reported_by_the_write);
    state::share_like_its_folder(folder);
    try {
      write_file(path, log_.evidence(artifact.evidence));
      state::share_like_its_folder(path);
      observer_.on_artifact(path);
    } catch (const Failure& failure) {
      workspace_.warn(failure.what());
    }
  }

  Workspace& workspace_;
  EventLog& log_;
  RunObserver& observer_;
  EditWatch* edits_;  // null once there is nothing more to watch for
  std::string phase_;
  Lane lane_;
  bool lacks_a_secret_;
  remote::Fleet fleet_;
  Engine engine_;
  std::optional<Seq> own_run_;  // the event that started it
  Time gathering_since_;
  Time last_logged_ = now();
  std::optional<Event> final_event_;  // for the notify hook
  RunResult result_;
};

}  // namespace

bool stopped_only_for_an_edit(const std::vector<Obstacle>& outcome) {
  const auto has_cause = [&](Cause cause) {
    return std::ranges::find(outcome, cause, &Obstacle::cause) != outcome.end();
  };
  return has_cause(Cause::files_edited) && !has_cause(Cause::step_failed) && !has_cause(Cause::outcome_unknown);
}

RunResult drive(Workspace& workspace, Order order, RunObserver& observer, EditWatch* edits) {
  MIGRATE_ASSERT(workspace.has_run_lock());
  // A reader that goes away, as in `migrate run | head`, must not end a cutover.
  std::signal(SIGPIPE, SIG_IGN);
  if (order.mode == RunMode::check || order.mode == RunMode::exec) {
    order.settings.lane = Lane::ad_hoc;
    EventLog& log = workspace.log();
    forget_reads(order.mode == RunMode::check ? log.begin_check() : log.scratch_state(), workspace.phase(order.phase));
  }
  order.settings.token = state::random_hex(8);
  try {
    order.settings.secrets = read_secrets(workspace.plan().runbook(), steps_ahead(workspace.situation(), order));
    if (lacks_a_secret(workspace, order)) prepare_for_unknown_secrets(workspace, order);
  } catch (const Failure& failure) {
    record_refusal(workspace.log().begin(), order.phase, name_of(order.mode), failure.obstacles());
    workspace.log().commit();
    throw;
  }
  const std::string what = fmt::format("{} {}", name_of(order.mode), order.phase);
  log_milestone(fmt::format("{} started by {}", what, os_login()));
  RunResult result = Driver(workspace, std::move(order), observer, edits).run();
  log_milestone(fmt::format("{} ended with exit {}", what, static_cast<int>(gravest(result.outcome))));
  return result;
}

}  // namespace migrate::app
