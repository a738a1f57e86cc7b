#include "state/database.hpp"

#include <fmt/core.h>
#include <sqlite3.h>

#include "state/store.hpp"

namespace migrate::state {
namespace {

constexpr int kLockPatienceMs = 60000;

// SQLite's own handler backs off to 100 ms, which a busy run's short pauses between commits would slip through.
int wait_for_lock(void* /*unused*/, int tries) {
  constexpr int kPauseMs = 2;
  sqlite3_sleep(kPauseMs);
  return tries < kLockPatienceMs / kPauseMs ? 1 : 0;
}

// SQLite reads a null pointer as NULL, not as empty.
const char* data_of(std::string_view bytes) { return bytes.empty() ? "" : bytes.data(); }

}  // namespace

Query::~Query() { sqlite3_reset(statement_); }

Query& Query::bind(std::int64_t number) {
  database_.check(sqlite3_bind_int64(statement_, ++bound_, number));
  return *this;
}

Query& Query::bind(std::string_view text) {
  database_.check(sqlite3_bind_text64(statement_, ++bound_, data_of(text), text.size(), SQLITE_STATIC, SQLITE_UTF8));
  return *this;
}

Query& Query::bind_blob(std::string_view bytes) {
  database_.check(sqlite3_bind_blob64(statement_, ++bound_, data_of(bytes), bytes.size(), SQLITE_STATIC));
  return *this;
}

bool Query::next() {
  const int code = sqlite3_step(statement_);
  if (code != SQLITE_ROW && code != SQLITE_DONE) database_.check(code);
  return code == SQLITE_ROW;
}

std::int64_t Query::integer(int column) const { return sqlite3_column_int64(statement_, column); }

std::string Query::bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return data == nullptr ? "" : std::string(data, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column)));
}

void Database::Close::operator()(sqlite3* connection) const { sqlite3_close_v2(connection); }
void Database::Close::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

Database::Database(std::string path, bool create) : path_(std::move(path)) {
  sqlite3* connection = nullptr;
  // Even a reader opens it for writing, to be able to roll back what a killed writer left. SQLite falls back to
  // reading where the file is read-only.
  const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (create ? SQLITE_OPEN_CREATE : 0);
  const int code = sqlite3_open_v2(path_.c_str(), &connection, flags, nullptr);
  connection_.reset(connection);
  check(code);
  sqlite3_busy_handler(connection, wait_for_lock, nullptr);
}

Query Database::query(const char* sql) {
  auto& statement = statements_[sql];
  if (!statement) {
    sqlite3_stmt* prepared = nullptr;
    check(sqlite3_prepare_v2(connection_.get(), sql, -1, &prepared, nullptr));
    statement.reset(prepared);
  }
  return {*this, statement.get()};
}

void Database::execute(const std::string& sql) {
  check(sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

void Database::roll_back() noexcept { sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr); }

void Database::check(int code) const {
  if (code == SQLITE_OK) return;
  const std::string cause = connection_ ? sqlite3_errmsg(connection_.get()) : sqlite3_errstr(code);
  switch (code & 0xFF) {
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
      throw StoreError(fmt::format("another program has kept {} locked for a minute; close it", path_),
                       "migrate status");
    case SQLITE_FULL:
    case SQLITE_IOERR:
    case SQLITE_READONLY:
    case SQLITE_CANTOPEN:
    case SQLITE_PERM:
      throw StoreError(fmt::format("the state in {} cannot be written ({}), so nothing new was started. Free space "
                                   "or mend its permissions; commands already running go on, and are picked up again",
                                   path_, cause),
                       (code & 0xFF) == SQLITE_READONLY ? "migrate doctor\nmigrate resume" : "migrate resume");
    default:
      throw StoreError(fmt::format("the state in {} is damaged: {}", path_, cause), "migrate audit recover");
  }
}

}  // namespace migrate::state
