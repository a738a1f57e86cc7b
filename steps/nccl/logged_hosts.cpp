#include "steps/nccl/logged_hosts.hpp"

#include <algorithm>
#include <tuple>

namespace migrate::steps::nccl {

void LoggedHosts::count(std::string_view word, std::string_view process) {
  Use& use = uses_[std::string(word)];
  ++use.lines;
  use.processes.emplace(process);
}

const std::string& LoggedHosts::host_in(std::string_view word) {
  if (const auto known = resolved_.find(word); known != resolved_.end()) return known->second;
  std::string host = resolve(word);
  return resolved_.emplace(word, std::move(host)).first->second;
}

std::size_t LoggedHosts::lines_of(std::string_view word) const {
  const auto use = uses_.find(word);
  return use == uses_.end() ? 0 : use->second.lines;
}

bool LoggedHosts::has_processes_of(std::string_view host, std::string_view word) const {
  const auto of_host = uses_.find(host);
  const auto of_word = uses_.find(word);
  return of_host != uses_.end() && of_word != uses_.end() &&
         std::ranges::includes(of_host->second.processes, of_word->second.processes);
}

// Hosts of one job write about as much as each other, and a garbled word comes from its true host's processes.
Names LoggedHosts::candidates_for(std::string_view word) const {
  constexpr std::size_t kLongestName = 255;
  const std::size_t lines = lines_of(word);
  Names hosts;
  for (std::size_t length = std::min(word.size() - 1, kLongestName); length > 0; --length) {
    const auto ending = word.substr(word.size() - length);
    const std::size_t needed = has_processes_of(ending, word) ? lines + 1 : std::max<std::size_t>(2 * lines, 1);
    if (rank_hosts_.contains(ending) || lines_of(ending) >= needed) hosts.emplace_back(ending);
  }
  for (const auto& [host, use] : uses_)
    if (use.lines >= 2 * lines && host.ends_with(word) && has_processes_of(host, word)) hosts.push_back(host);
  return hosts;
}

std::string LoggedHosts::resolve(std::string_view word) const {
  if (word.empty() || rank_hosts_.contains(word)) return std::string(word);
  const Names hosts = candidates_for(word);
  if (hosts.empty()) return uses_.contains(word) ? std::string(word) : "";
  // Of equals, the first is the longest.
  return *std::ranges::max_element(hosts, {}, [&](const std::string& host) {
    const bool listed = rank_hosts_.contains(host);
    return std::tuple(listed, has_processes_of(host, word), listed ? 0 : lines_of(host));
  });
}

}  // namespace migrate::steps::nccl
