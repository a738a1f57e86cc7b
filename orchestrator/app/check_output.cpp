#include "orchestrator/app/check_output.hpp"

#include "base/json.hpp"
#include "base/text.hpp"
#include "orchestrator/engine/log/enum_names.hpp"

namespace migrate::app {

using namespace engine;
using How = remote::Finished::How;

std::vector<Event> CheckOutputWriter::note(const Event& event, Seq place) {
  if (std::holds_alternative<AttemptStarted>(event.payload)) open_[event.seq] = {event};
  if (const auto* command = std::get_if<CommandEnded>(&event.payload); command != nullptr && !command->host.empty()) {
    std::vector<Event>& attempt = open_.at(command->attempt);
    commands_[{event.step, std::get<AttemptStarted>(attempt.front().payload).item, command->key, command->host}] =
        *command;
    attempt.push_back(event);
  }
  const auto* ended = std::get_if<AttemptEnded>(&event.payload);
  if (ended == nullptr) return {};
  std::vector<Event> attempt = std::move(open_.extract(ended->attempt).mapped());
  if (std::ranges::all_of(ended->outcomes, [](const HostsEnded& some) { return some.state == HostState::ok; }))
    return {};
  attempt.push_back(event);
  for (Event& each : attempt) {
    if (auto* command = std::get_if<CommandEnded>(&each.payload)) command->attempt = place;
  }
  std::get<AttemptEnded>(attempt.back().payload).attempt = place;
  return attempt;
}

std::string CheckOutputWriter::document() const {
  std::string lines;
  for (const auto& [place, command] : commands_) {
    lines += to_json(Value::Map{{"step", place[0]},
                                {"item", place[1]},
                                {"key", command.key},
                                {"host", command.host},
                                {"how", name_of(command.how)},
                                {"exit_code", command.exit_code},
                                {"out", command.out},
                                {"err", command.err},
                                {"cut", command.out_cut || command.err_cut},
                                {"reason", command.reason}});
    lines += '\n';
  }
  return lines;
}

std::vector<CheckedCommand> read_check_output(std::string_view document) {
  std::vector<CheckedCommand> commands;
  for (const std::string_view line : split_lines(document)) {
    const auto parsed = parse_json(line);
    if (!parsed) continue;
    const Value& entry = *parsed;
    commands.push_back({entry["step"].text(),
                        entry["item"].text(),
                        {.host = entry["host"].text(),
                         .key = entry["key"].text(),
                         .how = enum_named<How>(entry["how"].text()).value_or(How::lost),
                         .exit_code = static_cast<int>(entry["exit_code"].number().value_or(0)),
                         .out = entry["out"].text(),
                         .err = entry["err"].text(),
                         .out_cut = entry["cut"].text() == "true",
                         .reason = entry["reason"].text()}});
  }
  return commands;
}

}  // namespace migrate::app
