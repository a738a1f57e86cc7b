#pragma once

#include <cstdio>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace migrate {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

// All that the file holds. A null file gives the error that errno tells of.
Result<std::string> read_all(const File& file, std::size_t most_bytes = std::numeric_limits<std::size_t>::max());

// What `path` means when `file` names it. "~/" is the home folder.
std::string path_beside(std::string_view file, std::string_view path);
std::string file_name(std::string_view path);  // "b.txt" of "a/b.txt"
std::string folder_of(std::string_view path);  // "a"; empty for a bare name
// `path` within `folder`, without `.`, `..` or spare slashes. It looks at no disk, so it serves any host.
std::string normal_path(std::string_view folder, std::string_view path);
std::string absolute_path(const std::string& path);
bool path_exists(const std::string& path);
bool is_folder(const std::string& path);
std::vector<std::string> names_in_folder(const std::string& path);  // sorted, without hidden files and editors' backups

}  // namespace migrate
