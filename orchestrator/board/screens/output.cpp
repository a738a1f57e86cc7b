#include "orchestrator/board/screens/output.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/app/step_output.hpp"
#include "orchestrator/report/narrate.hpp"

namespace migrate::board {
namespace {

constexpr std::size_t kMostBytes = 32 << 10;
constexpr std::size_t kMostBlocks = 20;

// The end is kept, since that is where a command says why it failed.
Markup stream(const char* name, const std::string& bytes) {
  if (bytes.empty()) return {};
  const std::size_t left_out = bytes.size() - std::min(bytes.size(), kMostBytes);
  const std::string note = left_out == 0 ? "" : fmt::format(", without its first {}", format_bytes(left_out));
  return element("p.faint", name + note) + element("pre", {{"tabindex", "0"}}, bytes.substr(left_out));
}

Markup drawn(const app::EventLog& log, const std::vector<app::OutputBlock>& blocks, const std::string& step) {
  Markup all;
  for (const app::OutputBlock& block : std::span(blocks).first(std::min(blocks.size(), kMostBlocks))) {
    const std::string heading = fmt::format("{} ({}){}: ", shortened(fold_nodes(block.hosts), 300), block.hosts.size(),
                                            block.label.empty() ? "" : ", " + block.label);
    all += element("p.strong", Markup(heading) + report::ending_of(block.command));
    all += stream("standard output", log.evidence(block.command.out));
    all += stream("standard error", log.evidence(block.command.err));
  }
  if (blocks.size() > kMostBlocks)
    all += element("p.faint", fmt::format("and {} more: migrate logs {}", blocks.size() - kMostBlocks, step));
  return all;
}

}  // namespace

Markup output_of(const app::EventLog& log, const std::string& step, const std::string& host) {
  std::vector<app::OutputBlock> own;
  std::vector<app::OutputBlock> others;
  for (app::OutputBlock& block : app::step_output(log, {step}))
    (has(block.hosts, host) ? own : others).push_back(std::move(block));
  Markup all = own.empty() ? element("p.faint", fmt::format("No command of this step has ended on {}.", host))
                           : drawn(log, own, step);
  if (others.empty()) return all;
  return all + element("details", element("summary", count_of(others.size(), "other output") + ", on other hosts") +
                                      drawn(log, others, step));
}

}  // namespace migrate::board
