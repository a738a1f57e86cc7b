#include "steps/scheduler/withheld.hpp"

#include <fmt/core.h>

#include "base/pattern.hpp"

namespace migrate::steps {

std::string withheld_mark(std::string_view name) { return fmt::format("{}{}@", kWithheldPrefix, name); }

Names withheld_from(std::string_view text) {
  static const Pattern mark(withheld_mark(R"((\w+))"));
  Names names;
  for (const auto& found : mark.search_all(text))
    if (!has(names, found[1])) names.emplace_back(found[1]);
  return names;
}

}  // namespace migrate::steps
