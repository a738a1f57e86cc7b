#pragma once

#include <optional>
#include <string>

namespace migrate::state {

// The right to run steps. The kernel frees it when its process ends, however that happens.
class RunLock {
 public:
  // Throws StoreError, naming the holder, when another process has it.
  RunLock(const std::string& path, const std::string& holder);

  // Who holds it now. Takes no lock, so asking never makes a run fail. The holder itself must not ask:
  // closing a second descriptor of the file would free its lock.
  static std::optional<std::string> holder(const std::string& path);

 private:
  class Descriptor {
   public:
    explicit Descriptor(int number) : number_(number) {}
    ~Descriptor();
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;
    int get() const { return number_; }

   private:
    int number_;
  };

  Descriptor file_;
};

}  // namespace migrate::state
