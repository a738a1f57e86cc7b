#include "orchestrator/cli/manual/man_page.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "orchestrator/cli/arguments.hpp"
#include "orchestrator/cli/tasks.hpp"
#include "version.hpp"

namespace migrate::cli {
namespace {

constexpr std::string_view kManClosing = R"(.SH EXIT STATUS
.TP
.B 0
Done; for run, the gate passed.
.TP
.B 1
A step failed, or a host was unreachable.
.TP
.B 2
Bad usage, or an invalid file.
.TP
.B 3
Blocked or refused.
.TP
.B 4
An outcome is unknown and needs a person.
.TP
.B 5
The state is in use, damaged, or cannot be written.
.TP
.B 6
All is well so far; it waits for an attestation, an approval or an age.
.TP
.B 130
Interrupted; remote commands go on, and run attaches to them again.
.SH FILES
.TP
.I migration.yaml
The runbook.
.TP
.I .migrate/state.db
The audit log, which is the state.
.SH SEE ALSO
The manual in /usr/share/doc/migrate/docs, and
.BR ssh_config (5).
)";

std::string roff(std::string_view text) {
  std::string escaped = "\\&";
  for (const char letter : text) {
    escaped += letter == '\\'   ? "\\e"
               : letter == '-'  ? "\\-"
               : letter == '\'' ? "\\(aq"
               : letter == '`'  ? ""
                                : std::string(1, letter);
  }
  return escaped;
}

std::string man_entries(const std::vector<Argument>& arguments) {
  std::string text;
  for (const Argument& argument : arguments) {
    text +=
        fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", argument.is_option() ? roff(argument.name) : "", argument.value,
                    roff(argument.help + (argument.required && argument.is_option() ? " (required)" : "")));
  }
  return text;
}

std::string man_section(const Command& command) {
  std::string text =
      fmt::format(".SS {}\n{}.\n{}.PP\n.nf\n", command.name, roff(command.summary), man_entries(command.arguments));
  for (const auto& example : command.examples) text += roff(example) + "\n";
  return text + ".fi\n";
}

}  // namespace

std::string man_page() {
  std::string page =
      ".TH MIGRATE 1 \"\" \"migrate " MIGRATE_VERSION
      "\" \"User Commands\"\n.SH NAME\nmigrate \\- run a gated, phased migration runbook over SSH\n"
      ".SH SYNOPSIS\n.B migrate\n[\\fB\\-C\\fR \\fIDIR\\fR] \\fICOMMAND\\fR [\\fIARGUMENTS\\fR]\n.SH OPTIONS\n" +
      man_entries(common_arguments());
  for (const Task& task : all_tasks()) {
    page += fmt::format(".SH COMMANDS: {}\n", task.title);
    for (const Command* command : task.commands) page += man_section(*command);
  }
  return page + std::string(kManClosing);
}

}  // namespace migrate::cli
