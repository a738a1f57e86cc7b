#include "base/files.hpp"
#include "base/text.hpp"
#include "orchestrator/app/load.hpp"
#include "orchestrator/cli/terminal/answer.hpp"
#include "orchestrator/cli/terminal/console.hpp"
#include "orchestrator/cost/load.hpp"
#include "orchestrator/report/cost_sheet.hpp"
#include "orchestrator/report/markdown.hpp"

namespace migrate::cli {
namespace {

void print_sheet(const report::Document& sheet) {
  print_line(sheet.title, Style::strong);
  for (const report::Block& block : sheet.blocks) {
    if (const auto* heading = std::get_if<report::Heading>(&block)) print_line("\n" + heading->text, Style::strong);
    if (const auto* table = std::get_if<Table>(&block)) print_table(*table, 2);
    if (const auto* paragraph = std::get_if<report::Paragraph>(&block))
      print_wrapped("\n" + paragraph->words.text, 0, paragraph->words.style);
  }
}

Exit compare_costs(const Invocation& invocation) {
  std::string path = invocation.has("file") ? invocation.text("file") : "cost.yaml";
  const std::string in_folder = invocation.folder + "/" + path;
  if (invocation.folder != "." && !path.starts_with('/') && path_exists(in_folder)) path = in_folder;
  const Advice again = advice::command("migrate cost " + shell_quote(path));
  Diagnostics diagnostics;
  const auto study = cost::load_study(path, diagnostics);
  if (!study) throw app::InvalidFiles(diagnostics, again);

  const cost::Comparison comparison = cost::compare(*study);
  std::vector<Obstacle> obstacles;
  obstacles.reserve(comparison.unknowns.size());
  for (const auto& unknown : comparison.unknowns) obstacles.push_back({Exit::blocked, unknown, {again}});
  if (invocation.json) {
    print_json(with_obstacles(report::cost_json(*study, comparison), obstacles));
    return gravest(obstacles);
  }
  const report::Document sheet = report::cost_sheet(*study, comparison);
  if (invocation.text("--format") == "markdown") {
    print(report::to_markdown(sheet));
  } else {
    print_sheet(sheet);
  }
  print_obstacles(obstacles);
  return gravest(obstacles);
}

}  // namespace

Command cost_command() {
  return {"cost",
          "Compare the cost of the cloud and of colocation, from your own prices",
          {{"file", "FILE", "The cost file (default: cost.yaml, which `migrate init` writes)"},
           {.name = "--format",
            .value = "FORMAT",
            .help = "How to write the comparison (default: table)",
            .choices = {"table", "markdown"}}},
          {"migrate cost cost.yaml", "migrate cost cost.yaml --format markdown"},
          compare_costs};
}

}  // namespace migrate::cli
