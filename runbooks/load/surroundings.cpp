#include "runbooks/load/surroundings.hpp"

#include <fmt/core.h>

#include "base/pattern.hpp"
#include "base/text.hpp"

namespace migrate::load {

void Declared::require(const std::string& name, const Place& place, Diagnostics& diagnostics) const {
  if (!complete || has(name)) return;
  const std::string nearest = did_you_mean(name, names);
  diagnostics.error(place, fmt::format("unknown {} '{}'", what, name), nearest.empty() ? cure : nearest);
}

std::string read_id(const Record& record) {
  static const Pattern id(R"(\A[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}\z)");
  if (!record.data("id").is_null() && !id.found_in(record.text("id"))) {
    record.error("id", fmt::format("'{}' cannot be an id", record.text("id")),
                 "Use up to 100 letters, digits, '_' and '-', starting with a letter or digit.");
  }
  return record.text("id");
}

std::string read_by(const Record& record, const Surroundings& around) {
  if (record.data("by").is_null()) return around.owner;
  around.layers.require(record.text("by"), record.place_of("by"), record.diagnostics());
  return record.text("by");
}

}  // namespace migrate::load
