#pragma once

#include <exception>
#include <string>
#include <utility>
#include <vector>

namespace migrate {

enum class Exit {
  ok = 0,
  failed = 1,
  usage = 2,
  blocked = 3,
  unknown = 4,
  state = 5,
  waiting = 6,
  interrupted = 130,
};

// One reason why things stop here, and the commands, one a line, that move them on.
struct Obstacle {
  Exit exit = Exit::blocked;
  std::string message;
  std::string next;
};

// The exit code that speaks for them all; ok when there are none.
inline Exit gravest(const std::vector<Obstacle>& obstacles) {
  for (const Exit exit :
       {Exit::state, Exit::usage, Exit::interrupted, Exit::unknown, Exit::failed, Exit::blocked, Exit::waiting}) {
    for (const Obstacle& obstacle : obstacles) {
      if (obstacle.exit == exit) return exit;
    }
  }
  return Exit::ok;
}

// Ends a command. Its obstacles are shown, as text or as JSON, and the gravest gives the exit code.
class Failure : public std::exception {
 public:
  explicit Failure(std::vector<Obstacle> obstacles) : obstacles_(std::move(obstacles)) {}
  Failure(Exit exit, std::string message, std::string next) : obstacles_{{exit, std::move(message), std::move(next)}} {}

  const char* what() const noexcept override { return obstacles_.front().message.c_str(); }
  const std::vector<Obstacle>& obstacles() const { return obstacles_; }

 private:
  std::vector<Obstacle> obstacles_;
};

}  // namespace migrate
