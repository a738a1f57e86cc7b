#include "state/store.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "state/database.hpp"

namespace migrate::state {
namespace {

constexpr std::int64_t kApplicationId = 0x4D494752;  // "MIGR"

constexpr std::string_view kSchema = R"(
  CREATE TABLE events (seq INTEGER PRIMARY KEY, body TEXT NOT NULL, hash TEXT NOT NULL);
  CREATE TABLE head (seq INTEGER NOT NULL, hash TEXT NOT NULL);
  CREATE TABLE evidence (hash TEXT PRIMARY KEY, bytes BLOB NOT NULL);
  CREATE TABLE cache (key TEXT PRIMARY KEY, bytes BLOB NOT NULL);
)";

std::int64_t integer_of(Database& database, const char* sql) {
  Query query = database.query(sql);
  return query.next() ? query.integer(0) : 0;
}

std::optional<std::string> bytes_of(Database& database, const char* sql, const std::string& key) {
  Query query = database.query(sql);
  if (!query.bind(key).next()) return std::nullopt;
  return query.bytes(0);
}

// False for a file that has no tables yet.
bool has_known_format(Database& database) {
  if (integer_of(database, "SELECT count(*) FROM sqlite_master") == 0) return false;
  if (integer_of(database, "PRAGMA application_id") != kApplicationId) {
    throw StoreError(fmt::format("{} is not a state file of migrate", database.path()), "migrate audit recover");
  }
  const std::int64_t format = integer_of(database, "PRAGMA user_version");
  if (format > Store::kFormat) {
    throw StoreError(fmt::format("{} has format {}, written by a newer migrate; this one reads up to format {}. It was "
                                 "left untouched. Use the newer version",
                                 database.path(), format, Store::kFormat),
                     "migrate --version");
  }
  return true;
}

void make_durable(Database& database) {
  // A rollback journal, since WAL does not work on NFS. Truncating it commits with one directory sync fewer.
  database.execute("PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = FULL");
}

Head head_of(Database& database) {
  Query query = database.query("SELECT seq, hash FROM head");
  if (!query.next()) {
    throw StoreError(fmt::format("the state in {} is damaged: its head is gone", database.path()),
                     "migrate audit recover");
  }
  return {query.integer(0), query.bytes(1)};
}

void mask_suspension(int how) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTSTP);
  pthread_sigmask(how, &signals, nullptr);
}

}  // namespace

Store::Store(std::unique_ptr<Database> database) : database_(std::move(database)) {}
Store::Store(Store&&) noexcept = default;
Store& Store::operator=(Store&&) noexcept = default;
Store::~Store() = default;

Store Store::create_or_open(const std::string& path) {
  auto database = std::make_unique<Database>(path, true);
  const bool ready = has_known_format(*database);
  make_durable(*database);
  if (!ready) {
    database->execute("BEGIN IMMEDIATE");
    if (!has_known_format(*database)) {
      database->execute(
          fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}; {}", kApplicationId, kFormat, kSchema));
      const Head empty;
      database->query("INSERT INTO head VALUES (0, ?)").bind(empty.hash).next();
    }
    database->execute("COMMIT");
  }
  return Store(std::move(database));
}

std::optional<Store> Store::open_existing(const std::string& path) {
  if (access(path.c_str(), F_OK) != 0 && errno == ENOENT) return std::nullopt;
  auto database = std::make_unique<Database>(path, false);
  if (!has_known_format(*database)) return std::nullopt;
  make_durable(*database);
  return Store(std::move(database));
}

Store Store::open_damaged(const std::string& path) {
  auto database = std::make_unique<Database>(path, false);
  // With this, SQLite reads a file that is shorter than its header says.
  database->execute("PRAGMA writable_schema = ON; PRAGMA query_only = ON");
  try {
    if (has_known_format(*database)) return Store(std::move(database));
  } catch (const StoreError& error) {
    if (error.next() != "migrate audit recover") throw;
  }
  throw StoreError(
      fmt::format("no event can be read from {}. Restore a backup, or move the file away and start again: the "
                  "hosts' claims keep changes that have run from running twice",
                  path),
      "migrate status");
}

Store::Transaction::Unsuspendable::Unsuspendable() { mask_suspension(SIG_BLOCK); }
Store::Transaction::Unsuspendable::~Unsuspendable() { mask_suspension(SIG_UNBLOCK); }

Store::Transaction::Transaction(Store& store) : database_(*store.database_) {
  database_.execute("BEGIN IMMEDIATE");
  try {
    head_ = head_of(database_);
  } catch (...) {
    database_.roll_back();
    throw;
  }
}

Store::Transaction::~Transaction() {
  if (open_) database_.roll_back();
}

Head Store::Transaction::append(std::string_view body) {
  head_ = {head_.seq + 1, chain_hash(head_.hash, body)};
  database_.query("INSERT INTO events VALUES (?, ?, ?)").bind(head_.seq).bind(body).bind(head_.hash).next();
  return head_;
}

