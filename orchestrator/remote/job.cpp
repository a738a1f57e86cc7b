#include "orchestrator/remote/job.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/lists.hpp"
#include "base/text.hpp"

namespace migrate::remote {
namespace {

using How = Finished::How;

int number(std::string_view text) { return static_cast<int>(parse_integer(text).value_or(0)); }

std::string what_changed(const HostIdentity& before, const HostIdentity& now) {
  return before.boot != now.boot ? "the host has rebooted" : "the host's spool has been lost or replaced";
}

}  // namespace

Job::Job(wire::RequestId id, Launch launch, const std::vector<std::string>& secrets, Instant now)
    : id_(id), launch_(std::move(launch)), masker_(secrets), last_check_(now) {
  for (const std::string& secret : secrets) {
    const auto holds = [&](const auto& entry) { return contains(entry.second, secret); };
    if (!secret.empty() && (contains(launch_.script, secret) || std::ranges::any_of(launch_.env, holds))) {
      on_host_.push_back(secret);
    }
  }
  if (launch_.reboot && launch_.mode != Launch::Mode::fresh) deadline_ = now + launch_.timeout;
}

Finished Job::ending(How how, const std::string& reason) const {
  return {.claim = launch_.claim, .how = how, .reason = printable(masker_.mask(reason))};
}

std::variant<std::string, Finished> Job::dispatch(const HostIdentity& host, Instant now) {
  const bool unsent = launch_.mode == Launch::Mode::fresh && sends_ == 0;
  if (unsent && launch_.identity == HostIdentity{}) launch_.identity = host;
  const bool same_host = launch_.identity == host;
  if (unsent && !same_host) return ending(How::not_started, what_changed(launch_.identity, host));
  const auto flaw = wire::flaw_in(launch_);
  if (flaw && (unsent || wire::flaw_in(launch_.claim))) return ending(How::not_started, *flaw);

  ++sends_;
  out_ = {};
  err_ = {};
  if (launch_.reboot && !deadline_) deadline_ = now + launch_.timeout;
  const bool may_start = same_host && !flaw && !stopping_ && !started_ && launch_.mode != Launch::Mode::collect;
  if (may_start) return wire::launch(id_, launch_, on_host_);
  return wire::collect(id_, launch_) + (stopping_ ? wire::stop(launch_.claim) : "");
}

std::optional<Finished> Job::take(const wire::Answer& answer, const HostIdentity& host, Instant now) {
  if (answer.type == "started") started_ = true;
  if (answer.type.starts_with("out-")) out_.take(answer.type.substr(4), answer.body);
  if (answer.type.starts_with("err-")) err_.take(answer.type.substr(4), answer.body);
  auto finished = read_verdict(answer, host);
  if (!finished || !launch_.reboot) return finished;
  // A hard reboot may keep the claim, which was synced, and lose the line that says it ran.
  const bool ran =
      answer.type == "end" || (answer.type == "lost" && (!answer.body.empty() || host.boot != launch_.identity.boot));
  return judge_reboot(std::move(*finished), ran, host, now);
}

std::optional<Finished> Job::read_verdict(const wire::Answer& answer, const HostIdentity& host) {
  const auto& [id, type, body] = answer;
  const bool only_request = launch_.mode == Launch::Mode::fresh && sends_ == 1;
  if (type == "end") return read_exit(body);
  if (type == "sealed") {
    // A seal proves something only if the host had forgotten nothing when it was made.
    if (!started_ && launch_.identity == HostIdentity{host.spool, std::string(body)}) {
      return ending(How::not_started, "the request never reached the host");
    }
    return ending(How::lost, what_changed(launch_.identity, host) + ", and there is no record of the command");
  }
  if (type == "lost") {
    if (body == "unrecorded") return ending(How::lost, "the command ended, but the spool could not record how");
    return ending(How::lost, (launch_.identity.boot != host.boot ? "the host rebooted" : "its supervisor was killed") +
                                 std::string(" before the command's exit was recorded"));
  }
  if (type == "foreign") {
    Finished finished =
        ending(How::foreign, fmt::format("the host holds attempt {}, which this log does not know", body));
    finished.foreign_attempt = number(body);
    return finished;
  }
  if (type == "busy") return ending(How::not_started, fmt::format("attempt {} is still running on the host", body));
  if (type == "sudo") return ending(How::not_started, fmt::format("sudo -n was refused: {}", trim(body)));
  if (type == "full" || type == "unwritable") {
    return ending(type == "full" || only_request ? How::not_started : How::out_of_reach,
                  "the spool on the host cannot be written; is its disk full?");
  }
  if (type == "moved" && only_request) return ending(How::not_started, what_changed(host, host));
  return std::nullopt;
}

Finished Job::read_exit(std::string_view body) {
  const auto words = split_words(body);
  if (words.size() != 5 || !parse_integer(words[1])) return ending(How::lost, "the exit record is damaged");
  started_ = true;
  Finished finished = ending(words[0] == "exited"    ? How::exited
                             : words[0] == "stopped" ? How::stopped
                                                     : How::timed_out);
  finished.exit_code = number(words[1]);
  finished.age = Duration(std::max<std::int64_t>(parse_integer(words[2]).value_or(0), 0) * 10);
  auto out = out_.finish(words[3], masker_);
  auto err = err_.finish(words[4], masker_);
  finished.out = std::move(out.text);
  finished.out_cut = out.cut;
  finished.err = std::move(err.text);
  finished.err_cut = err.cut;
  return finished;
}

std::optional<Finished> Job::judge_reboot(Finished finished, bool ran, const HostIdentity& host, Instant now) {
  // Shutting down kills the command, or its supervisor, as often as not.
  const bool by_signal = finished.exit_code > 128 && finished.exit_code <= 128 + 64;
  const bool failed = finished.how == How::exited && finished.exit_code != 0 && !by_signal;
  const bool cut_short = finished.how == How::timed_out || finished.how == How::stopped;
  if (!(ran || started_) || failed || cut_short || finished.how == How::out_of_reach) return finished;
  started_ = true;
  finished.reason.clear();
  if (host.boot != launch_.identity.boot) {
    finished.how = How::exited;
    finished.exit_code = 0;
    return finished;
  }
  deadline_ = std::min(*deadline_, now + launch_.timeout - finished.age);
  if (stopping_ || (now >= *deadline_ && launch_.timeout > Duration(0))) {
    finished.how = stopping_ ? How::stopped : How::timed_out;
    finished.reason = "the host has not rebooted";
    return finished;
  }
  before_reboot_ = std::move(finished);
  return std::nullopt;
}

std::optional<Finished> Job::stop() {
  stopping_ = true;
  if (launch_.mode == Launch::Mode::fresh && sends_ == 0) return ending(How::not_started, "stopped before it was sent");
  if (before_reboot_) before_reboot_->how = How::stopped;
  return before_reboot_;
}

Finished Job::give_up(const std::string& reason) const {
  return ending(launch_.mode == Launch::Mode::fresh && sends_ == 0 ? How::not_started : How::out_of_reach, reason);
}

void Job::mask_on_host(const std::vector<std::string>& secrets) { append(on_host_, secrets); }

bool Job::take_check_turn(Instant now) {
  if (awaits_reboot() || now - last_check_ < std::chrono::seconds(2)) return false;
  last_check_ = now;
  return true;
}

bool Job::take_start_report() { return launch_.report_start && started_ && !std::exchange(start_reported_, true); }

}  // namespace migrate::remote
