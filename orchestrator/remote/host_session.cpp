#include "orchestrator/remote/host_session.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "base/text.hpp"

namespace migrate::remote {
namespace {

using namespace std::chrono_literals;

Instant current_time() { return std::chrono::steady_clock::now(); }

// Doubles up to a limit; the random part keeps hosts that failed together from returning together.
Duration back_off(int failures) {
  thread_local std::minstd_rand random(std::random_device{}());
  const Duration longest = std::min<Duration>(100ms * (1 << std::min(failures, 6)), 4s);
  return Duration(std::uniform_int_distribution<Duration::rep>(longest.count() / 2, longest.count())(random));
}

template <typename Map>
std::vector<wire::RequestId> ids_of(const Map& requests) {
  std::vector<wire::RequestId> ids;
  ids.reserve(requests.size());
  for (const auto& entry : requests) ids.push_back(entry.first);
  return ids;
}

bool same_attempt(const Claim& a, const Claim& b) {
  return a.slot == b.slot && a.attempt == b.attempt && a.token == b.token;
}

}  // namespace

HostSession::HostSession(Site& site, const std::string& name, std::optional<Host> host, std::vector<Notice>& news)
    : site_(site),
      name_(name),
      news_(news),
      connection_(site, name, std::move(host),
                  {[this](const HostIdentity& identity) { on_ready(identity); },
                   [this](const wire::Answer& answer) { on_answer(answer); }, [this] { on_tick(); },
                   [this](const LinkFailure& failure, bool was_ready) { on_down(failure, was_ready); }}),
      retry_(site.loop),
      reboot_poll_(site.loop) {}

void HostSession::connect() {
  if (connection_.is_ready()) {
    news_.emplace_back(Connected{name_, identity_});
    return;
  }
  connect_wanted_ = true;
  connection_.open();
}

void HostSession::launch(Launch launch) {
  const wire::RequestId id = ++last_id_;
  jobs_.emplace(id, Job(id, std::move(launch), site_.options.secrets, current_time()));
  connection_.is_ready() ? dispatch(id) : connection_.open();
}

void HostSession::stop(const Claim& claim) {
  if (wire::flaw_in(claim)) return;
  const auto job = std::ranges::find_if(jobs_, [&](auto& entry) { return same_attempt(entry.second.claim(), claim); });
  if (job != jobs_.end()) {
    if (auto finished = job->second.stop()) return finish(job->first, std::move(*finished));
  } else if (!connection_.is_ready()) {
    stops_.push_back(claim);
    connection_.open();
  }
  connection_.write(wire::stop(claim));
}

void HostSession::watch(const Claim& claim, Fleet::Watcher watcher) {
  watches_.emplace(++last_id_, Watch{claim, std::move(watcher)});
  connection_.is_ready() ? send_watch(last_id_) : connection_.open();
}

void HostSession::clean(Fleet::CleanHandler handler) {
  cleanings_.emplace(++last_id_, std::move(handler));
  connection_.is_ready() ? connection_.write(wire::clean(last_id_)) : connection_.open();
}

bool HostSession::is_wanted() const {
  return connect_wanted_ || !jobs_.empty() || !watches_.empty() || !cleanings_.empty() || !stops_.empty();
}

void HostSession::on_ready(const HostIdentity& identity) {
  identity_ = identity;
  reached_before_ = true;
  connect_wanted_ = false;
  trying_since_.reset();
  ready_since_ = current_time();
  retry_.cancel();
  news_.emplace_back(Connected{name_, identity});
  for (const Claim& claim : std::exchange(stops_, {})) connection_.write(wire::stop(claim));
  for (const wire::RequestId id : ids_of(jobs_)) dispatch(id);
  for (const wire::RequestId id : ids_of(watches_)) send_watch(id);
  for (const wire::RequestId id : ids_of(cleanings_)) connection_.write(wire::clean(id));
}

void HostSession::dispatch(wire::RequestId id) {
  Job& job = jobs_.at(id);
  if (connection_.is_local()) job.mask_on_host(site_.secrets_in_environment);
  std::visit(Overloaded{[this](const std::string& request) { connection_.write(request); },
                        [this, id](const Finished& finished) { finish(id, finished); }},
             job.dispatch(identity_, current_time()));
}

void HostSession::finish(wire::RequestId id, Finished finished) {
  news_.emplace_back(std::move(finished));
  jobs_.erase(id);
}

void HostSession::on_answer(const wire::Answer& answer) {
  if (const auto found = jobs_.find(answer.id); found != jobs_.end()) {
    Job& job = found->second;
    auto finished = job.take(answer, identity_, current_time());
    if (job.take_start_report()) news_.emplace_back(Started{job.claim()});
    if (finished) {
      finish(answer.id, std::move(*finished));
    } else if (job.awaits_reboot()) {
      reboot_poll_.after(200ms, [this] { look_for_reboot(); });
    } else if (answer.type == "abandoned") {
      dispatch(answer.id);
    }
  } else if (const auto watch = watches_.find(answer.id); watch != watches_.end()) {
    take_watched(watch->second, answer);
  } else if (cleanings_.contains(answer.id)) {
    take_cleaned(answer);
  }
  if (answer.type == "moved" || answer.type == "cleaned") connection_.close_soon("the spool is gone");
}

// A rebooting host may vanish without a word. Traffic finds that out, and the last question proves it has not.
void HostSession::look_for_reboot() {
  if (!connection_.is_ready()) return;
  connection_.write(wire::kPing);
  for (const wire::RequestId id : ids_of(jobs_)) {
    const Job& job = jobs_.at(id);
    if (!job.awaits_reboot()) continue;
    if (current_time() >= *job.reboot_deadline()) {
      dispatch(id);
    } else {
      reboot_poll_.after(500ms, [this] { look_for_reboot(); });
    }
  }
}

void HostSession::on_tick() {
  for (auto& [id, job] : jobs_) {
    if (job.take_check_turn(current_time())) connection_.write(wire::check(id, job.claim()));
  }
}

void HostSession::on_down(const LinkFailure& failure, bool was_ready) {
  const Instant now = current_time();
  if (was_ready && now - ready_since_ > 5s) failures_ = 0;
  if (!is_wanted()) return trying_since_.reset();
  if (!trying_since_) trying_since_ = now;
  if (!was_ready && !should_retry(failure, now)) give_up(failure, now);
  if (is_wanted()) retry_.after(back_off(failures_++), [this] { connection_.open(); });
}

bool HostSession::should_retry(const LinkFailure& failure, Instant now) const {
  using Kind = LinkFailure::Kind;
  if (failure.kind == Kind::host_key || failure.kind == Kind::setup || failure.kind == Kind::protocol) return false;
  if (reached_before_) return now - *trying_since_ < site_.options.ssh.reconnect_timeout;
  return failure.kind == Kind::dropped && now - *trying_since_ < site_.options.ssh.connect_timeout;
}

void HostSession::give_up(const LinkFailure& failure, Instant now) {
  const std::string reason = printable(site_.masker.mask(failure.reason));
  if (std::exchange(connect_wanted_, false)) news_.emplace_back(Unreachable{name_, reason, failure.remedy});
  const std::string explained = fmt::format("{}. {}", reason, failure.remedy);
  for (const wire::RequestId id : ids_of(jobs_)) {
    const Job& job = jobs_.at(id);
    const bool may_return = failure.kind != LinkFailure::Kind::host_key && now < job.reboot_deadline().value_or(now);
    if (!may_return) finish(id, job.give_up(explained));
  }
  stops_.clear();
  reached_before_ = false;
  trying_since_.reset();
  if (jobs_.empty()) failures_ = 0;
  for (const wire::RequestId id : ids_of(watches_)) end_watch(id, explained);
  for (const auto& [id, handler] : std::exchange(cleanings_, {})) handler(Error{explained});
}

void HostSession::send_watch(wire::RequestId id) {
  const Watch& watch = watches_.at(id);
  if (const auto flaw = wire::flaw_in(watch.claim)) return end_watch(id, flaw);
  connection_.write(wire::watch(id, watch.claim, watch.streams[0].offset, watch.streams[1].offset));
}

void HostSession::take_watched(Watch& watch, const wire::Answer& answer) {
  if (answer.type == "watched") {
    return end_watch(answer.id, answer.body.empty() ? std::optional<std::string>("it is not running on the host, "
                                                                                 "and has no exit record")
                                                    : std::nullopt);
  }
  const bool is_stderr = answer.type.starts_with("err-");
  Watch::Stream& stream = watch.streams.at(is_stderr ? 1 : 0);
  if (answer.type.ends_with("-head")) {
    const std::string bytes = wire::decode_base64(answer.body);
    stream.offset += bytes.size();
    stream.held += bytes;
    show(watch, is_stderr, false);
  } else if (answer.type.ends_with("-at")) {
    const auto offset = static_cast<std::uint64_t>(parse_integer(answer.body).value_or(0));
    if (offset <= stream.offset) return;
    const std::string before = site_.masker.mask(std::exchange(stream.held, {}), false, true);
    watch.watcher.on_output(fmt::format("{}\n[... {} bytes left out ...]\n", before, offset - stream.offset),
                            is_stderr);
    stream.offset = offset;
    stream.after_gap = true;
  }
}

void HostSession::show(Watch& watch, bool is_stderr, bool all) {
  Watch::Stream& stream = watch.streams.at(is_stderr ? 1 : 0);
  const std::size_t length = all ? stream.held.size() : site_.masker.settled_length(stream.held);
  if (length == 0) return;
  const std::string text = site_.masker.mask(stream.held.substr(0, length), std::exchange(stream.after_gap, false));
  stream.held.erase(0, length);
  watch.watcher.on_output(text, is_stderr);
}

void HostSession::end_watch(wire::RequestId id, const std::optional<std::string>& trouble) {
  Watch watch = std::move(watches_.extract(id).mapped());
  if (!trouble) {
    show(watch, false, true);
    show(watch, true, true);
  }
  watch.watcher.on_end(trouble);
}

void HostSession::take_cleaned(const wire::Answer& answer) {
  const Fleet::CleanHandler handler = std::move(cleanings_.extract(answer.id).mapped());
  if (answer.type == "cleaned") return handler(static_cast<int>(parse_integer(answer.body).value_or(0)));
  handler(Error{answer.type == "busy" ? fmt::format("a command is still running ({})", printable(answer.body))
                                      : "the spool cannot be changed"});
}

}  // namespace migrate::remote
