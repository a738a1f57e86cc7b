#include "orchestrator/remote/visits.hpp"

#include <fmt/core.h>

#include <deque>
#include <optional>
#include <utility>

#include "orchestrator/remote/child_process.hpp"
#include "orchestrator/remote/link/handshake_queue.hpp"
#include "orchestrator/remote/link/settings.hpp"

namespace migrate::remote {
namespace {

using VisitResult = Result<std::string, LinkFailure>;

// One ssh, from its turn at the gateway to its exit. Its first output shows that the handshake is over.
class Visitor {
 public:
  Visitor(Loop& loop, HandshakeQueue& turns, const Visit& visit)
      : loop_(loop), turns_(turns), visit_(visit), deadline_(loop), soon_(loop) {}

  void queue(const Result<Settings>& settings, const SshOptions& options) {
    if (!settings) {
      result = LinkFailure{LinkFailure::Kind::setup, settings.error().message};
      return;
    }
    gateway_ = settings->gateway;
    turns_.enter(*gateway_, [this, command = ssh_command(*settings, options)] {
      soon_.after(Duration(0), [this, command] { start(command); });
    });
  }

  std::optional<VisitResult> result;

 private:
  using Stream = ChildProcess::Stream;
  static constexpr std::size_t kMostOutput = std::size_t{64} << 20;
  static constexpr int kSshFailed = 255;
  static constexpr int kTimedOut = 124;  // by `timeout`
  static constexpr Duration kExitCheckInterval{5};

  void start(const std::vector<std::string>& command) {
    auto started = ChildProcess::start(loop_, {command},
                                       {[this](Stream stream, std::string_view bytes) { keep(stream, bytes); },
                                        [this](Stream stream) { note_end(stream); }});
    if (!started) return finish(LinkFailure{LinkFailure::Kind::setup, started.error().message});
    ssh_ = std::move(*started);
    ssh_->write(visit_.script);
    ssh_->close_input();
    deadline_.after(visit_.time_limit, [this] {
      finish(no_answer(fmt::format("no answer within {}{}", format_duration(visit_.time_limit), last_words(errors_))));
    });
  }

  // Output beyond the limit is dropped. Whoever reads it then misses its end.
  void keep(Stream stream, std::string_view bytes) {
    if (stream == Stream::output) end_turn();
    std::string& kept = stream == Stream::output ? output_ : errors_;
    kept += bytes.substr(0, kMostOutput - kept.size());
  }

  void note_end(Stream stream) {
    if (stream == Stream::output) await_exit();
  }

  // The wait also lets the last of its errors arrive.
  void await_exit() {
    soon_.after(kExitCheckInterval, [this] {
      const auto code = ssh_->exit_code();
      if (!code) return await_exit();
      if (!std::exchange(has_exited_, true)) return await_exit();
      if (*code == 0) return finish(std::move(output_));
      if (*code == kSshFailed) return finish(explain_closed_link(errors_));
      finish(no_answer(*code == kTimedOut ? "a tool there hangs"
                                          : fmt::format("the shell there exited {}{}", *code, last_words(errors_))));
    });
  }

  void finish(VisitResult outcome) {
    result = std::move(outcome);
    deadline_.cancel();
    soon_.cancel();
    ssh_.reset();
    end_turn();
  }

  void end_turn() {
    if (const auto gateway = std::exchange(gateway_, std::nullopt)) turns_.leave(*gateway);
  }

  Loop& loop_;
  HandshakeQueue& turns_;
  const Visit& visit_;
  Timer deadline_;
  Timer soon_;
  std::optional<std::string> gateway_;  // until it has given up its turn there
  std::string output_;
  std::string errors_;
  bool has_exited_ = false;
  std::unique_ptr<ChildProcess> ssh_;
};

}  // namespace

std::vector<VisitResult> visit_hosts(const std::vector<Visit>& visits, const SshOptions& options) {
  raise_open_file_limit();
  Loop loop;
  HandshakeQueue turns(options.max_handshakes);
  SettingsResolver resolver(options);
  std::deque<Visitor> visitors;
  for (const Visit& visit : visits)
    visitors.emplace_back(loop, turns, visit).queue(resolver.resolve(visit.host), options);
  std::vector<VisitResult> results;
  for (Visitor& visitor : visitors) {
    while (!visitor.result) loop.run_one(std::chrono::minutes(1));
    results.push_back(std::move(*visitor.result));
  }
  return results;
}

}  // namespace migrate::remote
