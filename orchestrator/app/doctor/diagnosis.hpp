#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "orchestrator/app/doctor/needed_programs.hpp"
#include "orchestrator/engine/log/obstacles.hpp"
#include "orchestrator/remote/protocol.hpp"

// What `doctor` asks a host, what the answers mean, and how that is told. No I/O.
namespace migrate::app {

struct MissingProgram {
  Names choices;  // any one would do
  bool sudo = false;
  Names steps;
};

struct Diagnosis {
  // In the order in which they are found; an earlier one hides the later ones.
  enum class Problem { link, new_key, unusable_key, spool, sudo, programs, none };
  Problem problem = Problem::none;
  std::string reason;
  std::string remedy;
  std::vector<MissingProgram> missing;

  bool ok() const { return problem == Problem::none; }
};
using Diagnoses = std::map<std::string, Diagnosis>;  // by host

// A command that looks for programs as a step would. It needs its claim and the host's identity filled in.
remote::Launch probe_for(const ProgramSearch& search, const StepsByProgram& needed);

Diagnosis diagnose(const remote::Unreachable& failure);
// Adds what one probe shows to what the host's other probes have shown.
void add_probe_result(Diagnosis& diagnosis, const remote::Finished& probe, const ProgramSearch& search,
                      const StepsByProgram& needed);

// One for each kind of failure, with the reasons of its first few hosts.
std::vector<Obstacle> obstacles_in(const Diagnoses& diagnoses);
Value json_of(const Diagnosis& diagnosis);

}  // namespace migrate::app
