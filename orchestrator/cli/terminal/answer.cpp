#include "orchestrator/cli/terminal/answer.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "orchestrator/cli/terminal/console.hpp"

namespace migrate::cli {
namespace {

std::string suggestion_options;

bool is_calm(Exit exit) { return exit == Exit::waiting || exit == Exit::ok; }

std::vector<std::string> next_commands(std::vector<Obstacle> obstacles) {
  constexpr std::string_view kProgram = "migrate ";
  const Exit exit = gravest(obstacles);
  std::ranges::stable_partition(obstacles, [&](const Obstacle& obstacle) { return obstacle.exit == exit; });
  // A window that closes holds hosts back, and there is nothing wrong with those.
  if (std::ranges::find(obstacles, Cause::window_closed, &Obstacle::cause) != obstacles.end())
    std::ranges::stable_partition(obstacles, [](const Obstacle& one) { return one.cause != Cause::host_unreachable; });
  std::vector<std::string> commands;
  for (const Obstacle& obstacle : obstacles) {
    for (const Advice& advice : obstacle.next) {
      std::string command = command_line(advice);
      if (command.starts_with(kProgram)) command.insert(kProgram.size(), suggestion_options);
      if (!has(commands, command)) commands.push_back(command);
    }
  }
  return commands;
}

std::string_view label_of(Exit exit) {
  switch (exit) {
    case Exit::failed:
      return "failed";
    case Exit::blocked:
      return "blocked";
    case Exit::unknown:
      return "unknown";
    case Exit::waiting:
      return "waiting";
    case Exit::interrupted:
      return "interrupted";
    case Exit::ok:
      return "note";
    case Exit::usage:
    case Exit::state:
      break;
  }
  return "error";
}

}  // namespace

void print_obstacles(const std::vector<Obstacle>& obstacles, Stream to) {
  const Output output = to == Stream::out || is_calm(gravest(obstacles)) ? Output::standard : Output::error;
  for (const Obstacle& obstacle : obstacles) {
    if (obstacle.message.empty()) continue;
    print_labelled(output, fmt::format("{}:", label_of(obstacle.exit)),
                   is_calm(obstacle.exit) ? Style::warning : Style::bad, obstacle.message);
  }
  print_commands(output, next_commands(obstacles));
}

Value with_obstacles(Value answer, const std::vector<Obstacle>& obstacles) {
  Value::List listed;
  for (const Obstacle& obstacle : obstacles) {
    if (obstacle.message.empty()) continue;
    listed.emplace_back(Value::Map{{"kind", label_of(obstacle.exit)}, {"message", obstacle.message}});
  }
  answer.set("exit", static_cast<int>(gravest(obstacles)));
  answer.set("obstacles", listed);
  answer.set("next", Value::list_of(next_commands(obstacles)));
  return answer;
}

Exit answer(const Invocation& invocation, Value json, const std::vector<Obstacle>& obstacles) {
  if (invocation.json) {
    print_json(with_obstacles(std::move(json), obstacles));
  } else {
    print_obstacles(obstacles);
  }
  return gravest(obstacles);
}

Exit describe_only(const Invocation& invocation, const Value& json, const std::vector<Obstacle>& obstacles) {
  if (invocation.json) {
    print_json(with_obstacles(json, obstacles).set("exit", 0));
  } else {
    print_obstacles(obstacles, Stream::out);
  }
  return Exit::ok;
}

Exit answer_text(const Invocation& invocation, std::string_view text) {
  invocation.json ? print_json(Value::Map{{"text", text}}) : print(text);
  return Exit::ok;
}

void set_suggestion_options(std::string options) { suggestion_options = std::move(options); }

}  // namespace migrate::cli
