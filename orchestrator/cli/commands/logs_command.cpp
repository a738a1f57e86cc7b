#include <fmt/core.h>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/cli/answer.hpp"
#include "orchestrator/cli/load.hpp"
#include "orchestrator/cli/output_log.hpp"
#include "orchestrator/cli/session.hpp"
#include "orchestrator/cli/views.hpp"

namespace migrate::cli {
namespace {

using namespace engine;

// Follows a step from a process of its own, by reading the hosts' spools, so it works beside a run, a detached run
// or none. Commands that ended before it saw them come from the log.
class Follower {
 public:
  Follower(Session& session, const StepPlan& step, const OutputLog::Filter& filter)
      : session_(session),
        step_(step),
        filter_(filter),
        fleet_(session.plan().inventory(), session.fleet_options(session.secrets())) {}

  Exit follow() {
    for (const auto& [id, attempt] : session_.state().attempts) first_attempt_ = std::min(first_attempt_, id);
    while (true) {
      const bool run_alive = session_.run_alive();
      session_.ledger().refresh();
      watch_running();
      print_missed();
      show_live({});
      const Situation situation = session_.situation();
      const bool more_may_come =
          run_alive && situation.state.run.phase == step_.phase.id() && !StepView(situation, step_).complete();
      if (watching_ == 0 && !more_may_come) return Exit::ok;
      fleet_.wait(std::chrono::milliseconds(100));
      if (fleet_.interrupted()) return Exit::interrupted;
    }
  }

 private:
  bool wanted(const std::string& host) const {
    return !host.empty() && (!filter_.hosts || filter_.hosts->contains(host));
  }

  void print_lines(const std::string& host, std::string_view text, bool is_stderr) const {
    for (const auto line : split_lines(text)) {
      if (session_.invocation().json) {
        print_json(Value::Map{{"host", host}, {"stream", is_stderr ? "stderr" : "stdout"}, {"line", line}});
        continue;
      }
      print(host + ": ", Style::faint);
      print_line(line);
    }
  }

  void watch(const remote::Claim& claim) {
    constexpr std::size_t kLongestLine = 65536;
    const auto pending = std::make_shared<std::array<std::string, 2>>();
    ++watching_;
    const auto on_output = [this, pending, host = claim.host](std::string_view text, bool is_stderr) {
      std::string& held = (*pending)[is_stderr ? 1 : 0].append(text);
      const std::size_t whole = held.size() > kLongestLine ? held.size() : held.rfind('\n') + 1;
      print_lines(host, std::string_view(held).substr(0, whole), is_stderr);
      held.erase(0, whole);
    };
    const auto on_end = [this, pending, host = claim.host](const std::optional<std::string>& trouble) {
      print_lines(host, (*pending)[0], false);
      print_lines(host, (*pending)[1], true);
      if (trouble) print_warning(fmt::format("{}: {}", host, *trouble));
      --watching_;
    };
    fleet_.watch(claim, {on_output, on_end});
  }

  void watch_running() {
    for (const auto& [id, attempt] : session_.state().attempts) {
      for (const auto& [key, command] : attempt.running) {
        const bool known_host = session_.plan().inventory().find(command.claim.host) != nullptr;
        if (attempt.step == step_.id() && wanted(command.claim.host) && known_host && shown_.emplace(id, key).second)
          watch(command.claim);
      }
    }
  }

  void print_missed() {
    const state::Store* store = session_.ledger().store();
    if (store == nullptr || read_to_ == session_.state().seq) return;
    const std::string marker = fmt::format(R"("step":"{}")", step_.id());
    const Situation situation = session_.situation();
    const StepView view(situation, step_);
    store->scan(read_to_, [&](const state::Event& event) {
      if (event.seq > session_.state().seq || !contains(event.body, marker)) return;
      const Entry entry = decode_event(event);
      const auto* ended = std::get_if<CommandEnded>(&entry.record);
      if (ended == nullptr || entry.lane != Lane::live || !wanted(ended->host)) return;
      const bool is_latest =
          ended->attempt >= first_attempt_ || std::ranges::any_of(step_.items, [&](const Item& item) {
            return view.unit(ended->host, item.key).started == ended->attempt;
          });
      if (!is_latest || !shown_.emplace(ended->attempt, command_id(ended->host, ended->key)).second) return;
      print_lines(ended->host, session_.ledger().evidence(ended->out), false);
      print_lines(ended->host, session_.ledger().evidence(ended->err), true);
    });
    read_to_ = session_.state().seq;
  }

  Session& session_;
  const StepPlan& step_;
  const OutputLog::Filter& filter_;
  remote::Fleet fleet_;
  std::set<std::pair<Seq, std::string>> shown_;  // by attempt and command
  Seq first_attempt_ = session_.state().seq;
  Seq read_to_ = 0;
  int watching_ = 0;
};

Exit logs(const Invocation& invocation) {
  Session session(invocation, Session::Access::read);
  const StepPlan& step = session.step(invocation.text("step"));
  OutputLog::Filter filter{step.id(), std::nullopt, invocation.has("--check") ? Lane::aside : Lane::live,
                           invocation.has("--all")};
  if (invocation.has("--hosts")) {
    const Names hosts = select_hosts(session.plan().inventory(), invocation.text("--hosts"));
    filter.hosts.emplace(hosts.begin(), hosts.end());
  }
  if (invocation.has("--follow")) return Follower(session, step, filter).follow();

  const OutputLog output(session.ledger(), filter);
  if (!invocation.json && invocation.has("--diff")) output.print_differences();
  if (!invocation.json && !invocation.has("--diff")) output.print();
  Names running;
  for (const auto& [id, attempt] : session.state().attempts) {
    if (attempt.step == step.id()) append(running, attempt.start.hosts);
  }
  std::vector<Obstacle> notes;
  if (!running.empty())
    notes.push_back(
        {Exit::ok, "it has not ended on " + fold_nodes(running), fmt::format("migrate logs {} --follow", step.id())});
  if (running.empty() && output.empty())
    notes.push_back({Exit::ok, fmt::format("step {} has run no command", step.id()), "migrate status"});
  return answer(invocation, Value::Map{{"step", step.id()}, {"outputs", invocation.json ? output.json() : Value()}},
                notes);
}

}  // namespace

Command logs_command() {
  return {"logs",
          "Show a step's output, with hosts that printed the same folded together",
          {{"step", "STEP", "The step's id", true},
           {"--hosts", "HOSTS", "Only these hosts"},
           {"--diff", "", "Show how the odd hosts differ from the majority"},
           {"-f,--follow", "", "Show output as it comes"},
           {"--all", "", "Every attempt, not only the latest"},
           {"--check", "", "What it printed under `migrate check`"}},
          {"migrate logs kernel", "migrate logs versions --diff", "migrate logs copy --follow"},
          logs};
}

}  // namespace migrate::cli
