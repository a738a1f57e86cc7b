#include "base/json.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "base/utf8.hpp"

namespace migrate {
namespace {

constexpr std::size_t kMaxDepth = 200;

void write_escaped(std::string_view character, std::string& out) {
  constexpr std::string_view kShort = "\"\\\n\r\t";
  if (const std::size_t at = kShort.find(character[0]); at != std::string_view::npos) {
    out += '\\';
    out += "\"\\nrt"[at];
  } else if (is_control(character)) {
    out += fmt::format("\\u{:04x}", static_cast<unsigned char>(character.back()));
  } else {
    out += character;
  }
}

void write_text(std::string_view text, std::string& out) {
  out += '"';
  const char* next = text.data();
  const char* const end = next + text.size();
  while (next != end) {
    const char* const plain = next;
    while (next != end && *next >= ' ' && *next < 0x7f && *next != '"' && *next != '\\') ++next;
    out.append(plain, static_cast<std::size_t>(next - plain));
    if (next == end) break;
    const std::size_t length = utf8_length({next, end});
    write_escaped(length ? std::string_view(next, length) : "\uFFFD", out);
    next += length ? length : 1;
  }
  out += '"';
}

// A spelling such as 010, +1 or .5 is a number in a runbook and not in JSON.
void write_number(const Value& value, std::string& out) {
  const std::string& spelling = value.text();
  const std::optional<double> number = value.number();
  if (!number) return write_text(spelling, out);
  const auto digit_at = [&](std::size_t at) { return spelling[at] >= '0' && spelling[at] <= '9'; };
  const std::size_t first = spelling[0] == '-' ? 1 : 0;
  const std::size_t point = spelling.find('.');
  const bool valid = digit_at(first) && !(spelling[first] == '0' && digit_at(first + 1)) &&
                     (point == std::string::npos || digit_at(point + 1));
  out += valid ? spelling : format_number(*number);
}

void write(const Value& value, std::string& out) {
  switch (value.type()) {
    case Value::Type::null:
      out += "null";
      return;
    case Value::Type::boolean:
      out += value.text();
      return;
    case Value::Type::number:
      return write_number(value, out);
    case Value::Type::text:
      return write_text(value.text(), out);
    case Value::Type::list:
      out += '[';
      for (const Value& item : value.items()) {
        if (&item != value.items().data()) out += ',';
        write(item, out);
      }
      out += ']';
      return;
    case Value::Type::map:
      out += '{';
      for (const auto& entry : value.entries()) {
        if (&entry != value.entries().data()) out += ',';
        write_text(entry.first, out);
        out += ':';
        write(entry.second, out);
      }
      out += '}';
      return;
  }
}

// Receives nlohmann's SAX events. A repeated key is kept twice, and lookups find the first.
class Builder {
 public:
  using Json = nlohmann::json;

  bool null() { return add({}); }
  bool boolean(bool flag) { return add(flag); }
  bool number_integer(std::int64_t number) { return add(number); }
  bool number_unsigned(std::uint64_t number) { return add(Value::spelled_number(std::to_string(number))); }
  bool number_float(double /*number*/, const std::string& spelling) { return add(Value::spelled_number(spelling)); }
  bool string(std::string& text) { return add(std::move(text)); }
  bool binary(Json::binary_t& /*bytes*/) { return false; }
  bool start_object(std::size_t /*size*/) { return open(true); }
  bool start_array(std::size_t /*size*/) { return open(false); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }
  bool key(std::string& name) {
    open_.back().key = std::move(name);
    return true;
  }
  bool parse_error(std::size_t /*offset*/, const std::string& /*token*/, const Json::exception& error) {
    const std::string_view what = error.what();
    problem = printable(what.substr(what.find("] ") + 2, 200));
    return false;
  }

  Value root;
  std::string problem;

 private:
  struct Container {
    bool is_map = false;
    std::string key;
    Value::List items;
    Value::Map entries;
  };

  bool open(bool is_map) {
    open_.push_back({.is_map = is_map});
    if (open_.size() > kMaxDepth) problem = fmt::format("nested more than {} deep", kMaxDepth);
    return problem.empty();
  }
  bool close() {
    Container& last = open_.back();
    Value value = last.is_map ? Value(std::move(last.entries)) : Value(std::move(last.items));
    open_.pop_back();
    return add(std::move(value));
  }
  bool add(Value value) {
    if (open_.empty()) {
      root = std::move(value);
    } else if (open_.back().is_map) {
      open_.back().entries.emplace_back(std::move(open_.back().key), std::move(value));
    } else {
      open_.back().items.push_back(std::move(value));
    }
    return true;
  }

  std::vector<Container> open_;
};

}  // namespace

std::string to_json(const Value& value) {
  std::string out;
  write(value, out);
  return out;
}

Result<Value> parse_json(std::string_view text) {
  // nlohmann takes a NUL for the end of the text, and would accept whatever came before it.
  if (text.find('\0') != std::string_view::npos) return Error{"not valid JSON: it holds a NUL byte"};
  Builder builder;
  if (!nlohmann::json::sax_parse(text.data(), text.data() + text.size(), &builder)) {
    return Error{"not valid JSON: " + builder.problem};
  }
  return std::move(builder.root);
}

}  // namespace migrate
