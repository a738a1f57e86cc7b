#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "base/lists.hpp"

namespace migrate::steps::nccl {

// The hosts that wrote a log. Ranks share one stream, so the name that opens a debug line can have the end of other
// text before it ("GDRDMAgpu02"), or lack its own start ("pu02"). Such a word is no further host.
class LoggedHosts {
 public:
  explicit LoggedHosts(std::set<std::string, std::less<>> rank_hosts) : rank_hosts_(std::move(rank_hosts)) {}

  // For the first debug message of every line, before any use of host_in().
  void count(std::string_view word, std::string_view process);
  // Empty when the word is no host's.
  const std::string& host_in(std::string_view word);

 private:
  struct Use {
    std::size_t lines = 0;
    std::set<std::string, std::less<>> processes;
  };

  std::size_t lines_of(std::string_view word) const;
  bool has_processes_of(std::string_view host, std::string_view word) const;
  Names candidates_for(std::string_view word) const;
  std::string resolve(std::string_view word) const;

  std::set<std::string, std::less<>> rank_hosts_;  // nccl-tests lists them; other programs do not
  std::map<std::string, Use, std::less<>> uses_;
  std::map<std::string, std::string, std::less<>> resolved_;
};

}  // namespace migrate::steps::nccl
