#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "state/event.hpp"

namespace migrate::state {

// The state is in use, damaged or cannot be written.
class StoreError : public std::runtime_error {
 public:
  StoreError(const std::string& message, std::string next) : std::runtime_error(message), next_(std::move(next)) {}
  const std::string& next() const { return next_; }  // the command to run

 private:
  std::string next_;
};

inline constexpr const char* kInspectDamage = "migrate audit verify\nmigrate audit recover";

class Database;

// The append-only log, and the evidence that it names by hash. Every method throws StoreError.
class Store {
 public:
  static constexpr int kFormat = 1;

  static Store create_or_open(const std::string& path);
  static std::optional<Store> open_existing(const std::string& path);  // creates nothing
  static Store open_damaged(const std::string& path);                  // to read what still can be
  Store(Store&&) noexcept;
  Store& operator=(Store&&) noexcept;
  ~Store();

  // Holds the write lock. What was written is on disk when commit() returns, and gone if it is never called.
  class Transaction {
   public:
    explicit Transaction(Store& store);
    ~Transaction();
    Transaction(const Transaction&) = delete;
    Transaction& operator=(const Transaction&) = delete;

    // `body` must name the sequence number after the head's.
    Head append(std::string_view body);
    void put_evidence(const std::string& hash, std::string_view bytes);
    void put_cache(const std::string& key, std::string_view bytes);
    void commit();

   private:
    // Puts off Ctrl-Z: a suspended process that held the write lock would keep everyone out, even `abort`.
    class Unsuspendable {
     public:
      Unsuspendable();
      ~Unsuspendable();
      Unsuspendable(const Unsuspendable&) = delete;
      Unsuspendable& operator=(const Unsuspendable&) = delete;
    };

    Unsuspendable unsuspendable_;
    Database& database_;
    Head head_;
    bool open_ = true;
  };

  // The last event that was committed, which is kept apart from the events so that a lost tail shows.
  Head head() const;

  // Visits the events after `seq` as they are stored, sound or not. It reads a page at a time and holds no lock
  // during a visit, so a slow visitor never stalls a writer.
  void scan(std::int64_t seq, const std::function<void(const StoredEvent&)>& visit) const;

  // The same, from `from` to the head, but it stops with an error at the first event that breaks the chain.
  void follow(Head from, const std::function<void(const StoredEvent&)>& visit) const;

  std::optional<StoredEvent> event(std::int64_t seq) const;
  std::optional<std::string> evidence(const std::string& hash) const;  // as stored; the caller may check the hash
  std::optional<std::string> cache(const std::string& key) const;
  std::vector<std::string> file_problems() const;  // SQLite's own check of its pages

 private:
  explicit Store(std::unique_ptr<Database> database);
  std::unique_ptr<Database> database_;
};

// What is wrong with `event` as the link after `previous`, if anything.
std::optional<std::string> chain_fault(const Head& previous, const StoredEvent& event);

// What is wrong with a log whose events end at `last` and whose recorded head is `head`, if anything.
std::optional<std::string> tail_fault(const Head& last, const Head& head);

}  // namespace migrate::state
