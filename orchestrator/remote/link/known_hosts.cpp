#include "orchestrator/remote/link/known_hosts.hpp"

#include <fmt/core.h>
#include <fnmatch.h>
#include <libssh/libssh.h>
#include <sys/stat.h>

#include <algorithm>
#include <fstream>

#include "base/files.hpp"
#include "base/text.hpp"

namespace migrate::remote {
namespace {

bool matches_hashed(const std::string& name, const std::string& line) {
  ssh_knownhosts_entry* entry = nullptr;
  if (ssh_known_hosts_parse_line(name.c_str(), line.c_str(), &entry) != SSH_OK) return false;
  ssh_knownhosts_entry_free(entry);
  return true;
}

}  // namespace

std::string fingerprint(const HostKey& key) {
  ssh_key parsed = nullptr;
  unsigned char* hash = nullptr;
  std::size_t size = 0;
  std::string text = "an unreadable key";
  if (ssh_pki_import_pubkey_base64(key.base64.c_str(), ssh_key_type_from_name(key.type.c_str()), &parsed) == SSH_OK &&
      ssh_get_publickey_hash(parsed, SSH_PUBLICKEY_HASH_SHA256, &hash, &size) == SSH_OK) {
    char* printed = ssh_get_fingerprint_hash(SSH_PUBLICKEY_HASH_SHA256, hash, size);
    if (printed != nullptr) text = printed;
    ssh_string_free_char(printed);
  }
  ssh_clean_pubkey_hash(&hash);
  ssh_key_free(parsed);
  return text;
}

bool matches_host_patterns(std::string_view name, const std::vector<std::string>& patterns) {
  const std::string subject(name);
  bool matched = false;
  for (const std::string& pattern : patterns) {
    const bool negated = pattern.starts_with('!');
    std::string glob;
    for (const char c : std::string_view(pattern).substr(negated ? 1 : 0)) {
      if (c == '[' || c == '\\') glob += '\\';
      glob += c;
    }
    if (fnmatch(glob.c_str(), subject.c_str(), 0) != 0) continue;
    if (negated) return false;
    matched = true;
  }
  return matched;
}

KnownHosts::File& KnownHosts::load(const std::string& path) {
  const auto [place, is_new] = files_.try_emplace(path);
  File& file = place->second;
  if (!is_new) return file;
  std::ifstream stream(path);
  for (std::string line; std::getline(stream, line);) {
    const auto words = split_words(line);
    if (words.size() < 3 || words[0].starts_with('#')) continue;
    const HostKey key{std::string(words[1]), std::string(words[2])};
    const std::string names = to_lower(words[0]);
    const auto parts = split(names, ',');
    if (names.starts_with('@')) {
      file.has_markers = true;
    } else if (names.starts_with('|')) {
      file.hashed.emplace_back(fmt::format("{} {} {}", words[0], key.type, key.base64), key);
    } else if (names.find_first_of("*?!") != std::string::npos) {
      file.patterned.emplace_back(std::vector<std::string>(parts.begin(), parts.end()), key);
    } else {
      for (const std::string_view name : parts) file.named.emplace(name, key);
    }
  }
  return file;
}

std::vector<HostKey> KnownHosts::keys_of(const std::string& name, const std::vector<std::string>& files) {
  std::vector<HostKey> keys;
  for (const std::string& path : files) {
    const File& file = load(path);
    for (auto [entry, end] = file.named.equal_range(name); entry != end; ++entry) keys.push_back(entry->second);
    for (const auto& [patterns, key] : file.patterned) {
      if (matches_host_patterns(name, patterns)) keys.push_back(key);
    }
    for (const auto& [line, key] : file.hashed) {
      if (matches_hashed(name, line)) keys.push_back(key);
    }
  }
  return keys;
}

bool KnownHosts::has_markers(const std::vector<std::string>& files) {
  return std::ranges::any_of(files, [this](const std::string& path) { return load(path).has_markers; });
}

bool KnownHosts::add(const std::string& name, const HostKey& key, const std::string& file) {
  load(file).named.emplace(name, key);
  // ~/.ssh may not exist yet.
  mkdir(folder_of(file).c_str(), 0700);
  std::ifstream old(file);
  const bool unterminated = old.seekg(-1, std::ios::end) && old.peek() != '\n' && old.good();
  std::ofstream stream(file, std::ios::app);
  stream << fmt::format("{}{} {} {}\n", unterminated ? "\n" : "", name, key.type, key.base64) << std::flush;
  return stream.good();
}

}  // namespace migrate::remote
