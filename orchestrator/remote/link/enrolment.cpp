#include "orchestrator/remote/link/enrolment.hpp"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <future>

#include "base/text.hpp"
#include "orchestrator/remote/link/link_failure.hpp"
#include "orchestrator/remote/process.hpp"

namespace migrate::remote {
namespace {

// ssh-keyscan knows no ProxyJump, so ssh itself records the key, in a file that exists only in memory.
Result<Offer> fetch_host_key(const Result<Settings>& settings, const std::vector<HostKey>& known,
                             const SshOptions& options) {
  if (!settings) return settings.error();
  const OwnedFd scratch(memfd_create("known_hosts", MFD_CLOEXEC));
  const std::string path = fmt::format("/proc/{}/fd/{}", getpid(), scratch.get());
  const auto result = run_program(
      ssh_command(*settings, options,
                  {"-oUserKnownHostsFile=" + path, "-oGlobalKnownHostsFile=/dev/null", "-oHashKnownHosts=no",
                   "-oStrictHostKeyChecking=accept-new", "-oControlPath=none", "-oPreferredAuthentications=none"}),
      3 * options.connect_timeout);
  if (!result) return result.error();
  const std::vector<HostKey> keys = KnownHosts().keys_of(settings->key_name, {path});
  if (!keys.empty()) return Offer{settings->key_name, keys.front(), known, settings->known_hosts_files};
  const LinkFailure failure = explain_closed_link(result->err);
  if (!failure.is_about_host_key()) return Error{failure.reason};
  return Error{fmt::format("the key of its jump host, {}, has to be enrolled first", settings->gateway)};
}

}  // namespace

std::vector<Result<Offer>> fetch_host_keys(const std::vector<const Host*>& hosts, const SshOptions& options) {
  SettingsResolver resolver(options);
  std::vector<Result<Offer>> offers;
  std::deque<std::future<Result<Offer>>> underway;
  const auto wait_until_at_most = [&](std::size_t left) {
    for (; underway.size() > left; underway.pop_front()) offers.push_back(underway.front().get());
  };
  for (const Host* host : hosts) {
    wait_until_at_most(static_cast<std::size_t>(std::max(options.max_handshakes, 1) - 1));
    const Result<Settings> settings = resolver.resolve(*host);
    std::vector<HostKey> known;
    if (settings) known = resolver.known_hosts().keys_of(settings->key_name, settings->known_hosts_files);
    underway.push_back(std::async(std::launch::async, fetch_host_key, settings, known, options));
  }
  wait_until_at_most(0);
  return offers;
}

Result<std::string> enrol(const Offer& offer) {
  if (offer.files.empty() || offer.files.front() == "/dev/null") return Error{"UserKnownHostsFile names no file"};
  const std::string& target = offer.files.front();
  for (const std::string& file : offer.files) {
    if (offer.known.empty() || access(file.c_str(), W_OK) != 0 || file.starts_with("/etc/")) continue;
    if (KnownHosts().keys_of(offer.key_name, {file}).empty()) continue;
    const auto removed = run_program({"ssh-keygen", "-R", offer.key_name, "-f", file}, std::chrono::minutes(1));
    if (!removed) return removed.error();
    if (removed->exit_code != 0) return Error{fmt::format("cannot remove the old key: {}", trim(removed->err))};
  }
  if (!KnownHosts().add(offer.key_name, offer.key, target)) return Error{"cannot write " + target};
  return target;
}

}  // namespace migrate::remote
