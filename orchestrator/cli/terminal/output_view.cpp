#include "orchestrator/cli/terminal/output_view.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/cli/terminal/console.hpp"
#include "orchestrator/report/line_diff.hpp"
#include "orchestrator/report/narrate.hpp"

namespace migrate::cli {
namespace {

using namespace engine;

void print_heading(const app::OutputBlock& block) {
  print(fmt::format("--- {} ({}){}: ", fold_nodes(block.hosts), block.hosts.size(),
                    block.label.empty() ? "" : ", " + block.label),
        Style::strong);
  const report::Cell ending = report::ending_of(block.command);
  print_line(ending.text, ending.style);
}

void print_block(const app::EventLog& log, const app::OutputBlock& block) {
  const std::string out = log.evidence(block.command.out);
  for (const auto line : split_lines(out)) print_line(line);
  const std::string err = log.evidence(block.command.err);
  for (const auto line : split_lines(err)) {
    print("stderr: ", Style::faint);
    print_line(line);
  }
}

}  // namespace

void print_output(const app::EventLog& log, const std::vector<app::OutputBlock>& blocks, OutputStyle style) {
  const app::OutputBlock* commonest = nullptr;
  for (const app::OutputBlock& block : blocks) {
    print_heading(block);
    if (style == OutputStyle::whole || commonest == nullptr || commonest->label != block.label) {
      commonest = &block;
      print_block(log, block);
      continue;
    }
    for (const auto stream : {&CommandEnded::out, &CommandEnded::err}) {
      const std::string common = log.evidence(commonest->command.*stream);
      const std::string odd = log.evidence(block.command.*stream);
      for (const auto& [added, line] : report::diff_lines(split_lines(common), split_lines(odd))) {
        print_line(fmt::format("{} {}", added ? '+' : '-', line), added ? Style::good : Style::bad);
      }
    }
  }
}

}  // namespace migrate::cli
