#include "steps/scheduler/site_mapping.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <optional>

#include "base/text.hpp"
#include "runbooks/model/item_rule.hpp"

namespace migrate::steps {
namespace {

const std::vector<std::pair<std::string, Renames SiteMapping::*>> kParts{
    {"paths", &SiteMapping::paths},
    {"partitions", &SiteMapping::partitions},
    {"accounts", &SiteMapping::accounts},
    {"qos", &SiteMapping::qos},
    {"users", &SiteMapping::users},
    {"text", &SiteMapping::text},
    {"namespaces", &SiteMapping::namespaces},
    {"claims", &SiteMapping::claims},
    {"secrets", &SiteMapping::secrets},
    {"config_maps", &SiteMapping::config_maps},
    {"service_accounts", &SiteMapping::service_accounts},
    {"priority_classes", &SiteMapping::priority_classes},
    {"queues", &SiteMapping::queues},
    {"images", &SiteMapping::images},
    {"node_labels", &SiteMapping::node_labels},
    {"resources", &SiteMapping::resources}};
const Names kWithoutDefault{"users", "namespaces", "claims", "secrets", "config_maps", "images"};

bool is_name_character(char character) {
  const auto byte = static_cast<unsigned char>(character);
  return std::isalnum(byte) != 0 || byte >= 0x80 || character == '_' || character == '.' || character == '-';
}

// /fsx begins a path in `cd /fsx`, `-o/fsx` and `${ROOT:-/fsx}`, but not in `/mnt/fsx`, `"$ROOT"/fsx` or `s3://fsx`.
bool path_may_follow(std::string_view before) {
  if (before.empty() || before.ends_with(":-")) return true;
  if (before.size() >= 3 && before.substr(before.size() - 3).starts_with(" -")) return true;
  if (before.size() >= 2 && (before.back() == '"' || before.back() == '\'')) before.remove_suffix(1);
  return !is_name_character(before.back()) && !contains("/~})*", before.substr(before.size() - 1));
}

std::optional<Error> check_folders(Renames& paths) {
  for (auto& [from, to] : paths) {
    for (std::string* folder : {&from, &to}) {
      while (folder->size() > 1 && folder->ends_with('/')) folder->pop_back();
      if (!folder->starts_with('/') || *folder == "/")
        return Error{fmt::format("'{}' cannot be mapped: write an absolute path below /", *folder)};
    }
  }
  std::ranges::stable_sort(paths, std::greater(), [](const auto& rename) { return rename.first.size(); });
  return std::nullopt;
}

std::optional<Error> add_copies(const Value& copied, Renames& paths) {
  for (const Value& item : copied.items())
    if (auto error = add_copies(item, paths)) return error;
  if (copied.is_null() || copied.is_list()) return std::nullopt;
  // An entry that picks jobs may leave either to be found.
  const bool is_half = copied["from"].is_null() != copied["to"].is_null() && rule_in(copied).entries().empty();
  if (!copied.is_map() || is_half) return Error{"each entry of 'copied' needs 'from' and 'to'"};
  // A job that has nothing to copy has neither, and rclone's remotes are no paths.
  if (copied["from"].text().starts_with('/') && copied["to"].text().starts_with('/'))
    paths.emplace_back(copied["from"].text(), copied["to"].text());
  return std::nullopt;
}

std::optional<Error> add_renames(const std::string& part, const Value& given, Renames& renames) {
  Error malformed{fmt::format("'mapping.{}' must be a map from old names to new ones", part)};
  if (!given.is_null() && !given.is_map()) return malformed;
  for (const auto& [from, to] : given.entries()) {
    if (from.empty() || to.is_list() || to.is_map()) return malformed;
    if (to.text().empty() && has(kWithoutDefault, part))
      return Error{fmt::format("'mapping.{}' gives {} no new name", part, from)};
    renames.emplace_back(from, to.text());
  }
  return std::nullopt;
}

}  // namespace

std::string SiteMapping::rewritten(std::string_view original) const {
  std::string result;
  for (std::size_t at = 0; at < original.size();) {
    const auto rest = original.substr(at);
    const auto is_here = [&](const auto& rename) { return rest.starts_with(rename.first); };
    const auto is_folder_here = [&](const auto& rename) {
      const auto length = rename.first.size();
      return is_here(rename) && (rest.size() == length || !is_name_character(rest[length])) &&
             path_may_follow(original.substr(0, at));
    };
    const auto piece = std::ranges::find_if(text, is_here);
    const auto folder = std::ranges::find_if(paths, is_folder_here);
    if (piece == text.end() && folder == paths.end()) {
      result += original[at++];
      continue;
    }
    const auto& [from, to] = piece != text.end() ? *piece : *folder;
    result += to;
    at += from.size();
  }
  return result;
}

bool SiteMapping::is_copied(std::string_view path) const {
  return std::ranges::any_of(copied, [&](const auto& copy) { return is_within(path, copy.second); });
}

Result<SiteMapping> read_site_mapping(const Value& mapping, const Value& copied) {
  SiteMapping site;
  if (auto error = add_copies(copied, site.paths)) return *error;
  if (auto error = check_folders(site.paths)) return *error;
  site.copied = site.paths;

  Names known;
  for (const auto& [part, renames] : kParts) known.push_back(part);
  if (!mapping.is_null() && !mapping.is_map()) return Error{"'mapping' must be a map of " + join(known, ", ")};
  for (const auto& [part, given] : mapping.entries())
    if (!has(known, part))
      return Error{
          fmt::format("'mapping' has no part '{}'; it has {}.{}", part, join(known, ", "), did_you_mean(part, known))};
  for (const auto& [part, renames] : kParts)
    if (auto error = add_renames(part, mapping[part], site.*renames)) return *error;
  if (auto error = check_folders(site.paths)) return *error;
  return site;
}

std::string renamed(const Renames& renames, std::string_view name) {
  const auto found = std::ranges::find(renames, name, &Renames::value_type::first);
  return found == renames.end() ? std::string(name) : found->second;
}

bool is_within(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
}

}  // namespace migrate::steps
