#pragma once

#include <cstdint>
#include <string>

#include "steps/checkpoint/survey.hpp"

namespace migrate::steps::checkpoint {

// What examine.py says of the newest checkpoint that matches a path.
struct Examination {
  std::string path;         // empty when nothing matches
  std::string stamp;        // changes whenever a file does
  std::int64_t newest = 0;  // the latest change, in nanoseconds by the file system's clock
  bool examined = false;    // its files were read, not only listed
  Words problems;
  Value report;
};

Command examine_command(const std::string& path, const std::string& depth, Variables env);
Examination read_examination(Procedure& procedure, const CommandResult& result);
Examination examine(Procedure& procedure, const std::string& path, const std::string& depth, Variables env = {});

Words texts_of(const Value& list);

}  // namespace migrate::steps::checkpoint
