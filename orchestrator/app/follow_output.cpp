#include "orchestrator/app/follow_output.hpp"

#include <fmt/core.h>

#include <array>
#include <memory>

#include "base/text.hpp"
#include "orchestrator/app/secrets.hpp"

namespace migrate::app {
namespace {

using namespace engine;

class Follower {
 public:
  Follower(Workspace& workspace, const OutputFilter& filter, const OutputListener& listener)
      : workspace_(workspace),
        step_(workspace.step(filter.step)),
        filter_(filter),
        listener_(listener),
        fleet_(workspace.plan().inventory(), workspace.fleet_options(read_secrets(workspace.plan().runbook()))) {}

  Exit follow() {
    for (const auto& [id, attempt] : workspace_.state().attempts) first_attempt_ = std::min(first_attempt_, id);
    while (true) {
      const bool run_alive = has(workspace_.phases_in_use(), step_.phase.id());
      workspace_.log().refresh();
      watch_running();
      hand_over_missed();
      listener_.on_pause();
      const Situation situation = workspace_.situation();
      const bool more_may_come =
          run_alive && situation.state.run_of(step_.phase.id()).started != 0 && !StepView(situation, step_).complete();
      if (watching_ == 0 && !more_may_come) return Exit::ok;
      fleet_.wait(std::chrono::milliseconds(100));
      if (fleet_.interrupted()) return Exit::interrupted;
    }
  }

 private:
  bool wanted(const std::string& host) const {
    return !host.empty() && (!filter_.hosts || filter_.hosts->contains(host));
  }

  void hand_over(const std::string& host, std::string_view text, bool is_stderr) const {
    for (const auto line : split_lines(text)) listener_.on_line(host, line, is_stderr);
  }

  void watch(const remote::Claim& claim) {
    constexpr std::size_t kLongestLine = 65536;
    const auto pending = std::make_shared<std::array<std::string, 2>>();
    ++watching_;
    const auto on_output = [this, pending, host = claim.host](std::string_view text, bool is_stderr) {
      std::string& held = (*pending)[is_stderr ? 1 : 0].append(text);
      const std::size_t whole = held.size() > kLongestLine ? held.size() : held.rfind('\n') + 1;
      hand_over(host, std::string_view(held).substr(0, whole), is_stderr);
      held.erase(0, whole);
    };
    const auto on_end = [this, pending, host = claim.host](const std::optional<std::string>& trouble) {
      hand_over(host, (*pending)[0], false);
      hand_over(host, (*pending)[1], true);
      if (trouble) workspace_.warn(fmt::format("{}: {}", host, *trouble));
      --watching_;
    };
    fleet_.watch(claim, {on_output, on_end});
  }

  void watch_running() {
    for (const auto& [id, attempt] : workspace_.state().attempts) {
      for (const auto& [key, command] : attempt.running) {
        const bool known_host = workspace_.plan().inventory().find(command.claim.host) != nullptr;
        if (attempt.step == step_.id() && filter_.takes_item(attempt.start.item) && wanted(command.claim.host) &&
            known_host && shown_.emplace(id, key).second)
          watch(command.claim);
      }
    }
  }

  void hand_over_missed() {
    const state::Store* store = workspace_.log().store();
    if (store == nullptr || read_to_ == workspace_.state().seq) return;
    const std::string marker = fmt::format(R"("step":"{}")", step_.id());
    std::set<Seq> latest;
    for (const auto& [item, row] : workspace_.state().step(step_.id()).by_item) {
      for (const HostProgress& progress : row) {
        if (filter_.takes_item(item)) latest.insert(progress.started);
      }
    }
    store->scan(read_to_, [&](const state::StoredEvent& stored) {
      if (stored.seq > workspace_.state().seq || !contains(stored.body, marker)) return;
      const Event event = decode_event(stored);
      const auto* ended = std::get_if<CommandEnded>(&event.payload);
      if (ended == nullptr || event.lane != Lane::live || !wanted(ended->host)) return;
      const bool is_latest =
          (filter_.item.empty() && ended->attempt >= first_attempt_) || latest.contains(ended->attempt);
      if (!is_latest || !shown_.emplace(ended->attempt, command_id(ended->host, ended->key)).second) return;
      hand_over(ended->host, workspace_.log().evidence(ended->out), false);
      hand_over(ended->host, workspace_.log().evidence(ended->err), true);
    });
    read_to_ = workspace_.state().seq;
  }

  Workspace& workspace_;
  const StepPlan& step_;
  const OutputFilter& filter_;
  const OutputListener& listener_;
  remote::Fleet fleet_;
  std::set<std::pair<Seq, std::string>> shown_;  // by attempt and command
  Seq first_attempt_ = workspace_.state().seq;
  Seq read_to_ = 0;
  int watching_ = 0;
};

}  // namespace

Exit follow_output(Workspace& workspace, const OutputFilter& filter, const OutputListener& listener) {
  return Follower(workspace, filter, listener).follow();
}

}  // namespace migrate::app
