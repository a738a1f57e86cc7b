#pragma once

#include "base/lists.hpp"
#include "base/value.hpp"

// A rule picks found items, such as jobs, by what they are called and whose they are.
namespace migrate {

inline const Names kRuleKeys{"name", "id", "owner", "account", "partition", "namespace", "kind"};

// Each of those keys that the rule has must fit the item. A value may be a list, and may hold * and ?.
bool is_picked_by(const Value& rule, const Value& item);

Value rule_in(const Value& entry);  // without its settings

}  // namespace migrate
