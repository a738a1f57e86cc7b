#include "orchestrator/cli/output_log.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/cli/console.hpp"
#include "orchestrator/engine/log/enum_names.hpp"
#include "orchestrator/engine/readiness/attempt_spec.hpp"
#include "orchestrator/report/line_diff.hpp"

namespace migrate::cli {
namespace {

using namespace engine;
using How = remote::Finished::How;

struct Gathered {
  AttemptStarted start;
  int ordinal = 0;  // among the attempts on its first host and item
  std::vector<CommandEnded> commands;
};

// The step's present id, and those that it had before it was renamed.
Names ids_of(const Ledger& ledger, const std::string& step) {
  std::vector<Texts> amendments;
  ledger.each_entry(
      [&](const Entry& entry) {
        if (const auto* amended = std::get_if<Amended>(&entry.record)) amendments.push_back(amended->renames);
      },
      R"("renames":)");
  Names ids{step};
  for (auto renames = amendments.rbegin(); renames != amendments.rend(); ++renames) {
    for (const auto& [from, to] : *renames) {
      if (has(ids, to)) ids.push_back(from);
    }
  }
  return ids;
}

std::map<Seq, Gathered> gather(const Ledger& ledger, const OutputLog::Filter& filter) {
  const Names ids = ids_of(ledger, filter.step);
  std::map<Seq, Gathered> attempts;
  std::map<std::tuple<std::string, std::string, bool>, std::pair<Seq, int>> latest;  // by host, item and undo
  ledger.each_entry(
      [&](const Entry& entry) {
        if (entry.lane != filter.lane || !has(ids, entry.step)) return;
        if (const auto* start = std::get_if<AttemptStarted>(&entry.record)) {
          for (const auto& host : start->hosts) {
            auto& [seq, count] = latest[{host, start->item, start->undo}];
            seq = entry.seq;
            ++count;
          }
          attempts[entry.seq] = {*start, latest[{start->hosts.at(0), start->item, start->undo}].second};
        } else if (const auto* ended = std::get_if<CommandEnded>(&entry.record);
                   ended != nullptr && !ended->host.empty()) {
          attempts[ended->attempt].commands.push_back(*ended);
        }
      },
      ids.size() == 1 ? fmt::format(R"("step":"{}")", filter.step) : "");
  if (filter.every_attempt) return attempts;
  std::set<Seq> current;
  for (const auto& [unit, attempt] : latest) current.insert(attempt.first);
  std::erase_if(attempts, [&](const auto& attempt) { return !current.contains(attempt.first); });
  return attempts;
}

std::string label_of(const Gathered& attempt, const CommandEnded& command, bool numbered) {
  Names parts;
  if (attempt.start.undo) parts.emplace_back("undo");
  if (!attempt.start.item.empty()) parts.push_back("item " + attempt.start.item);
  if (command.key != kScriptKey) parts.push_back(command.key);
  if (numbered) parts.push_back(fmt::format("attempt {}", attempt.ordinal));
  return join(parts, ", ");
}

}  // namespace

OutputLog::OutputLog(const Ledger& ledger, const Filter& filter) : ledger_(ledger) {
  std::map<std::string, std::size_t> positions;
  std::map<std::string, std::size_t> label_order;
  for (const auto& [id, attempt] : gather(ledger, filter)) {
    for (const CommandEnded& command : attempt.commands) {
      if (filter.hosts && !filter.hosts->contains(command.host)) continue;
      const std::string label = label_of(attempt, command, filter.every_attempt);
      label_order.emplace(label, label_order.size());
      const auto [found, is_new] =
          positions.emplace(fmt::format("{}\n{} {} {} {} {}", label, word(command.how), command.exit_code, command.out,
                                        command.err, command.reason),
                            blocks_.size());
      if (is_new) blocks_.push_back({label, command});
      if (!has(blocks_[found->second].hosts, command.host)) blocks_[found->second].hosts.push_back(command.host);
    }
  }
  std::ranges::stable_sort(blocks_, {}, [&](const Block& block) {
    return std::pair(label_order.at(block.label), -static_cast<std::ptrdiff_t>(block.hosts.size()));
  });
}

void OutputLog::print_heading(const Block& block) {
  const CommandEnded& command = block.command;
  const bool fine = command.how == How::exited && command.exit_code == 0;
  cli::print(fmt::format("--- {} ({}){}: ", fold_nodes(block.hosts), block.hosts.size(),
                         block.label.empty() ? "" : ", " + block.label),
             Style::strong);
  print_line(command.how == How::exited ? fmt::format("exit {}", command.exit_code)
                                        : word(command.how) + (command.reason.empty() ? "" : ": " + command.reason),
             fine ? Style::good : Style::bad);
}

void OutputLog::print_output(const Block& block) const {
  const std::string out = ledger_.evidence(block.command.out);
  for (const auto line : split_lines(out)) print_line(line);
  const std::string err = ledger_.evidence(block.command.err);
  for (const auto line : split_lines(err)) {
    cli::print("stderr: ", Style::faint);
    print_line(line);
  }
}

void OutputLog::print() const {
  for (const Block& block : blocks_) {
    print_heading(block);
    print_output(block);
  }
}

void OutputLog::print_differences() const {
  const Block* commonest = nullptr;
  for (const Block& block : blocks_) {
    print_heading(block);
    if (commonest == nullptr || commonest->label != block.label) {
      commonest = &block;
      print_output(block);
      continue;
    }
    for (const auto stream : {&CommandEnded::out, &CommandEnded::err}) {
      const std::string common = ledger_.evidence(commonest->command.*stream);
      const std::string odd = ledger_.evidence(block.command.*stream);
      for (const auto& [added, line] : report::diff_lines(split_lines(common), split_lines(odd))) {
        print_line(fmt::format("{} {}", added ? '+' : '-', line), added ? Style::good : Style::bad);
      }
    }
  }
}

Value OutputLog::json() const {
  Value::List outputs;
  for (const Block& block : blocks_) {
    const CommandEnded& command = block.command;
    outputs.emplace_back(Value::Map{{"hosts", fold_nodes(block.hosts)},
                                    {"label", block.label},
                                    {"ended", word(command.how)},
                                    {"exit_code", command.how == How::exited ? Value(command.exit_code) : Value()},
                                    {"reason", command.reason},
                                    {"stdout", ledger_.evidence(command.out)},
                                    {"stderr", ledger_.evidence(command.err)},
                                    {"cut", command.out_cut || command.err_cut}});
  }
  return outputs;
}

}  // namespace migrate::cli
