#include "base/files.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "base/file_stamps.hpp"

namespace migrate {

namespace fs = std::filesystem;

Result<std::string> read_all(const File& file, std::size_t most_bytes) {
  if (!file) return Error{std::strerror(errno)};
  const Error too_large{fmt::format("it is larger than {} MiB", most_bytes >> 20)};
  std::string bytes;
  if (struct stat status{}; fstat(fileno(file.get()), &status) == 0 && S_ISREG(status.st_mode)) {
    if (static_cast<std::size_t>(status.st_size) > most_bytes) return too_large;
    bytes.reserve(static_cast<std::size_t>(status.st_size));
  }
  std::array<char, 65536> buffer{};
  while (!std::feof(file.get())) {
    const std::size_t count = std::fread(buffer.data(), 1, buffer.size(), file.get());
    if (std::ferror(file.get())) return Error{std::strerror(errno)};
    if (count > most_bytes - bytes.size()) return too_large;
    bytes.append(buffer.data(), count);
  }
  return bytes;
}

std::string path_beside(std::string_view file, std::string_view path) {
  const char* const home = std::getenv("HOME");
  if (home && path.starts_with("~/")) return home + std::string(path.substr(1));
  return fs::path(file).replace_filename(path);
}

std::string file_name(std::string_view path) { return fs::path(path).filename(); }

std::string folder_of(std::string_view path) { return fs::path(path).parent_path(); }

std::string normal_path(std::string_view folder, std::string_view path) {
  const fs::path normal = (fs::path(folder) / path).lexically_normal();
  return normal.has_filename() ? normal : normal.parent_path();
}

std::string absolute_path(const std::string& path) {
  std::error_code error;
  const fs::path absolute = fs::absolute(path, error);
  return error ? path : absolute.string();
}

bool path_exists(const std::string& path) {
  std::error_code error;
  return fs::exists(path, error);
}

bool is_folder(const std::string& path) {
  std::error_code error;
  return fs::is_directory(path, error);
}

std::vector<std::string> names_in_folder(const std::string& path) {
  FileStamps::note(path);
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(path, error); !error && entry != fs::directory_iterator(); entry.increment(error)) {
    std::string name = entry->path().filename();
    if (!name.starts_with('.') && !name.ends_with('~')) names.push_back(std::move(name));
  }
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace migrate
