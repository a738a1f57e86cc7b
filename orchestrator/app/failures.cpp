#include "orchestrator/app/failures.hpp"

#include <fmt/core.h>

#include "base/assert.hpp"
#include "base/text.hpp"
#include "state/store.hpp"

namespace migrate::app {

std::vector<Obstacle> obstacles_of(const std::exception& error) {
  if (const auto* failure = dynamic_cast<const Failure*>(&error)) return failure->obstacles();
  if (const auto* trouble = dynamic_cast<const state::StoreError*>(&error)) {
    Obstacle obstacle{Exit::state, error.what()};
    for (const std::string_view line : split_lines(trouble->next()))
      obstacle.next.push_back(advice::command(std::string(line)));
    return {obstacle};
  }
  if (dynamic_cast<const BrokenInvariant*>(&error) != nullptr) {
    return {
        {Exit::state,
         fmt::format("internal error: {}\nThis is a fault in migrate; please report it. It stopped before it recorded "
                     "or sent what it was deciding, so the audit log is safe. Commands that had started go on",
                     error.what()),
         {advice::status()}}};
  }
  return {{Exit::state, fmt::format("internal error: {}", error.what()), {advice::status()}}};
}

}  // namespace migrate::app
