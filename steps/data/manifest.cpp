#include "steps/data/manifest.hpp"

#include <fmt/core.h>

#include "base/lists.hpp"
#include "base/source.hpp"
#include "base/text.hpp"
#include "steps/checkpoint/host_program.hpp"
#include "steps/data/manifest.py.hpp"

namespace migrate::steps::data {

Variables share_of(std::size_t index, std::size_t count, const Params& params) {
  return {{"SHARE", std::to_string(index)}, {"SHARES", std::to_string(count)}, {"THREADS", params.text("threads")}};
}

ParamSpec threads_param() {
  return {.name = "threads", .type = ParamType::integer, .help = "files read at once on each host", .fallback = 8};
}

std::optional<Error> check_threads(const Params& params) {
  if (params.integer("threads") < 1) return Error{"'threads' must be at least 1"};
  return std::nullopt;
}

Command manifest_command(const std::string& root, Variables share) {
  share.emplace_back("ROOT", root);
  append(share, checkpoint::paths_to_read({root}, checkpoint::Reach::all_below));
  static const std::string script = checkpoint::bundled_reader({{"manifest", embedded::steps_data_manifest_py}});
  return {.key = "manifest", .script = script, .env = std::move(share), .max_output = std::uint64_t{64} << 20};
}

Manifest read_manifest(Procedure& procedure, const CommandResult& result, const std::string& host) {
  if (const auto trouble = trouble_with(result, "python3"))
    procedure.fail(fmt::format("no manifest from {}: {}", host, *trouble),
                   result.cut
                       ? "Give the step more hosts: each can list 400,000 files."
                       : "The host needs python3 (3.8 or later), and this account must be able to read the files.");
  Manifest manifest;
  for (const auto line : split_lines(result.out)) {
    const auto words = split_words(line);
    const auto number = words.size() < 2 ? -1 : parse_integer(words[1]).value_or(-1);
    if (words.size() == 2 && words[0] == "end" && number == static_cast<std::int64_t>(manifest.size())) return manifest;
    if (words.size() != 3 || number < 0) break;
    manifest[std::string(words[2])] = {std::string(words[0]), static_cast<std::uint64_t>(number)};
  }
  procedure.fail(fmt::format("the manifest from {} is cut off", host), "Run the step again.");
}

std::string text_of(const Manifest& manifest) {
  std::string text;
  for (const auto& [name, entry] : manifest) text += fmt::format("{} {} {}\n", entry.hash, entry.size, name);
  return text;
}

std::string digest_of(const Manifest& manifest) { return fingerprint_of(text_of(manifest)); }

std::uint64_t bytes_in(const Manifest& manifest) {
  std::uint64_t bytes = 0;
  for (const auto& [name, entry] : manifest) bytes += entry.size;
  return bytes;
}

}  // namespace migrate::steps::data
