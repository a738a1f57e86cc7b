#include "orchestrator/engine/log/codec.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "base/json.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "orchestrator/engine/log/enum_names.hpp"
#include "orchestrator/engine/log/stored_fields.hpp"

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
bool is_blank(const Value& value) {
  if (value.type() == Value::Type::boolean) return value.text() == "false";
  return value.text().empty() && value.items().empty() && value.entries().empty();
}

template <typename T>
Value write(const T& from);

void add_field(Value::Map& fields, std::string_view name, Value value, bool even_if_blank) {
  if (even_if_blank || !is_blank(value)) fields.emplace_back(name, std::move(value));
}

class FieldWriter {
 public:
  explicit FieldWriter(Value::Map& fields) : fields_(fields) {}

  // A reading of empty text is not the same as no reading.
  template <typename Member>
  void operator()(std::string_view name, const Member& member) const {
    add_field(fields_, name, write(member), std::is_same_v<Member, steps::Reading>);
  }

 private:
  Value::Map& fields_;
};

template <HasFields T>
void write_fields(const T& from, Value::Map& into) {
  const FieldWriter writer(into);
  each_field(const_cast<T&>(from), writer);  // each_field() serves reading too; the writer alters nothing
}

template <typename T>
Value write(const T& from) {
  if constexpr (HasFields<T>) {
    Value::Map fields;
    write_fields(from, fields);
    return fields;
  } else if constexpr (std::is_enum_v<T>) {
    return name_of(from);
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
    const auto read_field = [&](std::string_view name, auto& member) { read(from[name], member); };
    each_field(into, read_field);
  } else if constexpr (std::is_enum_v<T>) {
    const std::optional<T> value = enum_named<T>(from.text());
    if (!value) malformed(from);
    into = *value;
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

// Nothing for a type that this version does not know.
template <std::size_t... Index>
std::optional<Payload> blank_payload(std::string_view type, std::index_sequence<Index...> /*alternatives*/) {
  static const std::map<std::string_view, Payload> by_type{{std::variant_alternative_t<Index, PayloadVariant>::kType,
                                                            std::variant_alternative_t<Index, PayloadVariant>{}}...};
  const auto found = by_type.find(type);
  return found == by_type.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Payload> blank_payload(const Value& stored) {
  return blank_payload(stored["type"].text(), std::make_index_sequence<std::variant_size_v<PayloadVariant>>());
}

bool is_newer(const Value& stored) {
  return stored["v"].number() > kEventVersion || (stored["type"].is_scalar() && !blank_payload(stored));
}

}  // namespace

std::string encode(const Event& event) {
  Value::Map stored;
  stored.reserve(24);
  stored.emplace_back("seq", event.seq);
  stored.emplace_back("time", precise_time(event.time));
  stored.emplace_back("actor", event.actor);
  stored.emplace_back("type", type_of(event.payload));
  stored.emplace_back("v", kEventVersion);
  if (event.lane != Lane::live) stored.emplace_back("lane", name_of(event.lane));
  if (!event.phase.empty()) stored.emplace_back("phase", event.phase);
  if (!event.step.empty()) stored.emplace_back("step", event.step);
  std::visit([&](const auto& payload) { write_fields(payload, stored); }, event.payload);
  return to_json(std::move(stored));
}

Result<Event> decode(std::string_view body) {
  const auto stored = parse_json(body);
  if (!stored) return stored.error();
  if (is_newer(*stored)) return Error{"it was written by a newer version of migrate"};
  if (!(*stored)["type"].is_scalar()) return Error{"it has no type"};
  Event event;
  event.payload = *blank_payload(*stored);
  try {
    read((*stored)["seq"], event.seq);
    read((*stored)["time"], event.time);
    read((*stored)["actor"], event.actor);
    read((*stored)["lane"], event.lane);
    read((*stored)["phase"], event.phase);
    read((*stored)["step"], event.step);
    std::visit([&](auto& payload) { read(*stored, payload); }, event.payload);
  } catch (const std::invalid_argument& error) {
    return Error{error.what()};
  }
  return event;
}

bool is_from_newer_version(std::string_view body) {
  const auto stored = parse_json(body);
  return stored && is_newer(*stored);
}

Value to_value(const Payload& payload) {
  return std::visit([](const auto& held) { return write(held); }, payload);
}

Value to_value(const JudgedCriterion& criterion) { return write(criterion); }

std::string digest_of(const PhaseDefinition& definition) { return sha256(to_json(write(definition))); }

std::string digest_of(const StepDefinition& definition) { return sha256(to_json(write(definition.fields))); }

std::string statement_of(const MigrationOpened& migration, const EventDraft& decision) {
  Payload unsigned_payload = decision.payload;
  Decision* by = decision_in(unsigned_payload);
  MIGRATE_ASSERT(by != nullptr);
  by->signature.clear();
  const Value content = to_value(unsigned_payload);
  return fmt::format(
      "migrate decision 1\nmigration: {} {}\naction: {}\nphase: {}\nstep: {}\ndigest: {}\nperson: {}\nhead: "
      "{}\ncontent: {}\n",
      migration.name, migration.id, type_of(decision.payload), decision.phase, decision.step, content["digest"].text(),
      by->person, by->head, sha256(to_json(content)));
}

}  // namespace migrate::engine
