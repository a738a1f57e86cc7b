#include "runbooks/model/item_rule.hpp"

#include <fnmatch.h>

#include <algorithm>

namespace migrate {
namespace {

bool fits(const Value& wanted, const std::string& text) {
  if (wanted.is_list()) return std::ranges::any_of(wanted.items(), [&](const Value& one) { return fits(one, text); });
  return wanted.text() == text || fnmatch(wanted.text().c_str(), text.c_str(), 0) == 0;
}

}  // namespace

bool is_picked_by(const Value& rule, const Value& item) {
  return std::ranges::all_of(
      kRuleKeys, [&](const std::string& key) { return rule[key].is_null() || fits(rule[key], item[key].text()); });
}

Value rule_in(const Value& entry) {
  Value rule = Value::Map{};
  for (const std::string& key : kRuleKeys) {
    if (!entry[key].is_null()) rule.set(key, entry[key]);
  }
  return rule;
}

}  // namespace migrate
