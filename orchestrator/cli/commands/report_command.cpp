#include <fmt/core.h>

#include "orchestrator/app/history.hpp"
#include "orchestrator/app/json_views.hpp"
#include "orchestrator/cli/requests.hpp"
#include "orchestrator/cli/terminal/answer.hpp"
#include "orchestrator/cli/terminal/console.hpp"
#include "orchestrator/report/compose.hpp"
#include "orchestrator/report/html.hpp"
#include "orchestrator/report/markdown.hpp"

namespace migrate::cli {
namespace {

using namespace app;
using namespace engine;

std::string destination(const Invocation& invocation, bool markdown) {
  if (invocation.has("--output")) return invocation.text("--output");
  return fmt::format("{}{}.{}", invocation.folder == "." ? "" : invocation.folder + "/",
                     invocation.rehearsal ? "rehearsal-report" : "report", markdown ? "md" : "html");
}

// A no-go is a report like any other, so only a log that cannot be trusted makes this fail.
Exit write_report(const Invocation& invocation) {
  Workspace workspace = open_workspace(invocation, Access::read);
  const Names in_use = workspace.phases_in_use();
  workspace.log().refresh();
  State state;
  const RoundBounds round =
      invocation.has("--round") ? find_round(workspace.state(), invocation.text("--round")) : RoundBounds{};
  const report::History history = replay_history(workspace.log(), state, round);
  state.migration.rehearsal = state.migration.rehearsal || invocation.rehearsal;
  const Situation situation{workspace.plan(), state, now()};
  const report::Assessment assessment = report::assess(situation, history, in_use);
  const report::Document document = report::compose(situation, history, assessment);

  const bool markdown =
      invocation.has("--format") ? invocation.text("--format") != "html" : invocation.text("--output").ends_with(".md");
  const std::string text = markdown ? report::to_markdown(document) : report::to_html(document);
  const std::string path = destination(invocation, markdown);
  const bool to_file = path != "-";
  if (to_file) write_file(path, text);
  if (invocation.json) {
    return answer(invocation,
                  report_json(situation, history, assessment).set(to_file ? "file" : "text", to_file ? path : text),
                  history.forgeries);
  }
  print(to_file ? fmt::format("wrote {}\n{}: {}\n", path, name_of(assessment.call), assessment.summary) : text);
  return answer(invocation, {}, history.forgeries);
}

}  // namespace

Command report_command() {
  return {"report",
          "Write go or no-go, every gate and every decision as one HTML or Markdown file",
          {{.name = "--format",
            .value = "FORMAT",
            .help = "html, unless the output's name ends in .md",
            .choices = {"html", "markdown", "md"}},
           {"--round", "ROUND", "An earlier round, by its label or head; the first is called `first`"},
           {"-o,--output", "FILE", "Where to write it; - prints it (default: report.html or report.md in the folder)"}},
          {"migrate report", "migrate report --format markdown --output -"},
          write_report};
}

}  // namespace migrate::cli
