#include "orchestrator/engine/log/codec.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "base/sha256.hpp"
#include "base/text.hpp"
#include "orchestrator/engine/log/enum_names.hpp"
#include "orchestrator/engine/log/stored_fields.hpp"
#include "state/event.hpp"

namespace migrate::engine {
namespace {

constexpr int kEventVersion = 1;

template <typename T>
concept Listed = std::is_same_v<T, std::vector<typename T::value_type>>;
template <typename T>
concept Keyed = std::is_same_v<T, std::map<std::string, typename T::mapped_type>>;

std::string precise_time(Time time) {
  const auto whole = std::chrono::floor<std::chrono::seconds>(time);
  std::string text = format_time(whole);
  return text.insert(text.size() - 1, fmt::format(".{:03}", (time - whole).count()));
}

// Empty and false fields are left out, so that a field added later leaves old digests and signatures as they were.
bool says_nothing(const Value& value) {
  if (value.type() == Value::Type::boolean) return value.text() == "false";
  return value.text().empty() && value.items().empty() && value.entries().empty();
}

template <typename T>
Value write(const T& from);

template <HasFields T>
void write_fields(const T& from, Value::Map& into) {
  each_field(from, [&](std::string_view name, const auto& member) {
    Value value = write(member);
    constexpr bool kAlways = std::is_same_v<std::decay_t<decltype(member)>, steps::Reading>;
    if (kAlways || !says_nothing(value)) into.emplace_back(name, std::move(value));
  });
}

template <typename T>
Value write(const T& from) {
  if constexpr (HasFields<T>) {
    Value::Map fields;
    write_fields(from, fields);
    return fields;
  } else if constexpr (std::is_enum_v<T>) {
    return word(from);
  } else if constexpr (std::is_same_v<T, Time>) {
    return precise_time(from);
  } else if constexpr (std::is_same_v<T, Duration>) {
    return from.count();
  } else if constexpr (std::is_same_v<T, steps::Reading>) {
    return std::visit([](const auto& held) { return write(held); }, from);
  } else if constexpr (Listed<T>) {
    Value::List items;
    items.reserve(from.size());
    for (const auto& item : from) items.push_back(write(item));
    return items;
  } else if constexpr (Keyed<T>) {
    Value::Map entries;
    for (const auto& [key, item] : from) entries.emplace_back(key, write(item));
    return entries;
  } else {
    return from;
  }
}

[[noreturn]] void malformed(const Value& value) { throw std::invalid_argument("unexpected " + to_json(value)); }

template <typename T>
void read(const Value& from, T& into) {
  if constexpr (std::is_same_v<T, bool>) {
    into = from.text() == "true";
  } else if (from.is_null()) {
    return;
  } else if constexpr (HasFields<T>) {
    each_field(into, [&](std::string_view name, auto& member) { read(from[name], member); });
  } else if constexpr (std::is_enum_v<T>) {
    const auto known = words_for(T{});
    const auto found = std::ranges::find(known, from.text());
    if (found == known.end()) malformed(from);
    into = static_cast<T>(found - known.begin());
  } else if constexpr (std::is_same_v<T, Time>) {
    const auto time = parse_time(from.text());
    if (!time) malformed(from);
    into = *time;
  } else if constexpr (std::is_same_v<T, steps::Reading>) {
    if (from.is_map()) into = steps::Missing{from["missing"].text()};
    if (from.type() == Value::Type::number) read(from, into.template emplace<double>());
    if (from.type() == Value::Type::text) into = from.text();
  } else if constexpr (Listed<T>) {
    for (const Value& item : from.items()) read(item, into.emplace_back());
  } else if constexpr (Keyed<T>) {
    for (const auto& [key, item] : from.entries()) read(item, into[key]);
  } else if constexpr (std::is_same_v<T, std::string>) {
    into = from.text();
  } else if constexpr (std::is_same_v<T, double>) {
    if (!from.number()) malformed(from);
    into = *from.number();
  } else {
    const auto number = parse_integer(from.text());
    if (!number) malformed(from);
    into = static_cast<T>(*number);
  }
}

template <std::size_t... Index>
Record empty_record(std::size_t index, std::index_sequence<Index...> /*unused*/) {
  Record record;
  ((index == Index ? void(record.emplace<Index>()) : void()), ...);
  return record;
}

bool is_newer(const Value& event) {
  return event["v"].number() > kEventVersion || (event["type"].is_scalar() && !has(kRecordTypes, event["type"].text()));
}

}  // namespace

std::string_view type_of(const Record& record) { return kRecordTypes.at(record.index()); }

std::string encode(const Entry& entry) {
  Value::Map event;
  event.reserve(24);
  event.emplace_back("seq", entry.seq);
  event.emplace_back("time", precise_time(entry.time));
  event.emplace_back("actor", entry.actor);
  event.emplace_back("type", type_of(entry.record));
  event.emplace_back("v", kEventVersion);
  if (entry.lane != Lane::live) event.emplace_back("lane", word(entry.lane));
  if (!entry.phase.empty()) event.emplace_back("phase", entry.phase);
  if (!entry.step.empty()) event.emplace_back("step", entry.step);
  std::visit([&](const auto& record) { write_fields(record, event); }, entry.record);
  return to_json(std::move(event));
}

Result<Entry> decode(std::string_view body) {
  const auto event = parse_json(body);
  if (!event) return event.error();
  if (is_newer(*event)) return Error{"it was written by a newer version of migrate"};
  if (!(*event)["type"].is_scalar()) return Error{"it has no type"};
  const auto index = std::ranges::find(kRecordTypes, (*event)["type"].text()) - kRecordTypes.begin();
  Entry entry;
  entry.record = empty_record(static_cast<std::size_t>(index), std::make_index_sequence<kRecordTypes.size()>());
  try {
    read((*event)["seq"], entry.seq);
    read((*event)["time"], entry.time);
    read((*event)["actor"], entry.actor);
    read((*event)["lane"], entry.lane);
    read((*event)["phase"], entry.phase);
    read((*event)["step"], entry.step);
    std::visit([&](auto& record) { read(*event, record); }, entry.record);
  } catch (const std::invalid_argument& error) {
    return Error{error.what()};
  }
  return entry;
}

bool is_from_newer_version(std::string_view body) {
  const auto event = parse_json(body);
  return event && is_newer(*event);
}

Value to_value(const Record& record) {
  return std::visit([](const auto& held) { return write(held); }, record);
}

Value to_value(const JudgedCriterion& criterion) { return write(criterion); }

std::string digest_of(const PhaseDefinition& definition) { return sha256(to_json(write(definition))); }

std::string digest_of(const StepDefinition& definition) { return sha256(to_json(write(definition.fields))); }

Decision* decision_in(Record& record) {
  return std::visit(
      [](auto& held) -> Decision* {
        if constexpr (requires { held.by; }) return &held.by;
        return nullptr;
      },
      record);
}

const Decision* decision_in(const Record& record) { return decision_in(const_cast<Record&>(record)); }

}  // namespace migrate::engine
