#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace migrate {

// Replaces secrets by ***. A secret of several lines is also masked line by line, as it may be printed indented.
// So are its escaped forms and its base64; see secret_forms.hpp.
class Masker {
 public:
  explicit Masker(const std::vector<std::string>& secrets);

  // An open end is one where text was cut away: a piece of a secret that reaches it is masked as well.
  std::string mask(std::string_view text, bool open_start = false, bool open_end = false) const;

  // The same, with one * for each byte, so that the rest stays in its place.
  std::string blot(std::string_view text, bool open_start, bool open_end) const;

  bool empty() const { return needles_.empty(); }

  // How much of a growing text can be masked and shown now, whatever follows.
  std::size_t settled_length(std::string_view text) const;

  // What a line-by-line filter has to look for, longest first.
  std::vector<std::string> lines() const;

 private:
  std::string find_secrets(std::string_view text, bool open_start, bool open_end) const;
  void find_wrapped_base64(std::string_view text, std::string& hidden) const;
  std::size_t unfinished_length(std::string_view text) const;

  std::vector<std::string> needles_;  // longest first
  std::vector<std::string> base64_;   // those of them that may be broken across lines
};

}  // namespace migrate
