#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/result.hpp"

namespace migrate {

// A tree of data, as YAML and JSON hold it. A number keeps its spelling, so that version 1.10 stays "1.10".
class Value {
 public:
  enum class Type { null, boolean, number, text, list, map };
  using List = std::vector<Value>;
  using Map = std::vector<std::pair<std::string, Value>>;  // in the order written

  Value();
  Value(bool flag);
  Value(double number);
  Value(std::int64_t number);
  template <typename Integer>
    requires std::is_integral_v<Integer>
  Value(Integer number) : Value(static_cast<std::int64_t>(number)) {}
  Value(std::string text);
  Value(std::string_view text);
  Value(const char* text);
  Value(List items);
  Value(Map entries);
  static Value spelled_number(std::string spelling);
  static Value list_of(const std::vector<std::string>& texts);

  // Out of line, because nearly every source file would otherwise compile them.
  Value(const Value&);
  Value(Value&&) noexcept;
  Value& operator=(const Value&);
  Value& operator=(Value&&) noexcept;
  ~Value();

  Type type() const { return type_; }
  bool is_null() const { return type_ == Type::null; }
  bool is_list() const { return type_ == Type::list; }
  bool is_map() const { return type_ == Type::map; }
  bool is_scalar() const { return !is_null() && !is_list() && !is_map(); }

  const std::string& text() const { return text_; }  // a scalar's spelling, else empty
  std::optional<double> number() const;              // also of text that spells a finite number
  const List& items() const { return items_; }       // empty unless a list
  const Map& entries() const { return entries_; }    // empty unless a map

  std::vector<std::string> texts() const;  // of a list's items
  const Value* find(std::string_view key) const;
  const Value& operator[](std::string_view key) const;  // null when absent
  Value& set(std::string key, Value value);             // makes a null value a map
  Value& push(Value item);                              // makes a null value a list

  bool operator==(const Value& other) const;

 private:
  Type type_ = Type::null;
  std::string text_;
  List items_;
  Map entries_;
};

}  // namespace migrate
