#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "orchestrator/engine/replay/state.hpp"

// The state in a compact form, so that a long log need not be replayed. It is only a cache: one that this build did
// not write, or that is damaged, is ignored.
namespace migrate::engine {

struct Snapshot {
  State state;
  std::string hash;  // of the last event that it covers
};

std::string write_snapshot(const State& state, const std::string& hash);
std::optional<Snapshot> read_snapshot(std::string_view bytes);

}  // namespace migrate::engine
