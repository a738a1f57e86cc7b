#include "orchestrator/remote/connection.hpp"

#include <fmt/core.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include "base/text.hpp"

namespace migrate::remote {
namespace {

constexpr int kHandshakesInAll = 64;
constexpr std::size_t kLongestLine = 1 << 16;

// Deadlines count ticks, not time, so that a controller that was stalled does not blame its hosts.
constexpr int kTicks = 5;

LinkFailure unfit_host(std::string_view answer) {
  const std::string_view problem = answer.substr(0, answer.find(' '));
  const std::string_view what = trim(answer.substr(problem.size()));
  if (problem == "tool") {
    return {LinkFailure::Kind::setup, fmt::format("the host has no {}", what),
            "Hosts must run Linux with coreutils and util-linux; then: migrate doctor"};
  }
  const char* flaw = problem == "symlink"  ? "is a symbolic link"
                     : problem == "owner"  ? "belongs to another user"
                     : problem == "shared" ? "is not a folder that only its owner can write to"
                                           : "cannot be written";
  return {LinkFailure::Kind::setup, fmt::format("the spool {} {}", what, flaw),
          "Put that right, or name another folder in the host variable migrate_spool; then: migrate doctor"};
}

}  // namespace

HandshakeQueue::HandshakeQueue(int per_gateway) : per_gateway_(std::max(per_gateway, 1)) {}

void HandshakeQueue::enter(const std::string& gateway, Handler admitted) {
  Gateway& gate = gateways_[gateway];
  if (gate.admitted < per_gateway_) {
    ++gate.admitted;
    waiting_.push_back(std::move(admitted));
  } else {
    gate.waiting.push_back(std::move(admitted));
  }
  admit();
}

void HandshakeQueue::leave(const std::string& gateway) {
  Gateway& gate = gateways_[gateway];
  --in_progress_;
  if (gate.waiting.empty()) {
    --gate.admitted;
  } else {
    waiting_.push_back(std::move(gate.waiting.front()));
    gate.waiting.pop_front();
  }
  admit();
}

void HandshakeQueue::admit() {
  while (!waiting_.empty() && in_progress_ < std::max(kHandshakesInAll, per_gateway_)) {
    ++in_progress_;
    const Handler admitted = std::move(waiting_.front());
    waiting_.pop_front();
    admitted();
  }
}

Site::Site(FleetOptions fleet_options)
    : options(std::move(fleet_options)),
      masker(options.secrets),
      resolver(options.ssh, options.folder),
      handshakes(options.ssh.max_handshakes) {
  for (const std::string& secret : options.secrets) {
    for (char** entry = environ; *entry != nullptr && !secret.empty(); ++entry) {
      if (contains(*entry, secret)) secrets_in_environment.push_back(secret);
    }
  }
}

Connection::Connection(Site& site, std::string name, std::optional<Host> host, Events events)
    : site_(site), name_(std::move(name)), host_(std::move(host)), events_(std::move(events)), timer_(site.loop) {}

void Connection::open() {
  if (state_ != State::down) return;
  state_ = State::queued;
  timer_.after(Duration(0), [this] { prepare(); });
}

void Connection::prepare() {
  if (!settings_) {
    auto resolved = host_ ? site_.resolver.resolve(*host_) : Error{"the inventory has no such host"};
    if (!resolved) {
      return fail({LinkFailure::Kind::setup, resolved.error().message,
                   "Correct the inventory or the SSH configuration; then: migrate doctor"});
    }
    settings_ = std::move(*resolved);
    use_openssh_ = site_.options.ssh.client == SshOptions::Client::openssh || !settings_->needs_openssh.empty();
  }
  if (settings_->local) return dial();
  if (use_openssh_ && site_.options.ssh.client == SshOptions::Client::libssh) {
    return fail({LinkFailure::Kind::setup, fmt::format("libssh cannot honour {}", settings_->needs_openssh),
                 "Remove `client: libssh` from migration.yaml; then: migrate doctor"});
  }
  site_.handshakes.enter(settings_->gateway, [this] {
    in_handshake_ = true;
    dial();
  });
}

void Connection::dial() {
  state_ = State::opening;
  partial_line_.clear();
  Link::Events events{[this](std::string_view bytes) { take(bytes); },
                      [this](const LinkFailure& failure) { fail(failure); }};
  const char* client = settings_->local ? "a local sh" : use_openssh_ ? "the system ssh" : "libssh";
  spdlog::debug("{}: connecting with {} {}", name_, client, settings_->needs_openssh);
  if (settings_->local || use_openssh_) {
    const Program program = settings_->local ? Program{{"sh"}, site_.options.folder, true}
                                             : Program{ssh_command(*settings_, site_.options.ssh)};
    auto opened = open_process_link(site_.loop, program, std::move(events));
    if (!opened) return fail_soon({LinkFailure::Kind::setup, opened.error().message, "Then: migrate doctor"});
    link_ = std::move(*opened);
  } else {
    link_ = open_libssh_link(site_.loop, *settings_, site_.resolver.known_hosts(), site_.keyring, std::move(events));
  }
  link_->write(wire::hello(settings_->spool, site_.options.migration, name_));
  await_hello(kTicks);
}

void Connection::await_hello(int ticks_left) {
  const Duration limit = site_.options.ssh.connect_timeout;
  if (ticks_left == 0) return fail(no_answer("no answer within " + format_duration(limit)));
  timer_.after(limit / kTicks, [this, ticks_left] { await_hello(ticks_left - 1); });
}

void Connection::keep_alive() {
  timer_.after(site_.options.ssh.keepalive_timeout / kTicks, [this] {
    if (++silent_ticks_ > kTicks) {
      return fail(no_answer("the link was silent for " + format_duration(site_.options.ssh.keepalive_timeout)));
    }
    keep_alive();
    if (silent_ticks_ == 2) write(wire::kPing);
    events_.on_tick();
  });
}

void Connection::write(std::string_view request) {
  if (is_ready()) link_->write(request);
}

void Connection::take(std::string_view bytes) {
  silent_ticks_ = 0;
  partial_line_ += bytes;
  std::string_view rest = partial_line_;
  for (auto end = rest.find('\n'); end != std::string::npos && state_ != State::closing; end = rest.find('\n')) {
    if (const auto answer = wire::parse_answer(rest.substr(0, end))) {
      if (answer->id == 0) {
        take_own(*answer);
      } else if (is_ready()) {
        events_.on_answer(*answer);
      }
    }
    rest.remove_prefix(end + 1);
  }
  partial_line_ = rest.size() > kLongestLine ? std::string() : std::string(rest);
}

void Connection::take_own(const wire::Answer& answer) {
  if (answer.type == "unfit") return fail_soon(unfit_host(answer.body));
  if (answer.type == "moved") return close_soon("the host has a new boot id");
  const auto words = split_words(answer.body);
  if (answer.type != "hello" || state_ != State::opening || words.size() != 2) return;
  state_ = State::ready;
  was_ready_ = true;
  keep_alive();
  if (std::exchange(in_handshake_, false)) site_.handshakes.leave(settings_->gateway);
  spdlog::debug("{}: connected; spool {}, boot {}", name_, words[0], words[1]);
  events_.on_ready({std::string(words[0]), std::string(words[1])});
}

void Connection::close_soon(const std::string& reason) {
  if (is_ready()) fail_soon({LinkFailure::Kind::dropped, reason, "migrate doctor"});
}

void Connection::fail_soon(const LinkFailure& failure) {
  state_ = State::closing;
  // The link's own end, which may come first, would explain less.
  verdict_ = failure;
  timer_.after(Duration(0), [this, failure] { fail(failure); });
}

void Connection::fail(LinkFailure failure) {
  if (verdict_) failure = *std::exchange(verdict_, std::nullopt);
  timer_.cancel();
  link_.reset();
  spdlog::debug("{}: link down: {}", name_, printable(site_.masker.mask(failure.reason)));
  // The system ssh has more ways to log in, and more algorithms.
  const bool beyond_libssh = failure.kind == LinkFailure::Kind::login || failure.kind == LinkFailure::Kind::protocol;
  if (beyond_libssh && in_handshake_ && !use_openssh_ && site_.options.ssh.client == SshOptions::Client::automatic) {
    use_openssh_ = true;
    return dial();
  }
  state_ = State::down;
  if (std::exchange(in_handshake_, false)) site_.handshakes.leave(settings_->gateway);
  events_.on_down(failure, std::exchange(was_ready_, false));
}

}  // namespace migrate::remote
