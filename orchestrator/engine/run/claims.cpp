#include "orchestrator/engine/run/claims.hpp"

#include <fmt/core.h>

#include "base/sha256.hpp"
#include "runbooks/model/wave_names.hpp"

namespace migrate::engine {
namespace {

// A step and its undo share a slot, so the host itself keeps either from starting while the other is alive.
// Hosts store these names, so they must never change.
std::string slot_for(const State& state, const OpenAttempt& attempt, const steps::Command& command,
                     const std::string& claimant, Lane lane) {
  // Several attempts may borrow one host at once, say to run a server for each of theirs.
  const std::string borrower = claimant == command.host ? "" : claimant;
  // The reads of a change step use up no claim numbers, so they need slots apart from those of its changes.
  const bool is_read_in_a_change = attempt.start.effect == Effect::change && command.effect != Effect::change;
  std::string name = fmt::format("{}\n{}\n{}\n{}{}", attempt.step, attempt.start.item, command.key, borrower,
                                 is_read_in_a_change ? "\n" : "");
  if (!state.rounds.empty() && lane == Lane::live) name += "\nround " + state.rounds.back().label;
  return fmt::format("{}{}-{}", lane == Lane::live ? "" : "aside-", without_wave(attempt.step).substr(0, 60),
                     sha256(name).substr(0, 16));
}

}  // namespace

remote::Claim claim_for(const State& state, Seq id, const steps::Command& command, const std::string& run_token,
                        Lane lane) {
  const OpenAttempt& attempt = state.attempts.at(id);
  const std::string& claimant = claimant_for(attempt, command.host);
  // Two attempts have the same number when the first provably ran nothing, so the token names the attempt.
  return {.host = command.host,
          .slot = slot_for(state, attempt, command, claimant, lane),
          .attempt = state.progress(state.step(attempt.step), claimant, attempt.start.item).claim_number + 1,
          .token = fmt::format("{}x{}", run_token, id),
          .exclusive = command.effect == Effect::change && lane == Lane::live};
}

}  // namespace migrate::engine
