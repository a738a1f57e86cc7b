#include "orchestrator/remote/host_session.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "base/assert.hpp"
#include "base/text.hpp"

namespace migrate::remote {
namespace {

using namespace std::chrono_literals;

// For a host that answers pings, but not a sweep.
constexpr Duration kSweepPatience = 90s;

// A shell walks its list of past jobs at every fork, so that list is emptied after this many commands.
constexpr std::size_t kAnswersRemembered = 8;

// Doubles up to a limit; the random part keeps hosts that failed together from returning together.
Duration back_off(int failures) {
  thread_local std::minstd_rand random(std::random_device{}());
  const Duration longest = std::min<Duration>(100ms * (1 << std::min(failures, 6)), 4s);
  return Duration(std::uniform_int_distribution<Duration::rep>(longest.count() / 2, longest.count())(random));
}

// A copy of the keys, for a loop whose body may erase requests.
template <typename Map>
std::vector<wire::RequestId> ids_of(const Map& requests) {
  std::vector<wire::RequestId> ids;
  ids.reserve(requests.size());
  for (const auto& entry : requests) ids.push_back(entry.first);
  return ids;
}

auto find_launch(std::map<wire::RequestId, PendingLaunch>& launches, const Claim& claim) {
  return std::ranges::find_if(launches, [&](const auto& entry) {
    const Claim& its = entry.second.claim();
    return its.slot == claim.slot && its.attempt == claim.attempt && its.token == claim.token;
  });
}

std::string describe_ending(const Finished& finished) {
  switch (finished.how) {
    case Finished::How::exited:
      return fmt::format("exited {}", finished.exit_code);
    case Finished::How::timed_out:
      return "timed out";
    case Finished::How::stopped:
      return "was stopped";
    case Finished::How::not_started:
      return fmt::format("did not start ({})", finished.reason);
    default:
      return fmt::format("has no known outcome ({})", finished.reason);
  }
}

}  // namespace

HostSession::HostSession(FleetContext& context, const std::string& name, std::optional<Host> host,
                         std::vector<Notice>& news)
    : context_(context),
      name_(name),
      news_(news),
      connection_(context, name, std::move(host),
                  {.on_ready = [this](const HostIdentity& identity) { on_ready(identity); },
                   .on_answer = [this](const wire::Answer& answer) { on_answer(answer); },
                   .on_tick = [this] { on_tick(); },
                   .on_down = [this](const LinkFailure& failure, bool was_ready) { on_down(failure, was_ready); }}),
      retry_(context.loop),
      reboot_poll_(context.loop),
      progress_poll_(context.loop) {}

void HostSession::connect() {
  if (connection_.is_ready()) {
    news_.emplace_back(Connected{name_, identity_});
    return;
  }
  connect_wanted_ = true;
  connection_.open();
}

void HostSession::launch(Launch launch) {
  MIGRATE_ASSERT(launch.claim.host == name_);
  const wire::RequestId id = ++last_id_;
  launches_.emplace(id,
                    PendingLaunch(id, std::move(launch), context_.options.secrets, context_.masker, current_instant()));
  connection_.is_ready() ? send_launch(id) : connection_.open();
  if (context_.options.on_progress && !std::exchange(polls_progress_, true))
    progress_poll_.after(1s, [this] { poll_progress(); });
}

void HostSession::poll_progress() {
  for (auto& [id, launch] : launches_) {
    if (launch.take_progress_turn(current_instant())) connection_.write(wire::ask_progress(id, launch.claim()));
  }
  polls_progress_ = !launches_.empty();
  if (polls_progress_) progress_poll_.after(1s, [this] { poll_progress(); });
}

void HostSession::stop(const Claim& claim) {
  if (wire::flaw_in(claim)) return;
  log(claim, "is to be stopped");
  const auto own = find_launch(launches_, claim);
  if (own != launches_.end()) {
    if (auto finished = own->second.stop(current_instant())) return finish_launch(own->first, std::move(*finished));
    connection_.write(own->second.stop_request());
  } else if (connection_.is_ready()) {
    connection_.write(wire::stop(wire::kUnanswered, claim, {}));
  } else {
    unsent_stops_.push_back(claim);
    connection_.open();
  }
}

void HostSession::withhold(const Claim& claim) {
  const auto own = find_launch(launches_, claim);
  if (own == launches_.end()) return;
  log(claim, "must not start, if it has not");
  if (auto finished = own->second.withhold()) finish_launch(own->first, std::move(*finished));
}

void HostSession::watch(const Claim& claim, Fleet::Watcher watcher) {
  const wire::RequestId id = ++last_id_;
  watches_.emplace(id, OutputWatch(claim, std::move(watcher), context_.masker));
  connection_.is_ready() ? send_watch(id) : connection_.open();
}

void HostSession::clean(Fleet::CleanHandler handler) {
  const wire::RequestId id = ++last_id_;
  cleanings_.emplace(id, std::move(handler));
  connection_.is_ready() ? connection_.write(wire::clean(id)) : connection_.open();
}

void HostSession::sweep(std::vector<Claim> awaited, Fleet::SweepHandler handler) {
  const wire::RequestId id = ++last_id_;
  sweeps_.emplace(id, Sweep{std::move(awaited), std::move(handler)});
  connection_.is_ready() ? send_sweep(id) : connection_.open();
}

void HostSession::on_ready(const HostIdentity& identity) {
  identity_ = identity;
  reached_before_ = true;
  connect_wanted_ = false;
  trying_since_.reset();
  ready_since_ = current_instant();
  retry_.cancel();
  news_.emplace_back(Connected{name_, identity});
  for (const Claim& claim : std::exchange(unsent_stops_, {}))
    connection_.write(wire::stop(wire::kUnanswered, claim, {}));
  for (const wire::RequestId id : ids_of(launches_)) send_launch(id);
  for (const wire::RequestId id : ids_of(watches_)) send_watch(id);
  for (const wire::RequestId id : ids_of(cleanings_)) connection_.write(wire::clean(id));
  for (const wire::RequestId id : ids_of(sweeps_)) send_sweep(id);
}

void HostSession::on_answer(const wire::Answer& answer) {
  if (const auto launch = launches_.find(answer.id); launch != launches_.end()) {
    on_launch_answer(launch->second, answer);
  } else if (const auto watch = watches_.find(answer.id); watch != watches_.end()) {
    on_watch_answer(watch->second, answer);
  } else if (cleanings_.contains(answer.id)) {
    on_clean_answer(answer);
  } else if (const auto sweep = sweeps_.find(answer.id); sweep != sweeps_.end()) {
    on_sweep_answer(sweep->second, answer);
  }
  if (answer.type == "moved" || answer.type == "cleaned") connection_.close_soon("the spool is gone");
}

void HostSession::on_tick() {
  const Instant now = current_instant();
  for (const wire::RequestId id : ids_of(sweeps_)) {
    if (now - sweeps_.at(id).sent_at < kSweepPatience) continue;
    sweeps_.at(id).found.survivors.emplace_back(
        "the host answers, but does not say what still runs; its disk may hang");
    end_sweep(id);
  }
  for (const wire::RequestId id : ids_of(launches_)) {
    if (auto finished = launches_.at(id).past_deadline(now)) finish_launch(id, std::move(*finished));
  }
  for (auto& [id, launch] : launches_) {
    if (launch.take_check_turn(now)) connection_.write(launch.look_after_request());
    if (!launch.take_reminder_turn(now)) continue;
    const char* status = launch.awaits_reboot() ? "still waits for the reboot" : "is still running";
    log(launch.claim(), fmt::format("{} after {}", status, time_since(launch.asked_at())));
  }
}

void HostSession::on_down(const LinkFailure& failure, bool was_ready) {
  const Instant now = current_instant();
  // A link that dies as soon as it is up does not reset the back-off.
  if (was_ready && now - ready_since_ > 5s) failures_ = 0;
  if (!has_open_requests()) return trying_since_.reset();
  if (!trying_since_) trying_since_ = now;
  if (!was_ready && !should_retry(failure, now)) give_up(failure, now);
  if (!has_open_requests()) return;
  const Duration delay = back_off(failures_++);
  log(fmt::format("trying again in {}; commands that wait for the link: {}", format_duration(delay), launches_.size()));
  retry_.after(delay, [this] { connection_.open(); });
}

bool HostSession::has_open_requests() const {
  return connect_wanted_ || !launches_.empty() || !watches_.empty() || !cleanings_.empty() || !sweeps_.empty() ||
         !unsent_stops_.empty();
}

bool HostSession::should_retry(const LinkFailure& failure, Instant now) const {
  MIGRATE_ASSERT(trying_since_.has_value());
  if (failure.needs_a_person()) return false;
  if (reached_before_) return now - *trying_since_ < context_.options.ssh.reconnect_timeout;
  return failure.kind == LinkFailure::Kind::dropped && now - *trying_since_ < context_.options.ssh.connect_timeout;
}

// Answers every open request, except a reboot that may still bring the host back in time.
void HostSession::give_up(const LinkFailure& failure, Instant now) {
  log("giving up after " + time_since(*trying_since_));
  const std::string reason = printable(context_.masker.mask(failure.reason));
  if (std::exchange(connect_wanted_, false)) {
    news_.emplace_back(Unreachable{name_, reason, failure.remedy, failure.cause()});
  }
  const std::string explained = fmt::format("{}. {}", reason, failure.remedy);
  for (const wire::RequestId id : ids_of(launches_)) {
    const PendingLaunch& launch = launches_.at(id);
    const bool may_return = !failure.is_about_host_key() && now < launch.reboot_deadline().value_or(now);
    if (!may_return) finish_launch(id, launch.give_up(explained));
  }
  unsent_stops_.clear();
  reached_before_ = false;
  trying_since_.reset();
  if (launches_.empty()) failures_ = 0;
  for (const wire::RequestId id : ids_of(watches_)) end_watch(id, explained);
  for (const auto& [id, handler] : std::exchange(cleanings_, {})) handler(Error{explained});
  for (const auto& [id, sweep] : std::exchange(sweeps_, {})) sweep.handler(Error{reason});
}

void HostSession::send_launch(wire::RequestId id) {
  MIGRATE_ASSERT(connection_.is_ready());
  PendingLaunch& launch = launches_.at(id);
  launch.add_secrecy(context_.secrecy_for(name_, connection_.is_local()));
  const bool is_new = launch.never_sent();
  auto request = launch.next_request(identity_, connection_.host_clock(), current_instant());
  if (auto* finished = std::get_if<Finished>(&request)) return finish_launch(id, std::move(*finished));
  log(launch.claim(), is_new ? "is sent" : "is asked after");
  connection_.write(std::get<std::string>(request));
}

void HostSession::on_launch_answer(PendingLaunch& launch, const wire::Answer& answer) {
  if (answer.type == "progress" && context_.options.on_progress) {
    launch.note_progress();
    return context_.options.on_progress(launch.claim(), answer.body);
  }
  auto finished = launch.read_answer(answer, identity_, current_instant());
  if (launch.take_start_report()) news_.emplace_back(Started{launch.claim()});
  if (finished) {
    finish_launch(answer.id, std::move(*finished));
  } else if (const auto redaction = launch.take_redaction()) {
    connection_.write(*redaction);
  } else if (launch.awaits_reboot()) {
    reboot_poll_.after(200ms, [this] { look_for_reboot(); });
  } else if (answer.type == "late") {
    log(launch.claim(), "took too long to reach the host");
    connection_.set_host_clock(answer.body);
    send_launch(answer.id);
  } else if (answer.type == "abandoned") {
    log(launch.claim(), "has lost the process that served it on the host");
    send_launch(answer.id);
  }
}

void HostSession::finish_launch(wire::RequestId id, Finished finished) {
  const PendingLaunch& launch = launches_.at(id);
  MIGRATE_ASSERT(finished.claim == launch.claim());
  log(finished.claim, fmt::format("{} after {}", describe_ending(finished), time_since(launch.asked_at())));
  news_.emplace_back(std::move(finished));
  launches_.erase(id);
  answered_.push_back(id);
  if (answered_.size() == kAnswersRemembered) connection_.write(wire::forget(std::exchange(answered_, {})));
}

// A rebooting host may vanish without closing the link, which only traffic shows. At the deadline the request is sent
// once more: an answer under the old boot id proves that the host has not rebooted.
void HostSession::look_for_reboot() {
  if (!connection_.is_ready()) return;
  connection_.write(wire::kPing);
  for (const wire::RequestId id : ids_of(launches_)) {
    const PendingLaunch& launch = launches_.at(id);
    if (!launch.awaits_reboot()) continue;
    if (current_instant() >= *launch.reboot_deadline()) {
      send_launch(id);
    } else {
      reboot_poll_.after(500ms, [this] { look_for_reboot(); });
    }
  }
}

void HostSession::send_watch(wire::RequestId id) {
  const OutputWatch& watch = watches_.at(id);
  if (const auto flaw = wire::flaw_in(watch.claim())) return end_watch(id, flaw);
  connection_.write(watch.request(id));
}

void HostSession::on_watch_answer(OutputWatch& watch, const wire::Answer& answer) {
  if (answer.type != "watched") return watch.read_answer(answer);
  if (answer.body.empty()) return end_watch(answer.id, "it is not running on the host, and has no exit record");
  if (const auto words = split_words(answer.body); words.size() == 2 && words[0] == "private") {
    return end_watch(answer.id, fmt::format("it runs in the account {}, whose output is private", printable(words[1])));
  }
  end_watch(answer.id, std::nullopt);
}

void HostSession::end_watch(wire::RequestId id, const std::optional<std::string>& trouble) {
  MIGRATE_ASSERT(watches_.contains(id));
  watches_.extract(id).mapped().end(trouble);
}

void HostSession::on_clean_answer(const wire::Answer& answer) {
  const Fleet::CleanHandler handler = std::move(cleanings_.extract(answer.id).mapped());
  if (const auto words = split_words(answer.body); answer.type == "cleaned" && !words.empty()) {
    if (words.size() == 1) return handler(static_cast<int>(parse_integer(words[0]).value_or(0)));
    return handler(Error{fmt::format("this account's claims are gone, but not those of {}; clean from there too",
                                     printable(join({words.begin() + 1, words.end()}, ", ")))});
  }
  handler(Error{answer.type == "busy" ? fmt::format("a command is still running ({})", printable(answer.body))
                                      : "the spool cannot be changed"});
}

void HostSession::send_sweep(wire::RequestId id) {
  Sweep& sweep = sweeps_.at(id);
  sweep.found.survivors.clear();
  sweep.sent_at = current_instant();
  connection_.write(wire::sweep(id, sweep.awaited));
}

void HostSession::on_sweep_answer(Sweep& sweep, const wire::Answer& answer) {
  if (answer.type == "ended") sweep.found.ended.push_back(printable(answer.body));
  if (answer.type == "stuck") {
    const wire::Stuck stuck = wire::parse_stuck(answer.body);
    sweep.found.survivors.push_back(context_.masker.mask(fmt::format("command {}: {}", stuck.slot, stuck.description)));
  }
  if (answer.type == "swept") end_sweep(answer.id);
}

void HostSession::end_sweep(wire::RequestId id) {
  const Sweep sweep = std::move(sweeps_.extract(id).mapped());
  sweep.handler(sweep.found);
}

void HostSession::log(const Claim& claim, std::string_view message) const {
  log(fmt::format("command {} (attempt {}) {}", claim.slot, claim.attempt, message));
}

}  // namespace migrate::remote
