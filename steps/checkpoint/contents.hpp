#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "steps/checkpoint/survey.hpp"

namespace migrate::steps::checkpoint {

// What a checkpoint's indexes and headers say that it holds. Its tensors have not been read.
struct Contents {
  std::string path;
  std::string stamp;
  std::uint64_t files = 0;
  std::uint64_t bytes = 0;
  Words formats;
  Words problems;    // files that are missing, cut off or corrupt
  Words parts;       // those of trainers::part_names() that it has
  Words keys;        // its outermost ones, to show when a part is not found
  Words steps;       // more than one when it mixes files of several
  double epoch = 0;  // where HuggingFace's Trainer has noted it
  struct Storage {
    std::string mount;
    std::string type;
    Words drives;
  } storage;

  std::optional<std::int64_t> step() const;
};

enum class Depth {
  list,       // only `stamp`, `files`, `bytes` and `formats`
  structure,  // all of Contents
  crc,        // as `list`, with the `problems` that one share of the checksums shows
};

Command contents_command(const std::string& path, Depth depth, Variables env = {});
Contents read_contents(Procedure& procedure, const std::string& path, const CommandResult& result);

// Reads each checkpoint once for each stamp, because a large index takes seconds to parse.
class ContentsReader {
 public:
  // `keys` name the parts, as in a profile. `ranks` is how many ranks each write a file, where the operator has said.
  ContentsReader(Procedure& procedure, const Value& keys, std::optional<std::int64_t> ranks = std::nullopt);

  Contents of(const Candidate& candidate);

 private:
  Procedure& procedure_;
  Variables env_;
  std::map<std::string, Contents> read_;  // by stamp
};

// "optimiser state" for `optimizer`.
std::string_view in_words(std::string_view part);

}  // namespace migrate::steps::checkpoint
