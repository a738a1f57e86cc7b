#pragma once

#include <map>
#include <string>
#include <vector>

#include "orchestrator/app/secrets.hpp"
#include "orchestrator/engine/replay/recorder.hpp"

// What is kept of commands' output when a declared secret cannot be read, and so cannot be masked. No I/O.
namespace migrate::app {

// For a run. A value that a gate, a later step or an undo takes from a script's output has to be stored, so the run is
// refused with a Failure where that script runs on a host which has been given an unknown secret.
void require_maskable_values(const engine::Situation& situation, const engine::PhasePlan& phase,
                             const std::vector<UnknownSecret>& unknown);

// For a run. Takes all other output of scripts out of the news, before the engine sees it.
void withhold_unused_output(const engine::Situation& situation, std::vector<remote::Notice>& news);

// For a `check` or an `exec`, whose results nothing later depends on. They are judged on the whole output, and what is
// stored of them keeps only the numbers and the verdicts.
engine::Event without_output(engine::Event event);

// Does that to all that one such run commits, and remembers the output, so that this process can still show it.
class WithheldOutput {
 public:
  void take_from(engine::Recorder::Uncommitted& uncommitted);
  const std::string* behind(const std::string& hash_of_note) const;  // null for any other evidence

 private:
  std::map<std::string, std::string> notes_;    // by the hash of the output that each stands for
  std::map<std::string, std::string> outputs_;  // by the hash of the note
};

}  // namespace migrate::app
