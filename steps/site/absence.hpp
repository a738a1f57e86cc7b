#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "base/lists.hpp"
#include "steps/framework/measurement.hpp"

namespace migrate::steps::site {

// Something that a job needs and the new site lacks.
struct Absence {
  std::string name;  // the path, group or image by which `ignore` accepts it; empty when it cannot be accepted
  std::string message;
  std::string remedy;
  bool is_command = true;  // the remedy is a line for root's shell
  Severity severity = Severity::error;
  Names hosts;  // empty when it concerns the whole site
};

class Absences {
 public:
  explicit Absences(Names ignored) : ignored_(std::move(ignored)) {}

  // Counts one check. What is absent on several hosts, or for several jobs, is kept once.
  void require(bool present, Absence absence);

  const std::vector<Absence>& all() const { return all_; }
  std::size_t checked() const { return checked_; }
  std::size_t errors() const;
  std::string as_script() const;  // empty when no remedy is a command

 private:
  Names ignored_;
  std::vector<Absence> all_;
  std::size_t checked_ = 0;
};

}  // namespace migrate::steps::site
