#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "steps/framework/measurement.hpp"

namespace migrate::steps {

// A number where that loses nothing, else the text: 1.10, 010 and a 20-digit serial number keep their spelling.
Reading reading_of(std::string_view text);

Reading or_missing(std::optional<double> number, std::string_view reason = "not reported");
Reading or_missing(const std::string& text, std::string_view reason = "not reported");  // Missing when empty

// Builds what a format returns.
class Readings {
 public:
  void add(std::string_view metric, Reading value, std::string_view subject = "");
  void count(std::string_view metric, std::size_t number, std::string_view subject = "");
  std::vector<Measurement> take() { return std::move(measurements_); }

 private:
  std::vector<Measurement> measurements_;
};

// The first line that is not blank, safe and short enough to quote in a message.
std::string first_line(std::string_view output);

}  // namespace migrate::steps
