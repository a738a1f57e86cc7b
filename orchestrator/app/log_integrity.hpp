#pragma once

#include <string>

#include "base/lists.hpp"
#include "orchestrator/app/migration_folder.hpp"
#include "state/event.hpp"

// Proving that a log is whole, and saving the part that is. Neither needs the runbook.
namespace migrate::app {

struct Verification {
  Names faults;  // none when the log is sound
  state::Head head;
  std::size_t evidence = 0;
  std::size_t signatures = 0;
};

// `noted_head` is empty, or the start of a hash that the log must still have.
Verification verify_log(const MigrationFolder& folder, const std::string& noted_head);

struct Recovery {
  std::int64_t events = 0;  // that were sound
  std::string fault;        // what came after them; empty when nothing did
  std::string summary;
  std::string saved_as;
  std::string name_for_damaged;  // an unused path, to which the operator can move the damaged store
};

// Copies the sound start of the log into a new store beside it. The damaged one is not touched.
Recovery recover_log(const MigrationFolder& folder);

}  // namespace migrate::app
