#include "orchestrator/app/unpack.hpp"

#include <fmt/core.h>
#include <grp.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "base/files.hpp"
#include "runbooks/shipped.hpp"
#include "state/sharing.hpp"

namespace migrate::app {
namespace {

namespace fs = std::filesystem;

std::error_code make_folders(const fs::path& folder) {
  if (folder.empty() || is_folder(folder)) return {};
  if (!folder.has_filename()) return make_folders(folder.parent_path());
  std::error_code error = make_folders(folder.parent_path());
  if (!error && fs::create_directory(folder, error)) state::share_like_its_folder(folder);
  return error;
}

std::error_code write_new(const fs::path& path, std::string_view text) {
  if (const std::error_code error = make_folders(path.parent_path())) return error;
  const File file(std::fopen(path.c_str(), "wx"));
  if (file && std::fwrite(text.data(), 1, text.size(), file.get()) == text.size() && std::fflush(file.get()) == 0)
    return {};
  return {errno, std::generic_category()};
}

}  // namespace

std::optional<Error> make_team_folder(const fs::path& folder, const std::string& group_name) {
  const group* team = getgrnam(group_name.c_str());
  if (team == nullptr) return Error{fmt::format("this machine has no group '{}'", group_name)};
  const gid_t id = team->gr_gid;
  std::error_code error = make_folders(folder);
  if (!error && chown(folder.c_str(), static_cast<uid_t>(-1), id) != 0) error = {errno, std::generic_category()};
  if (!error) fs::permissions(folder, fs::perms::group_all | fs::perms::set_gid, fs::perm_options::add, error);
  if (!error) return std::nullopt;
  return Error{fmt::format("cannot give {} to the group {}: {}. It must be yours, and you a member", folder.string(),
                           group_name, error.message())};
}

Result<Names> write_new_files(const std::vector<ShippedFile>& files, const fs::path& folder) {
  for (const ShippedFile& file : files) {
    std::error_code unreadable;  // writing will report it
    if (fs::exists(fs::symlink_status(folder / file.path, unreadable)))
      return Error{fmt::format("{} already exists, so nothing was written", (folder / file.path).string())};
  }
  Names written;
  for (const ShippedFile& file : files) {
    if (const auto error = write_new(folder / file.path, file.text))
      return Error{fmt::format("cannot write {}: {}", (folder / file.path).string(), error.message())};
    state::share_like_its_folder(folder / file.path);
    written.emplace_back(file.path);
  }
  return written;
}

Result<Names> unpack_shipped(const Names& parts, const fs::path& folder) {
  std::vector<ShippedFile> files;
  for (const ShippedFile& file : shipped_files()) {
    if (std::ranges::any_of(parts, [&](const std::string& part) { return file.path.starts_with(part); }))
      files.push_back({file.path.substr(file.path.find('/') + 1), file.text});
  }
  return write_new_files(files, folder);
}

}  // namespace migrate::app
