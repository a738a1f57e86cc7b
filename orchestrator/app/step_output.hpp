#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/value.hpp"
#include "orchestrator/app/event_log.hpp"

namespace migrate::app {

struct OutputFilter {
  std::string step;
  std::optional<std::set<std::string>> hosts;
  engine::Lane lane = engine::Lane::live;
  bool every_attempt = false;  // of every round too
  std::string item;            // empty for all

  bool takes_item(const std::string& key) const { return item.empty() || key == item; }
};

// One command's output, and the hosts on which it was the same.
struct OutputBlock {
  std::string label;  // the item, the command's key, "undo" and the attempt, where they matter
  engine::CommandEnded command;
  Names hosts;
};

// What a step's commands printed, by label and then with the most hosts first.
std::vector<OutputBlock> step_output(const EventLog& log, const OutputFilter& filter);

Value output_json(const EventLog& log, const std::vector<OutputBlock>& blocks);

}  // namespace migrate::app
