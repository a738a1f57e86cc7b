#pragma once

#include <map>
#include <string>

#include "orchestrator/engine/gate/compare.hpp"

namespace migrate::engine {

using Secrets = std::map<std::string, std::string>;

// Why a `${{ ... }}` or a `when` has no answer.
struct MissingInput {
  std::string message;
  std::string source;      // the step whose result is lacking, if running that again could help
  bool too_young = false;  // it only waits for `min_age`

  MissingInput within(const std::string& place) const { return {place + ": " + message, source, too_young}; }
};

template <typename T>
using OrMissing = Result<T, MissingInput>;

// Answers `${{ ... }}` and `when` for the hosts of one step. It indexes earlier results once, so make a new one after
// any of them has changed. Those of separate items are looked up afresh each time.
class References {
 public:
  References(const Situation& situation, const Secrets& secrets, Purpose purpose = Purpose::judging)
      : situation_(situation), secrets_(secrets), purpose_(purpose) {}

  void set_time(Time now) { situation_.now = now; }

  // `host` is empty when the step does not concern a single host.
  OrMissing<Value> expand(const Template& source, const std::string& host, const Item& item);
  OrMissing<bool> evaluate(const Comparison& when, const std::string& host, const Item& item);

 private:
  struct Indexed {
    Samples all;
    std::map<std::string, Samples> by_host;
    std::map<std::string, Samples> by_item;
    std::map<std::pair<std::string, std::string>, Samples> by_host_and_item;
  };

  Samples samples_for(const MetricName& name, const std::string& host, const Item& item);
  OrMissing<Value> look_up_metric(const Reference& reference, const std::string& host, const Item& item);
  Result<Value> look_up_variable(const Reference& reference, const std::string& host, const Item& item) const;

  Situation situation_;
  const Secrets& secrets_;
  Purpose purpose_;
  std::map<std::string, Indexed> metrics_;
};

}  // namespace migrate::engine
