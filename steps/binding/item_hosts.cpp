#include "steps/binding/item_hosts.hpp"

#include "base/text.hpp"
#include "runbooks/load/variables.hpp"

namespace migrate::steps {

std::string selector_in(const Value& value) { return value.is_list() ? join(value.texts(), ",") : value.text(); }

Result<std::vector<const Host*>> hosts_of_item(const Inventory& inventory, const Template& selector,
                                               const Value& item) {
  const Result<Value> value = expand(selector, [&](const Reference& reference) -> Result<Value> {
    if (reference.root != Reference::Root::item) return Error{"'hosts' cannot use " + reference.text()};
    return load::descend(item, reference.path, "item");
  });
  if (!value) return value.error();
  const std::string text = selector_in(*value);
  if (trim(text).empty()) return Error{describe(selector) + " is not a selector"};
  if (const Host* host = inventory.find(text)) return std::vector{host};
  return inventory.select(text);
}

}  // namespace migrate::steps