void Store::Transaction::put_evidence(const std::string& hash, std::string_view bytes) {
  database_.query("INSERT OR IGNORE INTO evidence VALUES (?, ?)").bind(hash).bind_blob(bytes).next();
}

void Store::Transaction::put_cache(const std::string& key, std::string_view bytes) {
  database_.query("INSERT OR REPLACE INTO cache VALUES (?, ?)").bind(key).bind_blob(bytes).next();
}

void Store::Transaction::commit() {
  database_.query("UPDATE head SET seq = ?1, hash = ?2 WHERE seq != ?1").bind(head_.seq).bind(head_.hash).next();
  database_.execute("COMMIT");
  open_ = false;
}

Head Store::head() const { return head_of(*database_); }

void Store::scan(std::int64_t seq, const std::function<void(const StoredEvent&)>& visit) const {
  constexpr std::size_t kPageBytes = std::size_t{1} << 20;
  for (bool more = true; more;) {
    std::vector<StoredEvent> page;
    std::exception_ptr damage;
    try {
      Query query = database_->query("SELECT seq, body, hash FROM events WHERE seq > ? ORDER BY seq");
      query.bind(seq);
      for (std::size_t bytes = 0; bytes < kPageBytes && (more = query.next()); bytes += page.back().body.size()) {
        page.push_back({query.integer(0), query.bytes(1), query.bytes(2)});
      }
    } catch (const StoreError&) {
      damage = std::current_exception();  // what came before it is still worth having
    }
    for (const StoredEvent& event : page) visit(event);
    if (damage) std::rethrow_exception(damage);
    if (!page.empty()) seq = page.back().seq;
  }
}

void Store::follow(Head from, const std::function<void(const StoredEvent&)>& visit) const {
  const auto refuse = [&](const std::optional<std::string>& fault) {
    if (!fault) return;
    throw StoreError(fmt::format("the audit log in {} is damaged: {}", database_->path(), *fault), kInspectDamage);
  };
  const Head target = head();
  Head at_target = from;
  scan(from.seq, [&](const StoredEvent& event) {
    refuse(chain_fault(from, event));
    from = {event.seq, event.hash};
    if (event.seq <= target.seq) at_target = from;
    visit(event);
  });
  refuse(tail_fault(at_target, target));
  // Another process may have committed since, but no event may lie beyond the head.
  if (const Head latest = from.seq > target.seq ? head() : from; from.seq > latest.seq) {
    refuse(tail_fault(from, latest));
  }
}

std::optional<StoredEvent> Store::event(std::int64_t seq) const {
  Query query = database_->query("SELECT body, hash FROM events WHERE seq = ?");
  if (!query.bind(seq).next()) return std::nullopt;
  return StoredEvent{seq, query.bytes(0), query.bytes(1)};
}

std::optional<std::string> Store::evidence(const std::string& hash) const {
  return bytes_of(*database_, "SELECT bytes FROM evidence WHERE hash = ?", hash);
}

std::optional<std::string> Store::cache(const std::string& key) const {
  return bytes_of(*database_, "SELECT bytes FROM cache WHERE key = ?", key);
}

std::vector<std::string> Store::file_problems() const {
  std::vector<std::string> problems;
  for (Query query = database_->query("PRAGMA quick_check(5)"); query.next();) {
    if (query.bytes(0) != "ok") problems.push_back(query.bytes(0));
  }
  return problems;
}

std::optional<std::string> chain_fault(const Head& previous, const StoredEvent& event) {
  if (event.seq == previous.seq + 2) return fmt::format("event {} was removed", previous.seq + 1);
  if (event.seq > previous.seq + 2) return fmt::format("events {} to {} were removed", previous.seq + 1, event.seq - 1);
  constexpr std::string_view kOpening = R"({"seq":)";
  if (event.body.starts_with(kOpening) && !event.body.starts_with(fmt::format("{}{},", kOpening, event.seq))) {
    const std::string_view rest = std::string_view(event.body).substr(kOpening.size(), 20);
    return fmt::format("event {} is out of order: its place holds event {}", event.seq, rest.substr(0, rest.find(',')));
  }
  if (chain_hash(previous.hash, event.body) != event.hash) {
    return fmt::format("event {} was edited: its hash does not follow from its text and the event before", event.seq);
  }
  return std::nullopt;
}

std::optional<std::string> tail_fault(const Head& last, const Head& head) {
  if (last == head) return std::nullopt;
  if (last.seq + 1 == head.seq) return fmt::format("event {} was removed: the log is truncated", head.seq);
  if (last.seq < head.seq) {
    return fmt::format("events {} to {} were removed: the log is truncated", last.seq + 1, head.seq);
  }
  if (last.seq > head.seq) return fmt::format("event {} lies beyond the recorded head", head.seq + 1);
  return fmt::format("event {} was edited: it is not the recorded head", head.seq);
}

}  // namespace migrate::state
