#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace re2 {
class RE2;
}

namespace migrate {

// A regular expression (RE2). `^` and `$` match at each line.
class Pattern {
 public:
  using Groups = std::vector<std::string_view>;  // [0] is the whole match; views into the searched text

  static Result<Pattern> compile(std::string_view expression);
  explicit Pattern(std::string_view literal);  // for expressions in the source; throws when invalid

  bool found_in(std::string_view text) const;
  std::optional<Groups> search(std::string_view text) const;
  std::vector<Groups> search_all(std::string_view text) const;
  std::string erased_from(std::string_view text) const;
  int group_count() const;
  const std::string& expression() const;

 private:
  explicit Pattern(std::shared_ptr<const re2::RE2> compiled);
  std::shared_ptr<const re2::RE2> compiled_;
};

}  // namespace migrate
