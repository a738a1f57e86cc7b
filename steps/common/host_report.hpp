#pragma once

#include <string>
#include <string_view>

#include "steps/framework/kind.hpp"

namespace migrate::steps {

// Adds one host's measurements and findings to a Done. With an empty host they concern all the step's hosts.
class HostReport {
 public:
  HostReport(Done& done, std::string host) : done_(done), host_(std::move(host)) {}

  const std::string& host() const { return host_; }

  // The subject is the host, or "HOST/PART".
  void measure(std::string_view metric, Reading value, std::string_view part = "");
  void count(std::string_view metric, std::size_t number, std::string_view part = "");

  void error(std::string message, std::string remedy);
  void warning(std::string message, std::string remedy);
  void note(std::string message);

 private:
  Done& done_;
  std::string host_;
};

// The end of a step that has nothing to report but one error.
Done failure(std::string host, std::string message, std::string remedy);

}  // namespace migrate::steps
