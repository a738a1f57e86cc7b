#pragma once

#include <gtest/gtest.h>

#include <string>

#include "base/diagnostics.hpp"
#include "base/files.hpp"
#include "base/result.hpp"

namespace migrate::test {

// One "FILE:LINE:COLUMN MESSAGE | HINT" a line, with the file's name alone.
inline std::string listed(const Diagnostics& diagnostics) {
  std::string text;
  for (const auto& [place, message, hint] : diagnostics.errors()) {
    if (place.file) text += file_name(place.file->path);
    text += ":" + std::to_string(place.line) + ":" + std::to_string(place.column) + " " + message + " | " + hint + "\n";
  }
  return text;
}

template <typename T>
std::string error_of(const Result<T>& result) {
  return result ? "(no error)" : result.error().message;
}

inline testing::AssertionResult mentions(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "expected: " << part << "\n      in: " << text;
}

}  // namespace migrate::test
