#include "base/file_stamps.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "base/assert.hpp"

namespace migrate {
namespace {

thread_local FileStamps* collecting = nullptr;

}  // namespace

FileStamps::Collector::Collector(FileStamps& stamps) {
  MIGRATE_ASSERT(collecting == nullptr);
  stamps.stamps_.clear();
  collecting = &stamps;
}

FileStamps::Collector::~Collector() { collecting = nullptr; }

void FileStamps::note(const std::string& path) {
  if (collecting != nullptr) collecting->stamps_.try_emplace(path, stamp_of(path));
}

bool FileStamps::any_touched() const {
  return std::ranges::any_of(stamps_, [](const auto& file) { return stamp_of(file.first) != file.second; });
}

FileStamps::Stamp FileStamps::stamp_of(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return {};
  return {status.st_ino, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

}  // namespace migrate
