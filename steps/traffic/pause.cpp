#include "steps/traffic/pause.hpp"

#include <algorithm>

#include "steps/common/numbers.hpp"
#include "steps/common/sections.hpp"
#include "steps/traffic/pause.sh.hpp"

namespace migrate::steps::traffic {

std::optional<Error> pause(Procedure& procedure, Duration duration) {
  constexpr Duration kLongestSleep = std::chrono::minutes(10);  // the step's time limit applies to each command
  for (Duration left = duration; left > Duration(0); left -= kLongestSleep) {
    const auto& result = procedure.run({.key = "pause",
                                        .script = sectioned(embedded::steps_traffic_pause_sh),
                                        .env = {{"PAUSE_SECONDS", whole_seconds(std::min(left, kLongestSleep))}}});
    if (const auto output = sole_output(result, "sleep"); !output) return output.error();
  }
  return std::nullopt;
}

}  // namespace migrate::steps::traffic
