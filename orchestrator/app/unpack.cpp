#include "orchestrator/app/unpack.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <cstdio>

#include "base/files.hpp"
#include "runbooks/shipped.hpp"

namespace migrate::app {
namespace {

namespace fs = std::filesystem;

std::error_code write_new(const fs::path& path, std::string_view text) {
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  if (error) return error;
  const File file(std::fopen(path.c_str(), "wx"));
  if (file && std::fwrite(text.data(), 1, text.size(), file.get()) == text.size() && std::fflush(file.get()) == 0)
    return {};
  return {errno, std::generic_category()};
}

}  // namespace

Result<Names> unpack_shipped(std::string_view prefix, const fs::path& folder) {
  std::vector<ShippedFile> files;
  for (const ShippedFile& file : shipped_files()) {
    if (!file.path.starts_with(prefix)) continue;
    files.push_back({file.path.substr(prefix.size()), file.text});
    const fs::path path = folder / files.back().path;
    std::error_code unreadable;  // writing will report it
    if (fs::exists(fs::symlink_status(path, unreadable)))
      return Error{fmt::format("{} already exists, so nothing was written", path.string())};
  }
  Names written;
  for (const ShippedFile& file : files) {
    if (const auto error = write_new(folder / file.path, file.text))
      return Error{fmt::format("cannot write {}: {}", (folder / file.path).string(), error.message())};
    written.emplace_back(file.path);
  }
  return written;
}

}  // namespace migrate::app
