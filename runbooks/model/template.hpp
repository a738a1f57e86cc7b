#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/diagnostics.hpp"
#include "base/value.hpp"

namespace migrate {

struct Template;

// What `${{ ... }}` names. The loader replaces `vars.X`, so only what is known at run time remains.
struct Reference {
  enum class Root { host, item, secrets, steps, downtime };
  Root root = Root::item;
  std::vector<std::string> path;  // after the root; for `steps`, exactly {ID, METRIC}
  Place place;
  std::shared_ptr<const Template> fallback;  // from `item_defaults`, for an item that lacks this or has it as null
  std::shared_ptr<const Value> entries;      // those of `item_entries` that have this; they come before the fallback
  bool all = false;                          // `all.ID.METRIC`: the values of every item, host and wave

  std::string text() const;  // "host.rack"
};

// A value in which references are still to be looked up. What a lookup returns is data and is never scanned again.
struct Template {
  using Text = std::vector<std::variant<std::string, Reference>>;  // scalars, joined
  using List = std::vector<Template>;
  using Map = std::vector<std::pair<std::string, Template>>;
  using Node = std::variant<Value, Reference, Text, List, Map>;

  // Out of line, because Clang would otherwise need Map's entries complete while it is still defining them.
  Template();
  Template(Node content, Place written_at = {});
  Template(const Template&);
  Template(Template&&) noexcept;
  Template& operator=(const Template&);
  Template& operator=(Template&&) noexcept;
  ~Template();

  Node node;
  Place place;
};

using Lookup = std::function<Result<Value>(const Reference&)>;

const Value& part_at(const Value& whole, const std::vector<std::string>& path);  // null where there is none
Result<Value> expand(const Template& source, const Lookup& lookup);
std::vector<Reference> references_in(const Template& source);  // those in fallbacks too
// These let `visit` alter each reference: the first those in fallbacks too, and the second not.
void alter_references(Template& source, const std::function<void(Reference&)>& visit);
void alter_own_references(Template& source, const std::function<void(Reference&)>& visit);
std::string describe(const Template& source);  // stable text, with references as ${{ path }}

}  // namespace migrate
