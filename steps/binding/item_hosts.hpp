#pragma once

#include <string>
#include <vector>

#include "inventory/inventory.hpp"
#include "runbooks/model/template.hpp"

namespace migrate::steps {

std::string selector_in(const Value& value);  // a list of selectors is their union

// What a selector such as "${{ item }}" or "${{ item.nodes }}" names for one item.
Result<std::vector<const Host*>> hosts_of_item(const Inventory& inventory, const Template& selector, const Value& item);

}  // namespace migrate::steps
