#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "orchestrator/engine/log/events.hpp"

// What is stored of a check's commands. A check may run every hour for years, so this holds no time and no place in the
// log, and two checks whose commands ended alike give the same text.
namespace migrate::app {

struct CheckedCommand {
  std::string step;
  std::string item;
  engine::CommandEnded ended;
};

class CheckOutputWriter {
 public:
  // Gives the events of an attempt that has just failed, to be stored whole from `place` on: a ticket quotes them.
  std::vector<engine::Event> note(const engine::Event& event, engine::Seq place);
  std::string document() const;

 private:
  std::map<engine::Seq, std::vector<engine::Event>> open_;  // by attempt: its start, and its commands' ends
  // By step, item, key and host, so a retry takes the place of the try before.
  std::map<Names, engine::CommandEnded> commands_;
};

std::vector<CheckedCommand> read_check_output(std::string_view document);

}  // namespace migrate::app
