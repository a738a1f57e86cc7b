#include "steps/traffic/lasting.hpp"

#include <fmt/core.h>

namespace migrate::steps::traffic {

std::optional<Finding> undone_by_a_reload(const Table& table, Side side, Severity severity) {
  const Table reloaded = after_reload(table);
  if (could_send_to(reloaded, side) && !could_send_to(reloaded, other_than(side))) return std::nullopt;
  return Finding{
      .severity = severity,
      .message = fmt::format("a reload would give {} its file's weights: {}", table.place, describe_weights(reloaded)),
      .remedy = fmt::format("Write these into HAProxy's file, and reload it: {}.", describe_weights(table))};
}

}  // namespace migrate::steps::traffic
