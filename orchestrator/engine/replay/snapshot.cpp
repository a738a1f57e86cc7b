#include "orchestrator/engine/replay/snapshot.hpp"

#include <bit>
#include <stdexcept>

#include "base/sha256.hpp"
#include "orchestrator/engine/log/stored_fields.hpp"
#include "state/event.hpp"
#include "version.hpp"

namespace migrate::engine {

MIGRATE_FIELDS(Outcome, inputs, measurements, findings, together);
MIGRATE_FIELDS(Unit, state, undo, changed, voided, resolved, will_retry, open, number, tries, outcome, reason, started,
               ended, measured);
MIGRATE_FIELDS(PastAttempt, hosts, item, commands);
MIGRATE_FIELDS(StepRecord, phase, units, outcomes, reasons, kept, last_result, last_time, first_change, last_change,
               last_repeat, last_redo, began, ended, longest_run, timed_run, timed_from);
MIGRATE_FIELDS(OpenAttempt, phase, step, start, began_on, began, running, ended, changed_before, changing, superseded,
               out_of_reach);
MIGRATE_FIELDS(Dated<GatePassed>, seq, time, step, act);
MIGRATE_FIELDS(Dated<Attested>, seq, time, step, act);
MIGRATE_FIELDS(Dated<Approved>, seq, time, step, act);
MIGRATE_FIELDS(Dated<Rejected>, seq, time, step, act);
MIGRATE_FIELDS(Dated<Waived>, seq, time, step, act);
MIGRATE_FIELDS(PhaseRecord, begun, definition, first_defined, passed, pass, rolling_back, rolled_back, interrupted,
               last_void, attestations, approvals, rejections, waivers, run_by_logins, run_by_people);
MIGRATE_FIELDS(CurrentRun, started, mode, phase, person, aborted_by);
MIGRATE_FIELDS(State, seq, migration, opened, roster, owner_since, phases, steps, attempts, excluded, excluded_during,
               last_exclusion, run, last_phase, hosts, host_index);

namespace {

// Raise the number with any change to State or to how it is applied.
constexpr std::string_view kHeader = "migrate snapshot 2 " MIGRATE_VERSION "\n";
constexpr std::size_t kChecksumSize = 64;

template <typename T>
concept Mapping = requires { typename T::mapped_type; };
template <typename T>
concept Collection = requires(T all) { all.begin(); };
using HostIndex = decltype(State::host_index);

// Units of one step differ from their neighbours in little but seq and time, so those are stored as differences.
Unit relative(Unit unit, const Unit& base, int sign) {
  unit.started += sign * base.started;
  unit.ended += sign * base.ended;
  unit.measured += sign * base.measured.time_since_epoch();
  return unit;
}

class Writer {
 public:
  template <typename T>
  void write(const T& from) {
    if constexpr (std::is_same_v<T, HostIndex>) {
      return;
    } else if constexpr (HasFields<T>) {
      std::apply([this](const auto&... member) { (write(member), ...); }, StoredFields<T>::tie(from));
    } else if constexpr (std::is_same_v<T, std::string>) {
      write(from.size());
      bytes += from;
    } else if constexpr (std::is_same_v<T, std::vector<Unit>>) {
      write(from.size());
      for (std::size_t index = 0; index < from.size(); ++index) {
        write(index == 0 ? from[0] : relative(from[index], from[index - 1], -1));
      }
    } else if constexpr (Collection<T>) {
      write(from.size());
      for (const auto& item : from) write(item);
    } else if constexpr (requires { from.second; }) {
      write(from.first);
      write(from.second);
    } else if constexpr (std::is_same_v<T, steps::Reading>) {
      write(from.index());
      std::visit([this](const auto& held) { write(held); }, from);
    } else if constexpr (std::is_same_v<T, Time>) {
      write(from.time_since_epoch());
    } else if constexpr (std::is_same_v<T, Duration>) {
      write(from.count());
    } else if constexpr (std::is_same_v<T, double>) {
      write(std::bit_cast<std::int64_t>(from + 0.0));  // JSON keeps no negative zero
    } else {
      write_number(static_cast<std::int64_t>(from));
    }
  }

