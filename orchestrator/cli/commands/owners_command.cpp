#include <algorithm>

#include "base/text.hpp"
#include "orchestrator/cli/requests.hpp"
#include "orchestrator/cli/terminal/answer.hpp"
#include "orchestrator/cli/terminal/console.hpp"
#include "orchestrator/report/csv.hpp"
#include "orchestrator/report/markdown.hpp"
#include "orchestrator/report/worksheet.hpp"

namespace migrate::cli {
namespace {

void print_worksheet(const std::vector<report::Responsibility>& worksheet) {
  print_table(report::brief_table(worksheet));
  for (const report::Responsibility& entry : worksheet) {
    const Layer& layer = entry.layer;
    Table details;
    for (const report::Row& row : std::vector<report::Row>{{"scope", layer.scope},
                                                           {"provider", layer.provider},
                                                           {"escalation", layer.escalation},
                                                           {"returns", layer.returns},
                                                           {"receiver", layer.receiver},
                                                           {"still to attest", join(entry.outstanding, ", ")}}) {
      if (!row.back().text.empty()) details.rows.push_back(row);
    }
    if (details.rows.empty() && layer.title.empty()) continue;
    print_line("\n" + layer.name + (layer.title.empty() ? "" : ": " + layer.title), Style::strong);
    print_table(details, 2);
  }
  const auto unowned = static_cast<std::size_t>(std::ranges::count_if(worksheet, &report::Responsibility::unowned));
  if (unowned == 0) return;
  print_line();
  print_wrapped(
      count_of(unowned, "gap") + " in ownership. Name people under `owners`; until then the phases listed are blocked.",
      0, Style::bad);
}

// Showing the gaps is this command's job done, so it exits 0.
Exit owners(const Invocation& invocation) {
  const app::Workspace workspace = open_workspace(invocation, Access::read);
  const auto worksheet = report::worksheet(workspace.situation());
  const std::string format = invocation.json ? "json" : invocation.text("--format");
  if (format == "json") {
    print_json(with_obstacles(Value::Map{{"owners", report::to_value(worksheet)}}, {}));
  } else if (format == "csv") {
    print(report::to_csv(report::full_table(worksheet)));
  } else if (format == "markdown" || format == "md") {
    print(report::to_markdown({"Ownership: " + workspace.plan().runbook().name, {report::full_table(worksheet)}}));
  } else {
    print_worksheet(worksheet);
  }
  return Exit::ok;
}

}  // namespace

Command owners_command() {
  return {"owners",
          "Show who owns each layer, the gaps first",
          {{.name = "--format",
            .value = "FORMAT",
            .help = "How to write the worksheet (default: table)",
            .choices = {"table", "markdown", "md", "csv", "json"}}},
          {"migrate owners", "migrate owners --format csv > owners.csv"},
          owners};
}

}  // namespace migrate::cli
