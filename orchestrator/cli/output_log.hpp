#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/value.hpp"
#include "orchestrator/cli/ledger.hpp"

namespace migrate::cli {

// What a step's commands printed, gathered from the log, with hosts that printed the same folded together.
class OutputLog {
 public:
  struct Filter {
    std::string step;
    std::optional<std::set<std::string>> hosts;
    engine::Lane lane = engine::Lane::live;
    bool every_attempt = false;
  };

  OutputLog(const Ledger& ledger, const Filter& filter);

  bool empty() const { return blocks_.empty(); }
  void print() const;
  void print_differences() const;  // the commonest output whole, and how each other differs from it
  Value json() const;

 private:
  struct Block {
    std::string label;  // the item, the command's key, "undo" and the attempt, where they matter
    engine::CommandEnded command;
    Names hosts;
  };

  static void print_heading(const Block& block);
  void print_output(const Block& block) const;

  const Ledger& ledger_;
  std::vector<Block> blocks_;  // by label, then the most hosts first
};

}  // namespace migrate::cli
