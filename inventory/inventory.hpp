#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "inventory/host.hpp"

namespace migrate {

class Inventory {
 public:
  using Groups = std::map<std::string, std::vector<std::string>, std::less<>>;  // all members, children's too

  Inventory();
  Inventory(std::vector<Host> hosts, const Groups& groups);

  const Host* find(std::string_view name) const;  // also finds `local`

  // The hosts that a selector names, in inventory order. Matching none is an error, and so is a term that names
  // no host or group.
  Result<std::vector<const Host*>> select(std::string_view selector) const;

 private:
  std::vector<Host> hosts_;
};

}  // namespace migrate
