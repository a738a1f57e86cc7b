#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace migrate {

// The files and folders that something was read from, as they were then.
class FileStamps {
 public:
  // While it lives, all that this thread reads through read_source() and names_in_folder() is stamped.
  class Collector {
   public:
    explicit Collector(FileStamps& stamps);
    ~Collector();
    Collector(const Collector&) = delete;
    Collector& operator=(const Collector&) = delete;
  };

  static void note(const std::string& path);  // before it is read, so that no edit can slip in between
  bool any_touched() const;

 private:
  struct Stamp {
    std::uint64_t inode = 0;
    std::int64_t size = 0;
    std::int64_t changed_seconds = 0;
    std::int64_t changed_nanoseconds = 0;
    bool operator==(const Stamp&) const = default;
  };

  static Stamp stamp_of(const std::string& path);  // all zero for a path that does not exist

  std::map<std::string, Stamp> stamps_;
};

}  // namespace migrate
