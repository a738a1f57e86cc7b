#include "runbooks/model/nobody.hpp"

#include "base/pattern.hpp"

namespace migrate {

bool is_nobody(std::string_view name) {
  static const Pattern placeholder(
      R"((?i)\A[^\pL\pN]*(t\.?b\.?[acd]|n\W?a|none|null|nil|nobody|no\W?one|to\W?do|fixme|xxx+|un(assigned|known|owned))"
      R"(|vacant|pending|someone|change\W?me|not (yet )?(assigned|known|set)|to be \pL+|(tbd|todo)[ :].*|)[^\pL\pN]*\z)");
  return placeholder.found_in(name);
}

}  // namespace migrate
