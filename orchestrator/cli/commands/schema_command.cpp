#include "orchestrator/cli/command.hpp"
#include "orchestrator/cli/terminal/console.hpp"
#include "steps/binding/schema.hpp"

namespace migrate::cli {
namespace {

Exit show_schema(const Invocation& /*invocation*/) {
  print_json(migration_schema());
  return Exit::ok;
}

}  // namespace

Command schema_command() {
  return {.name = "schema",
          .summary = "Print the JSON Schema of migration.yaml, for an editor",
          .examples = {"migrate schema > migration.schema.json"},
          .run = show_schema};
}

}  // namespace migrate::cli
