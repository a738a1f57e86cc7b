#include "steps/binding/site_keys.hpp"

#include <fmt/core.h>

#include "base/lists.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"

namespace migrate::steps {
namespace {

std::string key_of(const std::string& setting, const SiteKeys& keys, const std::vector<ParamSpec>& parameters) {
  if (const auto found = keys.by_setting.find(setting); found != keys.by_setting.end()) return found->second;
  return !keys.whole.empty() && has(names_of(parameters), setting) ? keys.whole + "." + setting : "";
}

}  // namespace

std::string with_site_keys(std::string remedy, const SiteKeys& keys, const std::vector<ParamSpec>& parameters) {
  static const Pattern quoted("`([^`]*)`");
  Names clauses;
  for (const auto& found : quoted.search_all(remedy)) {
    const std::string setting(found[1].substr(0, found[1].find(": ")));
    const std::string key = key_of(setting, keys, parameters);
    const std::string clause = fmt::format("`{}` is {}", setting, key == setting ? "at the top" : "`" + key + "`");
    if (!key.empty() && !has(clauses, clause)) clauses.push_back(clause);
  }
  if (!clauses.empty()) remedy += fmt::format(" In {}, {}.", keys.file, join(clauses, "; "));
  return remedy;
}

}  // namespace migrate::steps
