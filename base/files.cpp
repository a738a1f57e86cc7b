#include "base/files.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

namespace migrate {

namespace fs = std::filesystem;

Result<std::string> read_all(const File& file, std::size_t most_bytes) {
  if (!file) return Error{std::strerror(errno)};
  std::string bytes;
  std::array<char, 65536> buffer{};
  while (!std::feof(file.get())) {
    bytes.append(buffer.data(), std::fread(buffer.data(), 1, buffer.size(), file.get()));
    if (std::ferror(file.get())) return Error{std::strerror(errno)};
    if (bytes.size() > most_bytes) return Error{fmt::format("it is larger than {} MiB", most_bytes >> 20)};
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
