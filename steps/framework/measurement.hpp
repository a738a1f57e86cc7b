#pragma once

#include <string>
#include <variant>
#include <vector>

#include "runbooks/model/better.hpp"

namespace migrate::steps {

// A value that was expected and did not come.
struct Missing {
  std::string reason;
  bool operator==(const Missing&) const = default;
};

using Reading = std::variant<Missing, double, std::string>;

struct Measurement {
  std::string metric;
  std::string subject;  // "gpu01", "gpu01/mlx5_0", "gpu01>gpu02", "gpu[01-16]"
  Reading value;
  std::string unit;
  std::string host;   // the step's host that the subject belongs to; empty when it concerns them all
  std::string basis;  // what must be equal for two values to be comparable: "8 GiB, 128 ranks"
  Better better = Better::unknown;
  bool operator==(const Measurement&) const = default;
};

enum class Severity { note, warning, error };

// An error fails the step on its host, or on all the step's hosts when it names none of them.
struct Finding {
  Severity severity = Severity::error;
  std::string host;
  std::string message;  // what is wrong, naming the device, port or cable
  std::string remedy;   // what to do about it
  bool operator==(const Finding&) const = default;
};

struct MetricSpec {
  std::string name;
  std::string unit;
  Better better = Better::unknown;
  std::string help;
  bool is_list = false;  // a JSON array, which `for_each` can take
};

// Gives a measurement that has no unit or direction those that its metric declares.
void apply_declaration(const std::vector<MetricSpec>& declared, Measurement& measurement);

}  // namespace migrate::steps
