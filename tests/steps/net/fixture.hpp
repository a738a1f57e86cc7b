#pragma once

#include <string>
#include <string_view>

#include "tests/steps/support/corpus.hpp"

namespace migrate::steps::test {

// A file of fixtures/, with the first `old_part` replaced.
inline std::string fixture(const std::string& name, std::string_view old_part = "", std::string_view new_part = "") {
  std::string text = read_file("tests/steps/net/fixtures/" + name);
  return text.replace(text.find(old_part), old_part.size(), new_part);
}

}  // namespace migrate::steps::test
