#include <algorithm>

#include "base/text.hpp"
#include "orchestrator/app/workspace.hpp"
#include "orchestrator/cli/manual/completion.hpp"
#include "orchestrator/cli/manual/completion_bash.sh.hpp"
#include "orchestrator/cli/manual/completion_zsh.sh.hpp"
#include "orchestrator/cli/terminal/answer.hpp"
#include "steps/binding/migration.hpp"

namespace migrate::cli {
namespace {

Names items_in(const app::MigrationFolder& folder) {
  const app::Workspace workspace(folder, app::Workspace::Access::read, [](std::string_view /*warning*/) {});
  Names keys;
  for (const engine::PhasePlan& phase : workspace.plan().phases()) {
    for (const engine::StepPlan& step : phase.steps) {
      const engine::ItemList items = listed_items(workspace.plan(), workspace.state(), step);
      for (const engine::Item& item : *items) {
        if (!item.value.is_null()) keys.push_back(shell_quote(printable(item.key)));
      }
    }
  }
  return keys;
}

Exit completion(const Invocation& invocation) {
  const std::string what = invocation.text("what");
  if (what != "words") {
    return answer_text(invocation, what == "bash" ? embedded::orchestrator_cli_manual_completion_bash_sh
                                                  : embedded::orchestrator_cli_manual_completion_zsh_sh);
  }
  const auto words = invocation.has("typed") ? invocation.all("typed") : std::vector<std::string>{""};
  const auto folder = std::ranges::find(words, "-C");
  Diagnostics ignored;
  const std::string path = words.end() - folder > 2 ? *(folder + 1) : invocation.folder;
  const auto migration = load_migration(path, ignored);
  const Known known{migration ? &migration->runbook : nullptr, [&] { return migration ? items_in({path}) : Names{}; }};
  std::string text;
  for (const auto& candidate : completions(words, known)) text += candidate + "\n";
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
