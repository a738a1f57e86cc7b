#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "steps/common/sections.hpp"
#include "steps/framework/kind.hpp"
#include "steps/ib/local_port.hpp"

namespace migrate::steps::ib {

// Asks each query (see survey.sh) from each port.
Command survey_command(std::string key, std::string host, const std::vector<LocalPort>& ports,
                       const std::vector<std::string>& queries);

// The answers to one survey_command().
class Survey {
 public:
  explicit Survey(const CommandResult& result);

  // An error when the survey as a whole failed, or the tool did not exit 0.
  Result<std::string_view> output(std::string_view query, const LocalPort& port) const;
  // Whatever the tool's exit code; null when the survey as a whole failed.
  const CommandResult* find(std::string_view query, const LocalPort& port) const;

  template <typename T>
  Result<T> read(std::string_view query, const LocalPort& port, Result<T> (*reader)(std::string_view)) const {
    const auto text = output(query, port);
    return text ? reader(*text) : text.error();
  }

 private:
  Result<Sections> sections_;
};

// The cure when the tool is missing or cannot open the adapter, else `otherwise`.
std::string remedy_for(const Error& error, std::string_view otherwise);

// The lines in which the diagnostic tools say that a node did not answer. They still exit 0.
std::vector<std::string_view> unanswered_queries(std::string_view errors);

}  // namespace migrate::steps::ib
