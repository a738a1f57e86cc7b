#pragma once

#include <map>
#include <string>

#include "orchestrator/engine/gate/compare.hpp"

namespace migrate::engine {

using Secrets = std::map<std::string, std::string>;

// Answers `${{ ... }}` and `when` for the hosts of one step. Earlier results are indexed once, so make a new one
// after any of them has changed.
class Inputs {
 public:
  Inputs(const Situation& situation, const Secrets& secrets, Purpose purpose = Purpose::judging)
      : situation_(situation), secrets_(secrets), purpose_(purpose) {}

  // `host` is empty where there is no one host to speak of.
  Result<Value> expand(const Template& source, const std::string& host, const Item& item);
  // An error when its input is missing, or is not yet as old as `min_age` asks; `too_young` tells which.
  Result<bool> holds(const Comparison& when, const std::string& host, const Item& item, bool* too_young = nullptr);

 private:
  struct Indexed {
    Samples all;
    std::map<std::string, Samples> by_host;
  };

  Samples samples_for(const MetricName& name, const std::string& host, const std::string& item);
  Result<Value> look_up(const Reference& reference, const std::string& host, const Item& item);

  Situation situation_;
  const Secrets& secrets_;
  Purpose purpose_;
  std::map<std::string, Indexed> metrics_;
};

}  // namespace migrate::engine
