#pragma once

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <stdexcept>
#include <string>

namespace migrate::test {

using Files = std::map<std::string, std::string>;

// A temporary folder that holds the given files.
class Folder {
 public:
  explicit Folder(const Files& files) : path_(std::filesystem::temp_directory_path() / "migrate-XXXXXX") {
    if (!mkdtemp(path_.data())) throw std::runtime_error("cannot make " + path_);
    for (const auto& [name, bytes] : files) {
      const std::filesystem::path file = path_ + "/" + name;
      std::filesystem::create_directories(file.parent_path());
      std::ofstream(file, std::ios::binary) << bytes;
    }
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace migrate::test