  std::string bytes;

 private:
  // Zigzag, then seven bits to a byte.
  void write_number(std::int64_t number) {
    auto bits = (static_cast<std::uint64_t>(number) << 1U) ^ static_cast<std::uint64_t>(number >> 63);
    for (; bits >= 0x80; bits >>= 7U) bytes += static_cast<char>(bits | 0x80U);
    bytes += static_cast<char>(bits);
  }
};

class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  template <typename T>
  void read(T& into) {
    if constexpr (std::is_same_v<T, HostIndex>) {
      return;
    } else if constexpr (HasFields<T>) {
      std::apply([this](auto&... member) { (read(member), ...); }, StoredFields<T>::tie(into));
    } else if constexpr (std::is_same_v<T, std::string>) {
      const std::size_t length = size();
      into = rest_.substr(0, length);
      rest_.remove_prefix(length);
    } else if constexpr (Mapping<T>) {
      for (std::size_t left = size(); left > 0; --left) {
        read(into.try_emplace(into.end(), next<std::string>())->second);
      }
    } else if constexpr (std::is_same_v<T, std::set<std::string>>) {
      for (std::size_t left = size(); left > 0; --left) into.insert(next<std::string>());
    } else if constexpr (Collection<T>) {
      into.resize(size());
      for (std::size_t index = 0; index < into.size(); ++index) {
        read(into[index]);
        if constexpr (std::is_same_v<T, std::vector<Unit>>) {
          if (index > 0) into[index] = relative(into[index], into[index - 1], 1);
        }
      }
    } else if constexpr (std::is_same_v<T, steps::Reading>) {
      const std::int64_t index = number();
      into = index == 0 ? T(next<steps::Missing>()) : index == 1 ? T(next<double>()) : T(next<std::string>());
    } else if constexpr (std::is_same_v<T, Time>) {
      into = Time(Duration(number()));
    } else if constexpr (std::is_same_v<T, double>) {
      into = std::bit_cast<double>(number());
    } else {
      into = static_cast<T>(number());
    }
  }

  void read(std::map<Seq, OpenAttempt>& into) {
    for (std::size_t left = size(); left > 0; --left) read(into[number()]);
  }

  template <typename T>
  T next() {
    T value{};
    read(value);
    return value;
  }

 private:
  std::int64_t number() {
    std::uint64_t bits = 0;
    for (unsigned shift = 0;; shift += 7) {
      if (rest_.empty() || shift > 63) throw std::out_of_range("a number is cut off");
      const auto byte = static_cast<unsigned char>(rest_.front());
      rest_.remove_prefix(1);
      bits |= static_cast<std::uint64_t>(byte & 0x7FU) << shift;
      if (byte < 0x80) return static_cast<std::int64_t>((bits >> 1U) ^ (0 - (bits & 1U)));
    }
  }

  // No count can exceed the bytes that are left.
  std::size_t size() {
    const auto count = static_cast<std::size_t>(number());
    if (count > rest_.size()) throw std::out_of_range("a list is cut off");
    return count;
  }

  std::string_view rest_;
};

}  // namespace

std::string write_snapshot(const State& state, const std::string& hash) {
  Writer writer;
  writer.write(hash);
  writer.write(state);
  return std::string(kHeader) + sha256(writer.bytes) + writer.bytes;
}

std::optional<Snapshot> read_snapshot(std::string_view bytes) {
  if (!bytes.starts_with(kHeader) || bytes.size() < kHeader.size() + kChecksumSize) return std::nullopt;
  const std::string_view body = bytes.substr(kHeader.size() + kChecksumSize);
  if (sha256(body) != bytes.substr(kHeader.size(), kChecksumSize)) return std::nullopt;
  Snapshot snapshot;
  try {
    Reader reader(body);
    reader.read(snapshot.hash);
    reader.read(snapshot.state);
  } catch (const std::out_of_range&) {
    return std::nullopt;
  }
  State& state = snapshot.state;
  state.host_index.reserve(state.hosts.size());
  for (const auto& host : state.hosts) state.host_index.emplace(host, state.host_index.size());
  return snapshot;
}

}  // namespace migrate::engine
