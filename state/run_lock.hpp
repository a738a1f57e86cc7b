#pragma once

#include <optional>
#include <string>

#include "state/store.hpp"

namespace migrate::state {

class LockInUse : public StoreError {
 public:
  explicit LockInUse(std::string holder)
      : StoreError("the migration is in use: the lock is held by " + holder, "migrate status --watch"),
        holder_(std::move(holder)) {}
  const std::string& holder() const { return holder_; }

 private:
  std::string holder_;
};

// The right to run steps. The kernel frees it when its process ends, however that happens.
class RunLock {
 public:
  enum class Mode { exclusive, shared };

  // Throws LockInUse when another process has it, and StoreError for any other trouble.
  RunLock(std::string path, std::string holder, Mode mode = Mode::exclusive);

  Mode mode() const { return mode_; }

  // Takes the lock anew if its file has been deleted, and says whether it had been. Throws as the constructor does.
  bool renew();

  // Who holds it now. Takes no lock, so asking never makes a run fail. The holder itself must not ask:
  // closing a second descriptor of the file would free its lock.
  static std::optional<std::string> holder(const std::string& path);
  static bool is_held_exclusively(const std::string& path);
  static bool holder_is_suspended(const std::string& path);  // false where that cannot be seen, as from another machine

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

  void take();

  std::string path_;
  std::string holder_;
  Mode mode_;
  std::optional<Descriptor> file_;
};

}  // namespace migrate::state
