#pragma once

#include <string>
#include <vector>

#include "base/value.hpp"
#include "orchestrator/cli/command.hpp"

namespace migrate::cli {

enum class Stream {
  out,
  by_gravity,  // stderr, unless all is well or only waits for people
};

// The obstacles, then the commands to run next.
void print_obstacles(const std::vector<Obstacle>& obstacles, Stream to = Stream::by_gravity);
// Adds "exit", "obstacles" and "next" to a JSON answer.
Value with_obstacles(Value answer, const std::vector<Obstacle>& obstacles);

// Shows how a command ended, as JSON or text, and gives its exit code.
Exit answer(const Invocation& invocation, Value json, const std::vector<Obstacle>& obstacles);

// The same for a command whose job is to describe what blocks, and which therefore exits 0.
Exit describe_only(const Invocation& invocation, const Value& json, const std::vector<Obstacle>& obstacles);
Exit answer_text(const Invocation& invocation, std::string_view text);

// Options such as "-C DIR" that each suggested command needs in order to work as printed.
void set_suggestion_options(std::string options);

}  // namespace migrate::cli
