#include <algorithm>

#include "orchestrator/cli/completion_bash.sh.hpp"
#include "orchestrator/cli/completion_zsh.sh.hpp"
#include "orchestrator/cli/console.hpp"
#include "orchestrator/cli/manual.hpp"
#include "steps/binding/migration.hpp"

namespace migrate::cli {
namespace {

Exit print_text(const Invocation& invocation, std::string_view text) {
  if (invocation.json) print_json(Value::Map{{"text", text}});
  if (!invocation.json) print(text);
  return Exit::ok;
}

Exit completion(const Invocation& invocation) {
  const std::string what = invocation.text("what");
  if (what != "words") {
    return print_text(invocation, what == "bash" ? embedded::orchestrator_cli_completion_bash_sh
                                                 : embedded::orchestrator_cli_completion_zsh_sh);
  }
  const auto words = invocation.has("typed") ? invocation.all("typed") : std::vector<std::string>{""};
  const auto folder = std::ranges::find(words, "-C");
  Diagnostics ignored;
  const auto migration = load_migration(words.end() - folder > 2 ? *(folder + 1) : invocation.folder, ignored);
  std::string text;
  for (const auto& candidate : completions(words, migration ? &migration->runbook : nullptr)) text += candidate + "\n";
  return print_text(invocation, text);
}

}  // namespace

std::vector<Command> manual_commands() {
  return {
      {"completion",
       "Print a shell's completion script",
       {{"what", "SHELL", "The shell; the scripts themselves ask for `words`", true, false, {"bash", "zsh", "words"}},
        {"typed", "WORDS", "With `words`, after --: what has been typed so far", false, true}},
       {"source <(migrate completion bash)"},
       completion},
      {"man",
       "Print the man page",
       {},
       {"migrate man | man -l -"},
       [](const Invocation& invocation) { return print_text(invocation, man_page()); }},
  };
}

}  // namespace migrate::cli
