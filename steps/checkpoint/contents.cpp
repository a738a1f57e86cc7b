#include "steps/checkpoint/contents.hpp"

#include <array>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "steps/checkpoint/archives.py.hpp"
#include "steps/checkpoint/contents.py.hpp"
#include "steps/checkpoint/distributed.py.hpp"
#include "steps/checkpoint/host_program.hpp"
#include "steps/checkpoint/listing.py.hpp"
#include "steps/checkpoint/parts.py.hpp"
#include "steps/checkpoint/pickle_trace.py.hpp"
#include "steps/checkpoint/ranks.py.hpp"
#include "steps/checkpoint/storage.py.hpp"

namespace migrate::steps::checkpoint {
namespace {

const std::string& contents_script() {
  static const std::string script = bundled_reader({{"listing", embedded::steps_checkpoint_listing_py},
                                                    {"pickle_trace", embedded::steps_checkpoint_pickle_trace_py},
                                                    {"archives", embedded::steps_checkpoint_archives_py},
                                                    {"parts", embedded::steps_checkpoint_parts_py},
                                                    {"distributed", embedded::steps_checkpoint_distributed_py},
                                                    {"ranks", embedded::steps_checkpoint_ranks_py},
                                                    {"storage", embedded::steps_checkpoint_storage_py},
                                                    {"contents", embedded::steps_checkpoint_contents_py}});
  return script;
}

std::uint64_t count_in(const Value& value) {
  return static_cast<std::uint64_t>(parse_integer(value.text()).value_or(0));
}

}  // namespace

std::optional<std::int64_t> Contents::step() const {
  return steps.size() == 1 ? parse_integer(steps.front()) : std::nullopt;
}

Command contents_command(const std::string& path, Depth depth, Variables env) {
  static constexpr std::array kNames{"list", "structure", "crc"};
  const std::string name = kNames.at(static_cast<std::size_t>(depth));
  append(env, {{"CHECKPOINT", path}, {"DEPTH", name}});
  append(env, paths_to_read({path}, Reach::all_below));
  return {.key = name, .script = contents_script(), .env = std::move(env)};
}

Contents read_contents(Procedure& procedure, const std::string& path, const CommandResult& result) {
  const Value report = read_report(procedure, result);
  if (report["path"].text() != path) return {.path = path, .problems = {"it is gone"}};
  const Value& storage = report["storage"];
  Contents contents{.path = path,
                    .stamp = report["stamp"].text(),
                    .files = count_in(report["files"]),
                    .bytes = count_in(report["bytes"]),
                    .formats = printable_texts(report["formats"]),
                    .problems = printable_texts(report["problems"]),
                    .keys = printable_texts(report["keys"]),
                    .steps = printable_texts(report["steps"]),
                    .epoch = report["epoch"].number().value_or(0),
                    .storage = {storage["mount"].text(), storage["type"].text(), printable_texts(storage["drives"])}};
  for (const auto& part : trainers::part_names())
    if (count_in(report["found"][part]) > 0) contents.parts.push_back(part);
  return contents;
}

ContentsReader::ContentsReader(Procedure& procedure, const Value& keys, std::optional<std::int64_t> ranks)
    : procedure_(procedure) {
  for (const auto& [part, pattern] : keys.entries()) env_.emplace_back("KEY_" + part, pattern.text());
  if (ranks) env_.emplace_back("RANKS", std::to_string(*ranks));
}

Contents ContentsReader::of(const Candidate& candidate) {
  if (const auto known = read_.find(candidate.stamp); known != read_.end()) return known->second;
  const auto& result = procedure_.run(contents_command(candidate.path, Depth::structure, env_));
  Contents contents = read_contents(procedure_, candidate.path, result);
  read_[contents.stamp] = contents;
  return contents;
}

std::string_view in_words(std::string_view part) {
  static const std::map<std::string_view, std::string_view> words{{"model", "model weights"},
                                                                  {"optimizer", "optimiser state"},
                                                                  {"schedule", "learning-rate schedule"},
                                                                  {"step", "training step"}};
  return words.at(part);
}

}  // namespace migrate::steps::checkpoint
