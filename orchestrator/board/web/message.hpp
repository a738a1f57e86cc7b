#pragma once

#include <map>
#include <string>
#include <string_view>

// HTTP's requests and responses as plain data.
namespace migrate::board {

class Fields {
 public:
  using Map = std::map<std::string, std::string, std::less<>>;

  Fields() = default;
  Fields(std::initializer_list<Map::value_type> fields) : fields_(fields) {}

  const std::string& operator[](std::string_view name) const;  // empty when absent
  bool has(std::string_view name) const { return fields_.contains(name); }
  Fields& set(std::string name, std::string value);
  const Map& all() const { return fields_; }

 private:
  Map fields_;
};

Fields parse_query(std::string_view text);    // "a=1&b=x%20y"
std::string query_text(const Fields& query);  // without the empty ones

struct Request {
  std::string method;
  std::string target;
  Fields headers;    // by their names in lower case. The values of a repeated one are joined by commas
  std::string peer;  // its IP address
  std::string body;
};

enum class Status {
  ok = 200,
  not_modified = 304,
  moved = 308,
  bad_request = 400,
  forbidden = 403,
  not_found = 404,
  wrong_method = 405,
  refused = 409,
  body_too_large = 413,
  header_too_large = 431,
  broken = 500,
  busy = 503,
};

struct Response {
  Status status = Status::ok;
  std::string body;
  std::string type = "text/plain; charset=utf-8";
  Fields headers;
};

inline constexpr const char* kHtml = "text/html; charset=utf-8";

}  // namespace migrate::board
