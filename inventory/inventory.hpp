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
  using Members = std::vector<std::size_t>;  // positions in hosts_

  Result<Members> match(std::string_view term) const;
  Result<Members> match_pattern(std::string_view term) const;
  Result<Members> match_node_set(std::string_view term) const;
  Result<Members> match_brackets(std::string_view term) const;
  Error unknown(std::string_view name) const;

  std::vector<Host> hosts_;
  std::map<std::string, std::size_t, std::less<>> positions_;
  std::map<std::string, Members, std::less<>> groups_;
};

}  // namespace migrate
