#include "tests/orchestrator/engine/migration_in_memory.hpp"

#include <fmt/core.h>

#include <stdexcept>

#include "base/text.hpp"
#include "inventory/load.hpp"
#include "orchestrator/engine/decisions/recovery.hpp"
#include "orchestrator/engine/log/codec.hpp"
#include "orchestrator/engine/replay/invariants.hpp"
#include "orchestrator/engine/run/ad_hoc_program.hpp"
#include "steps/binding/bind_steps.hpp"
#include "steps/binding/check_metrics.hpp"

namespace migrate::engine {
namespace {

constexpr const char* kHeading =
    "version: 1\nname: test\ninventory: hosts.ini\npeople: {ana: {}, ben: {}, cy: {}, dee: {}}\n";
constexpr const char* kOwners = "owners: {platform: {people: [ana, ben]}, facility: {people: [dee]}}\n";

Source source_of(const char* path, std::string text) {
  return std::make_shared<const SourceFile>(SourceFile{path, std::move(text)});
}

}  // namespace

// One `migrate` process, which reads the files and the log when it starts.
struct MigrationInMemory::Process {
  Process(const MigrationInMemory& migration, const std::string& login, Lane lane)
      : plan(migration.plan_),
        state(migration.stored_),
        recorder(state, login, [&migration](const std::string& hash) { return migration.evidence_.at(hash); }, lane) {
    recorder.set_time(migration.now_);
  }

  std::shared_ptr<const Plan> plan;
  State state;
  Recorder recorder;
  std::unique_ptr<Engine> engine;
};

MigrationInMemory::MigrationInMemory() : now_(*parse_time("2030-01-01T00:00:00Z")) {
  Process first(*this, "ops", Lane::live);
  first.recorder.record({"", "", MigrationOpened{"test", "id"}});
  commit(first);
}

MigrationInMemory::~MigrationInMemory() = default;

void MigrationInMemory::write_runbook(const std::string& yaml, const std::string& inventory) {
  Diagnostics diagnostics;
  auto hosts = parse_inventory(source_of("hosts.ini", inventory), diagnostics);
  const std::string whole = kHeading + std::string(contains(yaml, "owners:") ? "" : kOwners) + yaml;
  auto draft = load::load_runbook(source_of("migration.yaml", whole), diagnostics);
  if (hosts && draft) {
    steps::bind_steps(*draft, &*hosts, diagnostics);
    steps::check_metrics(*draft, diagnostics);
  }
  if (!diagnostics.empty()) throw std::invalid_argument(render(diagnostics.errors().front()));
  plan_ = std::make_shared<const Plan>(Migration{std::move(draft->runbook), std::move(*hosts)});
}

PhaseStatus MigrationInMemory::status(const std::string& phase) const {
  return status_of(situation(), this->phase(phase), review_edits(situation()), running_ != nullptr);
}

// Each event goes through its stored form.
void MigrationInMemory::commit(Process& process) {
  Recorder::Uncommitted uncommitted = process.recorder.take();
  evidence_.merge(uncommitted.evidence);
  for (const Event& recorded : uncommitted.events) {
    const Event& event = events_.emplace_back(*decode(encode(recorded)));
    stored_.apply(event);
    check_invariants(stored_);
    if (running_ && running_.get() != &process) running_->state.apply(event);
  }
}

std::vector<Obstacle> MigrationInMemory::decide(const std::string& login,
                                                const std::function<void(const Authority&)>& decision) {
  Process process(*this, login, Lane::live);
  const Caller caller{.login = login, .reason = "why", .beside_a_run = running_ != nullptr};
  try {
    decision(Authority(*plan_, process.recorder, caller));
  } catch (const Failure& failure) {
    return failure.obstacles();
  }
  commit(process);
  tell({});
  return {};
}

void MigrationInMemory::start(Order order, const std::string& login) {
  order.settings.token = fmt::format("run{}", ++runs_);
  order.settings.lane = order.mode == RunMode::check ? Lane::ad_hoc : Lane::live;
  running_ = std::make_unique<Process>(*this, login, order.settings.lane);
  if (order.mode == RunMode::check) forget_reads(running_->state, phase(order.phase));
  running_->engine = std::make_unique<Engine>(*running_->plan, running_->recorder, std::move(order));
  running_->engine->start();
  end_turn();
}

void MigrationInMemory::end_turn() {
  commit(*running_);
  append(requests_, running_->engine->take_requests());
  if (!running_->engine->finished()) return;
  outcome_ = running_->engine->outcome();
  running_.reset();
}

void MigrationInMemory::tell(std::vector<remote::Notice> news) {
  if (!running_) return;
  running_->recorder.set_time(now_);
  running_->engine->advance(std::move(news));
  end_turn();
}

void MigrationInMemory::wait(Duration duration) {
  now_ += duration;
  tell({});
}

void MigrationInMemory::interrupt() {
  running_->engine->interrupt();
  end_turn();
}

void MigrationInMemory::kill() { running_.reset(); }

std::vector<Obstacle> MigrationInMemory::run(const std::string& phase, const std::string& login) {
  start({RunMode::run, phase}, login);
  return see_through();
}

std::vector<Obstacle> MigrationInMemory::roll_back(const std::string& phase) {
  commands_run.clear();
  auto refusal = decide("ana", [&](const Authority& by) { begin_rollback(by, this->phase(phase)); });
  if (!refusal.empty()) return refusal;
  start({RunMode::rollback, phase}, "ana");
  return see_through();
}

std::vector<Obstacle> MigrationInMemory::see_through() {
  commands_run.clear();
  while (!outcome_) {
    std::vector<remote::Notice> news;
    for (const remote::Request& request : take_requests()) {
      if (const auto* connect = std::get_if<remote::Connect>(&request)) {
        news.emplace_back(remote::Connected{
            connect->host, {"spool", boot_ids.contains(connect->host) ? boot_ids.at(connect->host) : "boot"}});
        continue;
      }
      const auto& launch = std::get<remote::Launch>(request);
      std::string values;
      for (const auto& [name, value] : launch.env) values += name.starts_with("MIGRATE_") ? "" : " " + value;
      commands_run.push_back(launch.script + values + " on " + launch.claim.host);
      news.emplace_back(remote::Finished{.claim = launch.claim, .out = output[launch.claim.host]});
    }
    if (news.empty()) throw std::logic_error("the run waits, and has asked for nothing");
    tell(std::move(news));
  }
  return *take_outcome();
}

std::vector<Cause> causes_of(const std::vector<Obstacle>& obstacles) {
  std::vector<Cause> causes;
  causes.reserve(obstacles.size());
  for (const Obstacle& obstacle : obstacles) causes.push_back(obstacle.cause);
  return causes;
}

std::string text_of(const std::vector<Obstacle>& obstacles) {
  std::string text;
  for (const Obstacle& obstacle : obstacles) {
    if (!obstacle.message.empty())
      text += fmt::format("exit {}: {}\n", static_cast<int>(obstacle.exit), obstacle.message);
    for (const Advice& advice : obstacle.next) text += fmt::format("next: {}\n", command_line(advice));
  }
  return text;
}

}  // namespace migrate::engine
