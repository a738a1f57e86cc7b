#include <algorithm>

#include "orchestrator/cli/manual/completion.hpp"
#include "orchestrator/cli/manual/completion_bash.sh.hpp"
#include "orchestrator/cli/manual/completion_zsh.sh.hpp"
#include "orchestrator/cli/terminal/answer.hpp"
#include "steps/binding/migration.hpp"

namespace migrate::cli {
namespace {

Exit completion(const Invocation& invocation) {
  const std::string what = invocation.text("what");
  if (what != "words") {
    return answer_text(invocation, what == "bash" ? embedded::orchestrator_cli_manual_completion_bash_sh
                                                  : embedded::orchestrator_cli_manual_completion_zsh_sh);
  }
  const auto words = invocation.has("typed") ? invocation.all("typed") : std::vector<std::string>{""};
  const auto folder = std::ranges::find(words, "-C");
  Diagnostics ignored;
  const auto migration = load_migration(words.end() - folder > 2 ? *(folder + 1) : invocation.folder, ignored);
  std::string text;
  for (const auto& candidate : completions(words, migration ? &migration->runbook : nullptr)) text += candidate + "\n";
  return answer_text(invocation, text);
}

}  // namespace

Command completion_command() {
  return {
      "completion",
      "Print a shell's completion script",
      {{"what", "SHELL", "The shell; the scripts themselves ask for `words`", true, false, {"bash", "zsh", "words"}},
       {"typed", "WORDS", "With `words`, after --: what has been typed so far", false, true}},
      {"source <(migrate completion bash)"},
      completion};
}

}  // namespace migrate::cli
