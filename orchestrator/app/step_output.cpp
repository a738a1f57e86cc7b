#include "orchestrator/app/step_output.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/engine/log/enum_names.hpp"
#include "orchestrator/engine/readiness/script_kind.hpp"

namespace migrate::app {
namespace {

using namespace engine;
using How = remote::Finished::How;

struct Gathered {
  AttemptStarted start;
  int ordinal = 0;  // among the attempts on its first host and item
  std::vector<CommandEnded> commands;
};

// The step's present id, and those that it had before it was renamed.
Names ids_of(const EventLog& log, const std::string& step) {
  std::vector<Texts> amendments;
  log.each_event(
      [&](const Event& event) {
        if (const auto* amended = std::get_if<Amended>(&event.payload)) amendments.push_back(amended->renames);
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

std::map<Seq, Gathered> gather(const EventLog& log, const OutputFilter& filter) {
  const Names ids = ids_of(log, filter.step);
  std::map<Seq, Gathered> attempts;
  std::map<std::tuple<std::string, std::string, bool>, std::pair<Seq, int>> latest;  // by host, item and undo
  log.each_event(
      [&](const Event& event) {
        if (event.lane != filter.lane || !has(ids, event.step)) return;
        if (const auto* start = std::get_if<AttemptStarted>(&event.payload)) {
          for (const auto& host : start->hosts) {
            auto& [seq, count] = latest[{host, start->item, start->undo}];
            seq = event.seq;
            ++count;
          }
          attempts[event.seq] = {*start, latest[{start->hosts.at(0), start->item, start->undo}].second};
        } else if (const auto* ended = std::get_if<CommandEnded>(&event.payload);
                   ended != nullptr && !ended->host.empty()) {
          attempts[ended->attempt].commands.push_back(*ended);
        }
      },
      ids.size() == 1 ? fmt::format(R"("step":"{}")", filter.step) : "");
  if (filter.every_attempt) return attempts;
  std::set<Seq> current;
  for (const auto& [progress, attempt] : latest) current.insert(attempt.first);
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

std::vector<OutputBlock> step_output(const EventLog& log, const OutputFilter& filter) {
  std::vector<OutputBlock> blocks;
  std::map<std::string, std::size_t> positions;
  std::map<std::string, std::size_t> label_order;
  for (const auto& [id, attempt] : gather(log, filter)) {
    for (const CommandEnded& command : attempt.commands) {
      if (filter.hosts && !filter.hosts->contains(command.host)) continue;
      const std::string label = label_of(attempt, command, filter.every_attempt);
      label_order.emplace(label, label_order.size());
      const auto [found, is_new] =
          positions.emplace(fmt::format("{}\n{} {} {} {} {}", label, name_of(command.how), command.exit_code,
                                        command.out, command.err, command.reason),
                            blocks.size());
      if (is_new) blocks.push_back({label, command});
      if (!has(blocks[found->second].hosts, command.host)) blocks[found->second].hosts.push_back(command.host);
    }
  }
  std::ranges::stable_sort(blocks, {}, [&](const OutputBlock& block) {
    return std::pair(label_order.at(block.label), -static_cast<std::ptrdiff_t>(block.hosts.size()));
  });
  return blocks;
}

Value output_json(const EventLog& log, const std::vector<OutputBlock>& blocks) {
  Value::List outputs;
  for (const OutputBlock& block : blocks) {
    const CommandEnded& command = block.command;
    outputs.emplace_back(Value::Map{{"hosts", fold_nodes(block.hosts)},
                                    {"label", block.label},
                                    {"ended", name_of(command.how)},
                                    {"exit_code", command.how == How::exited ? Value(command.exit_code) : Value()},
                                    {"reason", command.reason},
                                    {"stdout", log.evidence(command.out)},
                                    {"stderr", log.evidence(command.err)},
                                    {"cut", command.out_cut || command.err_cut}});
  }
  return outputs;
}

}  // namespace migrate::app
