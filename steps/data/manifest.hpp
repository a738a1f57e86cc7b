#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "steps/common/procedure.hpp"

namespace migrate::steps::data {

struct Entry {
  std::string hash;
  std::uint64_t size = 0;
  bool operator==(const Entry&) const = default;
};

using Manifest = std::map<std::string, Entry>;  // by percent-encoded relative path

// Which of the files one of `count` hosts reads, and with how many threads.
Variables share_of(std::size_t index, std::size_t count, const Params& params);
ParamSpec threads_param();
std::optional<Error> check_threads(const Params& params);

Command manifest_command(const std::string& root, Variables share);
Manifest read_manifest(Procedure& procedure, const CommandResult& result, const std::string& host);

std::string text_of(const Manifest& manifest);
std::string digest_of(const Manifest& manifest);
std::uint64_t bytes_in(const Manifest& manifest);

}  // namespace migrate::steps::data
