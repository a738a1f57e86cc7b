#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace migrate::state {

class Database;

// One use of a prepared statement. Its locks are released when it goes out of scope.
class Query {
 public:
  Query(const Database& database, sqlite3_stmt* statement) : database_(database), statement_(statement) {}
  ~Query();
  Query(const Query&) = delete;
  Query& operator=(const Query&) = delete;

  // Texts and blobs are not copied, and must outlive the query.
  Query& bind(std::int64_t number);
  Query& bind(std::string_view text);
  Query& bind_blob(std::string_view bytes);
  bool next();  // false when there are no more rows
  std::int64_t integer(int column) const;
  std::string bytes(int column) const;

 private:
  const Database& database_;
  sqlite3_stmt* statement_;
  int bound_ = 0;
};

// A SQLite connection whose errors are StoreErrors in the operator's words.
class Database {
 public:
  Database(std::string path, bool create);

  Query query(const char* sql);  // prepared once; `sql` must be a literal
  void execute(const std::string& sql);
  void roll_back() noexcept;
  void check(int code) const;
  const std::string& path() const { return path_; }

 private:
  struct Close {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  std::string path_;
  std::unique_ptr<sqlite3, Close> connection_;
  std::map<const char*, std::unique_ptr<sqlite3_stmt, Close>> statements_;
};

}  // namespace migrate::state
