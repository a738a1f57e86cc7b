#include "orchestrator/remote/connection.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/assert.hpp"
#include "base/text.hpp"
#include "orchestrator/remote/link/process_link.hpp"

namespace migrate::remote {
namespace {

constexpr std::size_t kLongestLine = 1 << 16;

// A time-out is counted in this many ticks of a timer, so that a controller that was stalled does not blame its hosts.
constexpr int kTicks = 5;
constexpr int kSilentTicksBeforePing = 2;

// Reads the runner's `unfit PROBLEM SUBJECT`.
LinkFailure unfit_host(std::string_view answer) {
  const std::string_view problem = answer.substr(0, answer.find(' '));
  const std::string_view subject = trim(answer.substr(problem.size()));
  if (problem == "tool") {
    return {LinkFailure::Kind::setup, fmt::format("the host has no {}", subject),
            "Hosts must run Linux with coreutils and util-linux; then: migrate doctor"};
  }
  if (problem == "owner") {
    const std::string_view owner = subject.substr(0, subject.find(' '));
    return {
        LinkFailure::Kind::spool,
        fmt::format("the spool {} belongs to another user, {}", trim(subject.substr(owner.size())), owner),
        "For several accounts, let migrate_spool name a sticky folder of root's (mode 1777), or leave it out; then: "
        "migrate doctor"};
  }
  const char* flaw = problem == "symlink"  ? "is a symbolic link"
                     : problem == "shared" ? "is not a folder that only its owner can write to"
                                           : "cannot be written";
  return {LinkFailure::Kind::spool, fmt::format("the spool {} {}", subject, flaw),
          "Put that right, or name another folder in the host variable migrate_spool; then: migrate doctor"};
}

std::string describe_route(const Settings& settings, bool use_openssh) {
  if (settings.local) return "a local sh";
  const std::string because = settings.needs_openssh.empty() ? "" : fmt::format(" (for {})", settings.needs_openssh);
  return fmt::format("{}{} to {}@{} port {}", use_openssh ? "the system ssh" : "libssh", because, settings.user,
                     settings.hostname, settings.port);
}

}  // namespace

Connection::Connection(FleetContext& context, std::string name, std::optional<Host> host, Events events)
    : context_(context),
      name_(std::move(name)),
      host_(std::move(host)),
      events_(std::move(events)),
      timer_(context.loop) {}

void Connection::open() {
  if (state_ != State::down) return;
  MIGRATE_ASSERT(!link_ && !in_handshake_);
  state_ = State::queued;
  timer_.after(Duration(0), [this] {
    if (const auto failure = resolve_settings()) return fail(*failure);
    settings_->local ? dial() : join_queue();
  });
}

std::optional<LinkFailure> Connection::resolve_settings() {
  const SshOptions::Client client = context_.options.ssh.client;
  if (!settings_) {
    const Instant began = current_instant();
    const int earlier_lookups = context_.resolver.lookups();
    auto resolved = host_ ? context_.resolver.resolve(*host_) : Error{"the inventory has no such host"};
    if (context_.resolver.lookups() > earlier_lookups) log("`ssh -G` took " + time_since(began));
    if (!resolved) {
      return LinkFailure{LinkFailure::Kind::setup, resolved.error().message,
                         "Correct the inventory or the SSH configuration; then: migrate doctor"};
    }
    settings_ = std::move(*resolved);
    use_openssh_ = client == SshOptions::Client::openssh || !settings_->needs_openssh.empty();
  }
  if (!settings_->local && use_openssh_ && client == SshOptions::Client::libssh) {
    return LinkFailure{LinkFailure::Kind::setup, fmt::format("libssh cannot honour {}", settings_->needs_openssh),
                       "Remove `client: libssh` from migration.yaml; then: migrate doctor"};
  }
  return std::nullopt;
}

void Connection::join_queue() {
  context_.handshakes.enter(settings_->gateway, [this] {
    in_handshake_ = true;
    dial();
  });
  if (state_ != State::queued) return;
  log(fmt::format("waiting for its turn at {}; handshakes in progress: {} (see ssh.max_handshakes)", settings_->gateway,
                  context_.handshakes.in_progress()));
}

void Connection::dial() {
  MIGRATE_ASSERT(settings_ && !link_);
  MIGRATE_ASSERT(in_handshake_ != settings_->local);
  state_ = State::opening;
  dialled_at_ = current_instant();
  partial_line_.clear();
  log("connecting with " + describe_route(*settings_, use_openssh_));
  Link::Events events{.on_data = [this](std::string_view bytes) { on_data(bytes); },
                      .on_progress = [this](std::string_view message) { log(message); },
                      .on_closed = [this](const LinkFailure& failure) { fail(failure); }};
  if (settings_->local || use_openssh_) {
    // Local commands descend from the link's shell, and must outlive the controller as remote ones do.
    const Program program =
        settings_->local ? Program{.arguments = {"sh"}, .folder = context_.options.folder, .spare_descendants = true}
                         : Program{.arguments = ssh_command(*settings_, context_.options.ssh)};
    auto opened = open_process_link(context_.loop, program, std::move(events));
    if (!opened) return fail_soon({LinkFailure::Kind::setup, opened.error().message, "Then: migrate doctor"});
    link_ = std::move(*opened);
  } else {
    link_ = open_libssh_link(context_.loop, *settings_, context_.resolver.known_hosts(), context_.keyring,
                             std::move(events));
  }
  const FleetOptions& options = context_.options;
  link_->write(wire::hello(settings_->spool, {options.migration, options.log_id, options.folder}, name_));
  await_hello(kTicks);
}

void Connection::await_hello(int ticks_left) {
  const Duration limit = context_.options.ssh.connect_timeout;
  if (ticks_left == 0) {
    return fail(no_answer(fmt::format("no answer within {}{}", format_duration(limit), last_words(link_->errors()))));
  }
  if (ticks_left < kTicks) log("still connecting after " + time_since(dialled_at_));
  timer_.after(limit / kTicks, [this, ticks_left] { await_hello(ticks_left - 1); });
}

void Connection::keep_alive() {
  const Duration limit = context_.options.ssh.keepalive_timeout;
  timer_.after(limit / kTicks, [this, limit] {
    MIGRATE_ASSERT(is_ready());
    if (++silent_ticks_ > kTicks) return fail(no_answer("the link was silent for " + format_duration(limit)));
    keep_alive();
    if (silent_ticks_ == kSilentTicksBeforePing) write(wire::kPing);
    if (silent_ticks_ > kSilentTicksBeforePing) {
      log(fmt::format("no answer to a ping for {}",
                      format_duration(limit / kTicks * (silent_ticks_ - kSilentTicksBeforePing))));
    }
    events_.on_tick();
  });
}

void Connection::write(std::string_view request) {
  if (is_ready()) link_->write(request);
}

void Connection::set_host_clock(std::string_view told) {
  constexpr std::int64_t kCentury = std::int64_t{100} * 365 * 86400 * 100;
  host_booted_at_ =
      current_instant() - Duration(std::clamp<std::int64_t>(parse_integer(told).value_or(0), 0, kCentury) * 10);
}

Duration Connection::host_clock() const { return std::chrono::floor<Duration>(current_instant() - host_booted_at_); }

void Connection::on_data(std::string_view bytes) {
  silent_ticks_ = 0;
  partial_line_ += bytes;
  std::string_view rest = partial_line_;
  for (auto end = rest.find('\n'); end != std::string::npos && state_ != State::closing; end = rest.find('\n')) {
    if (const auto answer = wire::parse_answer(rest.substr(0, end))) {
      if (answer->id == wire::kLinkItself) {
        on_link_answer(*answer);
      } else if (is_ready()) {
        events_.on_answer(*answer);
      }
    }
    rest.remove_prefix(end + 1);
  }
  partial_line_ = rest.size() > kLongestLine ? std::string() : std::string(rest);
}

void Connection::on_link_answer(const wire::Answer& answer) {
  if (answer.type == "unfit") return fail_soon(unfit_host(answer.body));
  if (answer.type == "moved") return close_soon("the host has a new boot id");
  const auto words = split_words(answer.body);
  if (answer.type != "hello" || state_ != State::opening || words.size() != 4) return;
  set_host_clock(words[3]);
  const HostIdentity identity{.spool = wire::spool_name({std::string(words[0]), std::string(words[2])}),
                              .boot = std::string(words[1])};
  state_ = State::ready;
  was_ready_ = true;
  keep_alive();
  log(fmt::format("connected after {}; spool {}, boot {}", time_since(dialled_at_), identity.spool, identity.boot));
  end_handshake();
  events_.on_ready(identity);
}

void Connection::end_handshake() {
  if (std::exchange(in_handshake_, false)) context_.handshakes.leave(settings_->gateway);
}

void Connection::close_soon(const std::string& reason) {
  if (is_ready()) fail_soon({LinkFailure::Kind::dropped, reason, "migrate doctor"});
}

void Connection::fail_soon(const LinkFailure& failure) {
  state_ = State::closing;
  // The link may close before the timer fires, with a reason that explains less.
  first_failure_ = failure;
  timer_.after(Duration(0), [this, failure] { fail(failure); });
}

void Connection::fail(LinkFailure failure) {
  MIGRATE_ASSERT(state_ != State::down);
  if (first_failure_) failure = *std::exchange(first_failure_, std::nullopt);
  timer_.cancel();
  link_.reset();
  log("link down: " + failure.reason);
  // The system ssh has more ways to log in, and more algorithms.
  const bool beyond_libssh = failure.kind == LinkFailure::Kind::login || failure.kind == LinkFailure::Kind::protocol;
  if (beyond_libssh && in_handshake_ && !use_openssh_ && context_.options.ssh.client == SshOptions::Client::automatic) {
    use_openssh_ = true;
    return dial();
  }
  state_ = State::down;
  end_handshake();
  events_.on_down(failure, std::exchange(was_ready_, false));
}

}  // namespace migrate::remote
