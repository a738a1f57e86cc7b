#include "orchestrator/remote/pending_launch.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/assert.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"

namespace migrate::remote {
namespace {

using How = Finished::How;
using Fault = Finished::Fault;

constexpr auto kCheckInterval = std::chrono::seconds(2);
constexpr auto kProgressAtLeastEvery = std::chrono::seconds(30);
constexpr auto kFirstReminder = std::chrono::seconds(5);
// Beyond its time-out, for TERM, KILL and the kernel to do their work. The host then reports what is left.
constexpr Duration kTimeToDie = std::chrono::seconds(10);
// Beyond that, or a stop, for a host that cannot even report.
constexpr Duration kTimeToReport = std::chrono::seconds(90);

int integer_or_zero(std::string_view text) { return static_cast<int>(parse_integer(text).value_or(0)); }

constexpr const char* kSpoolReplaced = "the host's spool has been lost or replaced";

std::string what_changed(const HostIdentity& before, const HostIdentity& now) {
  return before.boot != now.boot ? "the host has rebooted" : kSpoolReplaced;
}

}  // namespace

PendingLaunch::PendingLaunch(wire::RequestId id, Launch launch, const Names& secrets, const Masker& masker, Instant now)
    : id_(id),
      launch_(std::move(launch)),
      masker_(&masker),
      asked_at_(now),
      last_check_(now),
      next_reminder_(now + kFirstReminder) {
  for (const std::string& secret : secrets) {
    const auto has_secret = [&](const auto& entry) { return contains(entry.second, secret); };
    if (!secret.empty() && (contains(launch_.script, secret) || std::ranges::any_of(launch_.env, has_secret))) {
      secrecy_.masked.push_back(secret);
    }
  }
  if (launch_.reboot && launch_.mode != Launch::Mode::fresh) reboot_deadline_ = now + launch_.timeout;
}

Finished PendingLaunch::finished_as(How how, const std::string& reason, Fault fault) const {
  return {.claim = launch_.claim, .how = how, .reason = printable(masker_->mask(reason)), .fault = fault};
}

std::variant<std::string, Finished> PendingLaunch::next_request(const HostIdentity& host, Duration host_clock,
                                                                Instant now) {
  const bool unsent = never_sent();
  if (unsent && launch_.identity == HostIdentity{}) launch_.identity = host;
  whereabouts_ = wire::whereabouts_of(launch_.identity, host);
  const bool same_host = whereabouts_.kind == wire::Whereabouts::Kind::here && had_forgotten_nothing(host, host.boot);
  if (unsent && !same_host) return finished_as(How::not_started, what_changed(launch_.identity, host));
  const auto flaw = wire::flaw_in(launch_);
  if (flaw && (unsent || wire::flaw_in(launch_.claim))) return finished_as(How::not_started, *flaw);

  ++times_sent_;
  sent_at_ = now;
  out_ = {};
  err_ = {};
  if (launch_.reboot && !reboot_deadline_) reboot_deadline_ = now + launch_.timeout;
  const bool may_start = same_host && !flaw && !stopping_ && !started_ && launch_.mode != Launch::Mode::collect;
  if (may_start) return wire::launch(id_, launch_, secrecy_, host_clock + time_to_arrive_);
  return wire::collect(id_, launch_, whereabouts_) + (stopping_ ? stop_request() : "");
}

// The runner itself compares the id of another account's spool, before it answers from there.
bool PendingLaunch::had_forgotten_nothing(const HostIdentity& host, std::string_view boot) const {
  const bool same_spool = wire::parse_spool_name(launch_.identity.spool).id == wire::parse_spool_name(host.spool).id;
  return launch_.identity.boot == boot && (same_spool || whereabouts_.kind == wire::Whereabouts::Kind::other_account);
}

std::string PendingLaunch::stop_request() const { return wire::stop(id_, launch_.claim, whereabouts_); }

std::string PendingLaunch::look_after_request() const {
  const bool has_limit = launch_.timeout > Duration(0);
  return wire::look_after(id_, launch_.claim, whereabouts_, has_limit ? launch_.timeout + kTimeToDie : Duration(0));
}

std::optional<std::string> PendingLaunch::take_redaction() {
  if (redactions_.empty()) return std::nullopt;
  return wire::redact(id_, launch_.claim, whereabouts_, std::exchange(redactions_, {}));
}

std::optional<Finished> PendingLaunch::past_deadline(Instant now) const {
  const auto silent_for = [&](Instant since) { return std::chrono::floor<Duration>(now - std::max(since, sent_at_)); };
  const bool late =
      launch_.timeout > Duration(0) && silent_for(sent_at_) > launch_.timeout + kTimeToDie + kTimeToReport;
  const bool unstopped = stopping_ && silent_for(stopped_at_) > kTimeToReport;
  if (awaits_reboot() || !(late || unstopped)) return std::nullopt;
  return give_up(fmt::format("the host answers, but says nothing of the command long after {}; its disk may hang",
                             late ? "its time-out" : "it was to be stopped"));
}

std::optional<Finished> PendingLaunch::read_answer(const wire::Answer& answer, const HostIdentity& host, Instant now) {
  MIGRATE_ASSERT(answer.id == id_);
  if (answer.type == "started") started_ = true;
  if (answer.type == "late") time_to_arrive_ = std::min<Duration>(2 * time_to_arrive_, std::chrono::minutes(5));
  if (answer.type.starts_with("out-")) out_.add(answer.type.substr(4), answer.body);
  if (answer.type.starts_with("err-")) err_.add(answer.type.substr(4), answer.body);
  auto finished = read_outcome(answer, host);
  if (!redactions_.empty()) {
    // The first reading stands, since a later one may be of blotted text.
    if (!outcome_before_redaction_) outcome_before_redaction_ = std::move(finished);
    return std::nullopt;
  }
  if (outcome_before_redaction_ && (finished || answer.type == "redacted")) return outcome_before_redaction_;
  if (!finished || !launch_.reboot) return finished;
  // A hard reboot may keep the claim, which was synced, and lose the line that says it ran.
  const bool ran =
      answer.type == "end" || (answer.type == "lost" && (!answer.body.empty() || host.boot != launch_.identity.boot));
  return judge_reboot(std::move(*finished), ran, host, now);
}

std::optional<Finished> PendingLaunch::read_outcome(const wire::Answer& answer, const HostIdentity& host) {
  const auto& [id, type, body] = answer;
  if (type == "end") return read_exit(body);
  if (type == "sealed") {
    // A seal proves something only if the host had forgotten nothing when it was made.
    if (!started_ && had_forgotten_nothing(host, body)) {
      return finished_as(How::not_started, "the request never reached the host");
    }
    return finished_as(How::lost, what_changed(launch_.identity, host) + ", and there is no record of the command");
  }
  if (type == "lost") {
    if (body == "unrecorded")
      return finished_as(How::lost, "the command ended, but the spool could not record how", Fault::spool);
    return finished_as(How::lost,
                       (launch_.identity.boot != host.boot ? "the host rebooted" : "its supervisor was killed") +
                           std::string(" before the command's exit was recorded"));
  }
  if (type == "stuck") {
    return finished_as(How::out_of_reach, wire::parse_stuck(body).description);
  }
  if (auto finished = read_other_accounts(answer, host)) return finished;
  return read_refusal(answer);
}

// The attempt stays open where the account that began it could still learn more. A read is simply taken again.
std::optional<Finished> PendingLaunch::read_other_accounts(const wire::Answer& answer, const HostIdentity& host) const {
  const auto words = split_words(answer.body);
  const bool is_change = launch_.claim.exclusive;
  if (answer.type == "unseen") {
    const bool is_over = !is_change && launch_.identity.boot != host.boot;
    return finished_as(
        is_over ? How::lost : How::out_of_reach,
        fmt::format("it was started from another account, and the spool of {0} is closed to this one, or "
                    "gone. Resume from the account {0}",
                    answer.body));
  }
  if (answer.type != "private" || words.size() != 3) return std::nullopt;
  const std::string ending = words[1] == "exited" ? fmt::format("exited {}", words[2]) : "has been ended";
  return finished_as(is_change ? How::out_of_reach : How::lost,
                     fmt::format("it was started from the account {0}, and {1}, but its output is private. Resume from "
                                 "that account, or from one that may run `sudo -u {0}`",
                                 words[0], ending));
}

std::optional<Finished> PendingLaunch::read_refusal(const wire::Answer& answer) const {
  const auto& [id, type, body] = answer;
  // Had the request been sent before, that one might have started the command.
  const bool only_request = launch_.mode == Launch::Mode::fresh && times_sent_ == 1;
  // A rival is given as `ATTEMPT`, or as `ATTEMPT ACCOUNT`.
  const std::string_view attempt = body.substr(0, body.find(' '));
  const std::string whose = attempt == body ? "" : fmt::format(" of the account{}", body.substr(attempt.size()));
  if (type == "foreign") {
    Finished finished = finished_as(
        How::foreign, fmt::format("the host holds attempt {}{}, which this log does not know", attempt, whose));
    finished.foreign_attempt = integer_or_zero(attempt);
    return finished;
  }
  if (type == "busy")
    return finished_as(How::not_started, fmt::format("attempt {}{} is still running on the host", attempt, whose));
  if (type == "sudo")
    return finished_as(How::not_started, fmt::format("sudo -n was refused: {}", trim(body)), Fault::sudo);
  if (type == "full" || type == "unwritable") {
    return finished_as(type == "full" || only_request ? How::not_started : How::out_of_reach,
                       "the spool on the host cannot be written; is its disk full?", Fault::spool);
  }
  if (type == "moved" && only_request) return finished_as(How::not_started, kSpoolReplaced, Fault::spool);
  return std::nullopt;
}

// Reads `HOW CODE AGE OUT ERR`, where AGE is in centiseconds.
Finished PendingLaunch::read_exit(std::string_view body) {
  const auto words = split_words(body);
  if (words.size() != 5 || !parse_integer(words[1])) return finished_as(How::lost, "the exit record is damaged");
  started_ = true;
  const std::string_view how = words[0];
  Finished finished = finished_as(how == "exited" ? How::exited : how == "stopped" ? How::stopped : How::timed_out);
  finished.exit_code = integer_or_zero(words[1]);
  finished.age = Duration(std::max<std::int64_t>(parse_integer(words[2]).value_or(0), 0) * 10);
  auto out = out_.finish(words[3], *masker_);
  auto err = err_.finish(words[4], *masker_);
  if (!launch_.reboot) {
    redactions_ = out_.redactions("out", words[3], *masker_) + err_.redactions("err", words[4], *masker_);
  }
  finished.out = std::move(out.text);
  finished.out_cut = out.cut;
  finished.err = std::move(err.text);
  finished.err_cut = err.cut;
  return finished;
}

// A reboot succeeds only under a new boot id. Until then, or the deadline, the command's own outcome is held back.
std::optional<Finished> PendingLaunch::judge_reboot(Finished finished, bool ran, const HostIdentity& host,
                                                    Instant now) {
  MIGRATE_ASSERT(launch_.reboot && reboot_deadline_);
  // The shutdown often kills the command or its supervisor, so that is no failure.
  const bool by_signal = finished.exit_code > 128 && finished.exit_code <= 128 + 64;
  const bool failed = finished.how == How::exited && finished.exit_code != 0 && !by_signal;
  const bool cut_short = finished.how == How::timed_out || finished.how == How::stopped;
  if (!(ran || started_) || failed || cut_short || finished.how == How::out_of_reach) return finished;
  started_ = true;
  finished.reason.clear();
  finished.fault = Fault::none;
  if (host.boot != launch_.identity.boot) {
    finished.how = How::exited;
    finished.exit_code = 0;
    return finished;
  }
  reboot_deadline_ = std::min(*reboot_deadline_, now + launch_.timeout - finished.age);
  if (stopping_ || (now >= *reboot_deadline_ && launch_.timeout > Duration(0))) {
    finished.how = stopping_ ? How::stopped : How::timed_out;
    finished.reason = "the host has not rebooted";
    return finished;
  }
  outcome_before_reboot_ = std::move(finished);
  return std::nullopt;
}

std::optional<Finished> PendingLaunch::stop(Instant now) {
  if (!std::exchange(stopping_, true)) stopped_at_ = now;
  if (never_sent()) return finished_as(How::not_started, "stopped before it was sent");
  if (outcome_before_reboot_) outcome_before_reboot_->how = How::stopped;
  return outcome_before_reboot_;
}

std::optional<Finished> PendingLaunch::withhold() {
  if (never_sent()) return finished_as(How::not_started, "it was held back before it was sent");
  launch_.mode = Launch::Mode::collect;
  return std::nullopt;
}

Finished PendingLaunch::give_up(const std::string& reason) const {
  if (outcome_before_redaction_) return *outcome_before_redaction_;
  return finished_as(never_sent() ? How::not_started : How::out_of_reach, reason);
}

void PendingLaunch::add_secrecy(const wire::Secrecy& secrecy) {
  append(secrecy_.masked, secrecy.masked);
  secrecy_.declared = secrecy.declared;
  secrecy_.inherited = secrecy.inherited;
}

bool PendingLaunch::take_check_turn(Instant now) {
  if (awaits_reboot() || now - last_check_ < kCheckInterval) return false;
  last_check_ = now;
  return true;
}

// Few commands tell of their progress, so one that has not is asked ever more seldom.
bool PendingLaunch::take_progress_turn(Instant now) {
  if (awaits_reboot() || now < next_progress_ || now - asked_at_ < std::chrono::milliseconds(900)) return false;
  if (!tells_progress_)
    next_progress_ = now + std::min<Instant::duration>((now - asked_at_) / 3, kProgressAtLeastEvery);
  return true;
}

bool PendingLaunch::take_reminder_turn(Instant now) {
  if (now < next_reminder_) return false;
  next_reminder_ = now + (now - asked_at_);
  return true;
}

bool PendingLaunch::take_start_report() {
  return launch_.report_start && started_ && !std::exchange(start_reported_, true);
}

}  // namespace migrate::remote
