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
constexpr auto kFirstReminder = std::chrono::seconds(5);

int integer_or_zero(std::string_view text) { return static_cast<int>(parse_integer(text).value_or(0)); }

constexpr const char* kSpoolReplaced = "the host's spool has been lost or replaced";

std::string what_changed(const HostIdentity& before, const HostIdentity& now) {
  return before.boot != now.boot ? "the host has rebooted" : kSpoolReplaced;
}

}  // namespace

PendingLaunch::PendingLaunch(wire::RequestId id, Launch launch, const std::vector<std::string>& secrets, Instant now)
    : id_(id),
      launch_(std::move(launch)),
      masker_(secrets),
      asked_at_(now),
      last_check_(now),
      next_reminder_(now + kFirstReminder) {
  for (const std::string& secret : secrets) {
    const auto has_secret = [&](const auto& entry) { return contains(entry.second, secret); };
    if (!secret.empty() && (contains(launch_.script, secret) || std::ranges::any_of(launch_.env, has_secret))) {
      masked_on_host_.push_back(secret);
    }
  }
  if (launch_.reboot && launch_.mode != Launch::Mode::fresh) reboot_deadline_ = now + launch_.timeout;
}

Finished PendingLaunch::finished_as(How how, const std::string& reason, Fault fault) const {
  return {.claim = launch_.claim, .how = how, .reason = printable(masker_.mask(reason)), .fault = fault};
}

std::variant<std::string, Finished> PendingLaunch::next_request(const HostIdentity& host, Instant now) {
  const bool unsent = never_sent();
  if (unsent && launch_.identity == HostIdentity{}) launch_.identity = host;
  const bool same_host = launch_.identity == host;
  if (unsent && !same_host) return finished_as(How::not_started, what_changed(launch_.identity, host));
  const auto flaw = wire::flaw_in(launch_);
  if (flaw && (unsent || wire::flaw_in(launch_.claim))) return finished_as(How::not_started, *flaw);

  ++times_sent_;
  out_ = {};
  err_ = {};
  if (launch_.reboot && !reboot_deadline_) reboot_deadline_ = now + launch_.timeout;
  const bool may_start = same_host && !flaw && !stopping_ && !started_ && launch_.mode != Launch::Mode::collect;
  if (may_start) return wire::launch(id_, launch_, masked_on_host_);
  return wire::collect(id_, launch_) + (stopping_ ? wire::stop(launch_.claim) : "");
}

std::optional<Finished> PendingLaunch::read_answer(const wire::Answer& answer, const HostIdentity& host, Instant now) {
  MIGRATE_ASSERT(answer.id == id_);
  if (answer.type == "started") started_ = true;
  if (answer.type.starts_with("out-")) out_.add(answer.type.substr(4), answer.body);
  if (answer.type.starts_with("err-")) err_.add(answer.type.substr(4), answer.body);
  auto finished = read_outcome(answer, host);
  if (!finished || !launch_.reboot) return finished;
  // A hard reboot may keep the claim, which was synced, and lose the line that says it ran.
  const bool ran =
      answer.type == "end" || (answer.type == "lost" && (!answer.body.empty() || host.boot != launch_.identity.boot));
  return judge_reboot(std::move(*finished), ran, host, now);
}

std::optional<Finished> PendingLaunch::read_outcome(const wire::Answer& answer, const HostIdentity& host) {
  const auto& [id, type, body] = answer;
  // Had the request been sent before, that one might have started the command.
  const bool only_request = launch_.mode == Launch::Mode::fresh && times_sent_ == 1;
  if (type == "end") return read_exit(body);
  if (type == "sealed") {
    // A seal proves something only if the host had forgotten nothing when it was made.
    if (!started_ && launch_.identity == HostIdentity{host.spool, std::string(body)}) {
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
  if (type == "foreign") {
    Finished finished =
        finished_as(How::foreign, fmt::format("the host holds attempt {}, which this log does not know", body));
    finished.foreign_attempt = integer_or_zero(body);
    return finished;
  }
  if (type == "busy")
    return finished_as(How::not_started, fmt::format("attempt {} is still running on the host", body));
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
  auto out = out_.finish(words[3], masker_);
  auto err = err_.finish(words[4], masker_);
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

std::optional<Finished> PendingLaunch::stop() {
  stopping_ = true;
  if (never_sent()) return finished_as(How::not_started, "stopped before it was sent");
  if (outcome_before_reboot_) outcome_before_reboot_->how = How::stopped;
  return outcome_before_reboot_;
}

Finished PendingLaunch::give_up(const std::string& reason) const {
  return finished_as(never_sent() ? How::not_started : How::out_of_reach, reason);
}

void PendingLaunch::mask_on_host(const std::vector<std::string>& secrets) { append(masked_on_host_, secrets); }

bool PendingLaunch::take_check_turn(Instant now) {
  if (awaits_reboot() || now - last_check_ < kCheckInterval) return false;
  last_check_ = now;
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
