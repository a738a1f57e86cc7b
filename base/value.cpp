#include "base/value.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace migrate {

Value::Value() = default;
Value::Value(bool flag) : type_(Type::boolean), text_(flag ? "true" : "false") {}
Value::Value(std::int64_t number) : type_(Type::number), text_(std::to_string(number)) {}
Value::Value(std::string text) : type_(Type::text), text_(std::move(text)) {}
Value::Value(std::string_view text) : Value(std::string(text)) {}
Value::Value(const char* text) : Value(std::string(text)) {}
Value::Value(List items) : type_(Type::list), items_(std::move(items)) {}
Value::Value(Map entries) : type_(Type::map), entries_(std::move(entries)) {}

// JSON has no spelling for infinity or NaN, so they are null.
Value::Value(double number) {
  if (std::isfinite(number)) {
    type_ = Type::number;
    text_ = format_number(number);
  }
}

Value::Value(const Value&) = default;
Value::Value(Value&&) noexcept = default;
Value& Value::operator=(const Value&) = default;
Value& Value::operator=(Value&&) noexcept = default;
Value::~Value() = default;

Value Value::spelled_number(std::string spelling) {
  Value value(std::move(spelling));
  value.type_ = Type::number;
  return value;
}

Value Value::list_of(const std::vector<std::string>& texts) { return List(texts.begin(), texts.end()); }

std::optional<double> Value::number() const { return parse_number(text_); }

std::vector<std::string> Value::texts() const {
  std::vector<std::string> texts;
  texts.reserve(items_.size());
  for (const Value& item : items_) texts.push_back(item.text());
  return texts;
}

const Value* Value::find(std::string_view key) const {
  for (const auto& [name, value] : entries_) {
    if (name == key) return &value;
  }
  return nullptr;
}

const Value& Value::operator[](std::string_view key) const {
  static const Value absent;
  const Value* found = find(key);
  return found ? *found : absent;
}

Value& Value::set(std::string key, Value value) {
  type_ = Type::map;
  for (auto& [name, held] : entries_) {
    if (name == key) {
      held = std::move(value);
      return *this;
    }
  }
  entries_.emplace_back(std::move(key), std::move(value));
  return *this;
}

Value& Value::push(Value item) {
  type_ = Type::list;
  items_.push_back(std::move(item));
  return *this;
}

// The order of a map's keys does not count.
bool Value::operator==(const Value& other) const {
  if (type_ != other.type_ || text_ != other.text_ || items_ != other.items_) return false;
  return entries_.size() == other.entries_.size() &&
         std::all_of(entries_.begin(), entries_.end(), [&](const auto& entry) {
           const Value* theirs = other.find(entry.first);
           return theirs && *theirs == entry.second;
         });
}

}  // namespace migrate
