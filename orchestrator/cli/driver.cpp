#include "orchestrator/cli/driver.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <csignal>

#include "base/text.hpp"
#include "orchestrator/cli/console.hpp"
#include "orchestrator/cli/diagnostic_log.hpp"
#include "orchestrator/cli/load.hpp"
#include "orchestrator/cli/notify.hpp"
#include "orchestrator/cli/progress_view.hpp"
#include "orchestrator/cli/system.hpp"

namespace migrate::cli {
namespace {

using namespace engine;
using std::chrono::milliseconds;

constexpr int kDefaultFanout = 64;
// How often an idle run looks for an `abort` and redraws. News from a host never waits for it.
constexpr Duration kIdleTurn = milliseconds(200);
// How long results that start nothing may wait for more to share their commit.
constexpr Duration kGathering = milliseconds(50);

void save_artifacts(const Session& session, const Entry& entry, const AttemptEnded& ended) {
  for (const Attachment& artifact : ended.artifacts) {
    const std::string folder = session.ledger().folder() + "/artifacts";
    mkdir(folder.c_str(), 0777);
    const std::string path =
        fmt::format("{}/{}-{}", folder, entry.step, artifact.name.substr(artifact.name.rfind('/') + 1));
    try {
      write_file(path, session.ledger().evidence(artifact.evidence));
      if (!session.invocation().json) print_line("    wrote " + path, Style::faint);
    } catch (const Failure& failure) {
      print_warning(failure.what());
    }
  }
}

class Driver {
 public:
  Driver(Session& session, Order order)
      : session_(session),
        ledger_(session.ledger()),
        fleet_(session.plan().inventory(), session.fleet_options(order.settings.secrets)),
        view_(session, order.mode),
        engine_(session.plan(), ledger_.journal(), std::move(order)) {}

  Driven run(const std::function<void()>& on_start) {
    ledger_.begin();
    engine_.start();
    commit_then_send(engine_.take_requests());
    if (on_start && !engine_.finished()) on_start();
    while (!engine_.finished()) turn();
    view_.finish();
    ledger_.save_snapshot();
    driven_.outcome = engine_.outcome();
    const Exit exit = gravest(driven_.outcome);
    if (last_word_ && exit != Exit::ok && exit != Exit::interrupted) notify(session_, *last_word_);
    return std::move(driven_);
  }

 private:
  void turn() {
    const auto wake_at = engine_.wake_at();
    const Time limit = ledger_.writing() ? gathering_since_ + kGathering : now() + kIdleTurn;
    auto news = fleet_.wait(std::max(Duration{0}, std::min(limit, wake_at.value_or(limit)) - now()));
    if (fleet_.interrupted()) {
      ledger_.begin();
      engine_.interrupt();
      return commit_then_send({});
    }
    const bool due = wake_at && *wake_at <= now();
    if (!news.empty() || due || (!ledger_.writing() && ledger_.refresh())) {
      if (!ledger_.writing()) gathering_since_ = now();
      ledger_.begin();
      engine_.advance(std::move(news));
    }
    auto requests = engine_.take_requests();
    if (ledger_.writing() && (!requests.empty() || engine_.finished() || now() >= gathering_since_ + kGathering)) {
      commit_then_send(std::move(requests));
    }
    view_.redraw();
  }

  void commit_then_send(std::vector<remote::Request> requests) {
    const std::vector<Entry> entries = ledger_.commit();
    for (remote::Request& request : requests) fleet_.send(std::move(request));
    for (const Entry& entry : entries) {
      view_.note(entry);
      std::visit(Overloaded{[&](const AttemptEnded& ended) { save_artifacts(session_, entry, ended); },
                            [&](const RunEnded&) { last_word_ = entry; }, [&](const Refused&) { last_word_ = entry; },
                            [&]<typename Other>(const Other& other) {
                              if constexpr (std::is_base_of_v<GateDecision, Other>) driven_.gate = other;
                            }},
                 entry.record);
    }
  }

  Session& session_;
  Ledger& ledger_;
  remote::Fleet fleet_;
  ProgressView view_;
  Engine engine_;
  Time gathering_since_;
  std::optional<Entry> last_word_;
  Driven driven_;
};

}  // namespace

Argument fanout_argument() { return {"--fanout", "N", fmt::format("Hosts at a time (default: {})", kDefaultFanout)}; }

Driven drive(Session& session, Order order, const std::function<void()>& on_start) {
  // A reader that goes away, as in `migrate run | head`, must not end a cutover.
  std::signal(SIGPIPE, SIG_IGN);
  order.settings.token = state::random_hex(8);
  order.settings.fanout = static_cast<std::size_t>(session.invocation().count("--fanout", kDefaultFanout));
  order.settings.secrets = session.secrets(steps_ahead(session.situation(), order));
  const std::string what = fmt::format("{} {}", word(order.mode), order.phase);
  log_diagnostic(fmt::format("{} started by {}", what, os_login()));
  Driven driven = Driver(session, std::move(order)).run(on_start);
  log_diagnostic(fmt::format("{} ended with exit {}", what, static_cast<int>(gravest(driven.outcome))));
  return driven;
}

}  // namespace migrate::cli
