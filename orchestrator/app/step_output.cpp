#include "orchestrator/app/step_output.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/app/check_output.hpp"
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

// The attempts at the step that has the id today, whatever ids it and other steps have had.
class Gatherer {
 public:
  Gatherer(const EventLog& log, const OutputFilter& filter) : log_(log), filter_(filter) {}

  std::map<Seq, Gathered> gather() {
    find_ids();
    const bool has_one_id = ids_since_.size() == 1 && filter_.lane == Lane::live;
    log_.each_event([this](const Event& event) { note(event); },
                    has_one_id ? fmt::format(R"("step":"{}")", filter_.step) : "");
    add_events();
    add_checks();
    if (filter_.every_attempt) return std::move(attempts_);
    std::set<Seq> current;
    for (const auto& [progress, attempt] : latest_) current.insert(attempt.first);
    std::erase_if(attempts_, [&](const auto& attempt) { return !current.contains(attempt.first); });
    return std::move(attempts_);
  }

 private:
  // Goes back through the moves. Before a step took over an id, it had none.
  void find_ids() {
    std::map<Seq, Texts, std::greater<>> moves;
    const auto note_moves = [&](const Event& event) {
      if (const auto* amended = std::get_if<Amended>(&event.payload)) moves[event.seq] = amended->renames;
      if (const auto* moved = std::get_if<NamesMoved>(&event.payload)) moves[event.seq] = moved->steps;
    };
    log_.each_event(note_moves, R"("renames":)");
    log_.each_event(note_moves, NamesMoved::kType);
    std::string id = filter_.step;
    for (const auto& [seq, renames] : moves) {
      const auto to_it = std::ranges::find(renames, id, &Texts::value_type::second);
      if (to_it == renames.end() && !renames.contains(id)) continue;
      ids_since_[seq] = std::exchange(id, to_it == renames.end() ? "" : to_it->first);
    }
    ids_since_[0] = id;
  }

  const std::string& id_at(Seq seq) const { return std::prev(ids_since_.upper_bound(seq))->second; }

  void note(const Event& event) {
    const std::vector<Round>& rounds = log_.state().rounds;
    if (event.lane != filter_.lane || (!filter_.every_attempt && !rounds.empty() && event.seq < rounds.back().began))
      return;
    if (std::holds_alternative<RunStarted>(event.payload)) add_events();
    if (const auto* output = std::get_if<CheckOutput>(&event.payload); output != nullptr && event.step.empty()) {
      checks_.emplace_back(event.seq, output->evidence);
      of_this_run_.clear();  // the document has them too
    }
    const bool is_wanted =
        std::holds_alternative<AttemptStarted>(event.payload) || std::holds_alternative<CommandEnded>(event.payload);
    if (is_wanted && event.step == id_at(event.seq)) of_this_run_.push_back(event);
  }

  void add_events() {
    for (const Event& event : std::exchange(of_this_run_, {})) {
      if (const auto* start = std::get_if<AttemptStarted>(&event.payload)) open(event.seq, *start);
      if (const auto* ended = std::get_if<CommandEnded>(&event.payload); ended != nullptr && !ended->host.empty()) {
        attempts_[ended->attempt].commands.push_back(*ended);
      }
    }
  }

  void open(Seq id, const AttemptStarted& start) {
    for (const auto& host : start.hosts) {
      auto& [seq, count] = latest_[{host, start.item, start.undo}];
      seq = id;
      ++count;
    }
    attempts_[id] = {start, latest_[{start.hosts.at(0), start.item, start.undo}].second};
  }

  // A check's attempts have no events, so they get ids beyond the log's end.
  void add_checks() {
    std::vector<std::vector<CheckedCommand>> newest_first;
    for (auto check = checks_.rbegin(); check != checks_.rend() && (filter_.every_attempt || newest_first.empty());
         ++check) {
      std::vector<CheckedCommand> commands = read_check_output(log_.evidence(check->second));
      std::erase_if(commands, [&](const CheckedCommand& command) { return command.step != id_at(check->first); });
      if (!commands.empty()) newest_first.push_back(std::move(commands));
    }
    Seq last_id = log_.head().seq;
    for (auto commands = newest_first.rbegin(); commands != newest_first.rend(); ++commands) {
      std::map<std::pair<std::string, std::string>, Seq> ids;  // by host and item
      for (const auto& [step, item, ended] : *commands) {
        const auto [id, is_new] = ids.try_emplace({ended.host, item}, last_id + 1);
        if (is_new) open(++last_id, {.hosts = {ended.host}, .item = item});
        attempts_[id->second].commands.push_back(ended);
      }
    }
  }

  const EventLog& log_;
  const OutputFilter& filter_;
  std::map<Seq, std::string> ids_since_;
  std::vector<Event> of_this_run_;
  std::map<Seq, Gathered> attempts_;
  std::map<std::tuple<std::string, std::string, bool>, std::pair<Seq, int>> latest_;  // by host, item and undo
  std::vector<std::pair<Seq, std::string>> checks_;                                   // with their documents' hashes
};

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
  for (const auto& [id, attempt] : Gatherer(log, filter).gather()) {
    for (const CommandEnded& command : attempt.commands) {
      if (!filter.takes_item(attempt.start.item) || (filter.hosts && !filter.hosts->contains(command.host))) continue;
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
