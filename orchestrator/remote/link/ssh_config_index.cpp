#include "orchestrator/remote/link/ssh_config_index.hpp"

#include <glob.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <utility>

#include "base/shell_words.hpp"
#include "base/text.hpp"
#include "orchestrator/remote/link/known_hosts.hpp"

namespace migrate::remote {
namespace {

constexpr int kDeepestInclude = 16;

std::vector<std::string> expand_glob(const std::string& pattern) {
  glob_t found{};
  std::vector<std::string> paths;
  if (glob(pattern.c_str(), GLOB_TILDE, nullptr, &found) == 0) {
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  }
  globfree(&found);
  return paths;
}

}  // namespace

std::string home_folder() {
  const passwd* account = getpwuid(getuid());  // ssh ignores $HOME
  return account != nullptr ? account->pw_dir : "/";
}

SshConfigIndex::SshConfigIndex(const std::string& config) {
  const std::string own = home_folder() + "/.ssh/";
  read(config.empty() ? own + "config" : config, own, 0);
  if (config.empty()) read("/etc/ssh/ssh_config", "/etc/ssh/", 0);
}

void SshConfigIndex::read(const std::string& path, const std::string& base, int depth) {
  std::ifstream stream(path);
  for (std::string text; !opaque_ && std::getline(stream, text);) {
    const std::string_view line = trim(text);
    const std::size_t gap = line.find_first_of(" \t=");
    if (line.starts_with('#') || gap == std::string::npos) continue;
    const std::string keyword = to_lower(line.substr(0, gap));
    const std::string_view rest = line.substr(std::min(line.find_first_not_of(" \t=", gap), line.size()));
    const auto words = shell_words(rest, Hash::is_text);
    const bool expanded_early = keyword == "userknownhostsfile" || keyword == "identityagent" || keyword == "user" ||
                                keyword == "include" || keyword == "hostkeyalias";
    if (!words || words->empty() || contains(keyword, "\"") || depth > kDeepestInclude ||
        (keyword == "match" && to_lower(rest) != "all") || (keyword == "canonicalizehostname" && rest != "no") ||
        (expanded_early && rest.find_first_of("%$") != std::string::npos)) {
      opaque_ = true;
    } else if (keyword == "host") {
      blocks_.push_back(*words);
    } else if (keyword == "hostname") {
      hostname_rules_.insert(words->front());
    } else if (keyword == "include") {
      for (const std::string& word : *words) {
        const bool anchored = word.starts_with('/') || word.starts_with('~');
        for (const std::string& file : expand_glob(anchored ? word : base + word)) read(file, base, depth + 1);
      }
    }
  }
}

std::optional<std::string> SshConfigIndex::signature(const std::string& destination) const {
  if (opaque_ || destination != to_lower(destination) || contains(destination, "@")) return std::nullopt;
  std::string matched;
  for (std::size_t block = 0; block < blocks_.size(); ++block) {
    if (matches_host_patterns(destination, blocks_[block])) matched += std::to_string(block) + ",";
  }
  return matched;
}

std::string SshConfigIndex::apply_hostname_rule(const std::string& rule, const std::string& destination) {
  std::string name;
  for (std::size_t at = 0; at < rule.size(); ++at) {
    if (rule[at] == '%' && at + 1 < rule.size()) {
      name += rule[++at] == 'h' ? destination : "%";
    } else {
      name += rule[at];
    }
  }
  return to_lower(name);
}

std::optional<std::string> SshConfigIndex::hostname_rule(const std::string& destination,
                                                         const std::string& hostname) const {
  std::optional<std::string> found;
  for (const std::string& rule : hostname_rules_) {
    if (apply_hostname_rule(rule, destination) != hostname) continue;
    if (found) return std::nullopt;
    found = rule;
  }
  return found;
}

}  // namespace migrate::remote
