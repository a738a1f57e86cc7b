#include "orchestrator/engine/replay/snapshot.hpp"

#include <bit>
#include <stdexcept>

#include "base/json.hpp"
#include "base/sha256.hpp"
#include "orchestrator/engine/log/stored_fields.hpp"
#include "replay_digest.hpp"

namespace migrate::engine {

void each_field(stage::Idle& it, auto& visit) {
  visit_all(it, visit, Field{"result", it.result}, Field{"footprint", it.footprint});
}
void each_field(stage::RetryDue& it, auto& visit) {
  visit_all(it, visit, Field{"after", it.after}, Field{"footprint", it.footprint});
}
void each_field(stage::Running& it, auto& visit) {
  visit_all(it, visit, Field{"attempt", it.attempt}, Field{"contact", it.contact}, Field{"footprint", it.footprint},
            Field{"voided", it.voided});
}
void each_field(stage::Undoing& it, auto& visit) {
  visit_all(it, visit, Field{"attempt", it.attempt}, Field{"contact", it.contact}, Field{"result", it.result});
}
void each_field(stage::Undone& it, auto& visit) { visit_all(it, visit, Field{"was_resolved", it.was_resolved}); }
void each_field(HostHistory& it, auto& visit) {
  visit_all(it, visit, Field{"claim_number", it.claim_number}, Field{"tries", it.tries}, Field{"outcome", it.outcome},
            Field{"reason", it.reason}, Field{"definition", it.definition}, Field{"started", it.started},
            Field{"ended", it.ended}, Field{"succeeded", it.succeeded}, Field{"measured", it.measured});
}
void each_field(HostRow& it, auto& visit) { visit_all(it, visit, Field{"first", it.first}, Field{"cells", it.cells}); }
void each_field(Item& it, auto& visit) {
  visit_all(it, visit, Field{"key", it.key}, Field{"value", it.value}, Field{"since", it.since});
}
void each_field(FoundList& it, auto& visit) {
  visit_all(it, visit, Field{"listed", it.listed}, Field{"outdated", it.outdated}, Field{"items", it.items});
}
void each_field(Setback& it, auto& visit) {
  visit_all(it, visit, Field{"failed", it.failed}, Field{"reason", it.reason}, Field{"lasting", it.lasting},
            Field{"left", it.left}, Field{"left_by", it.left_by});
}
void each_field(AbortRequest& it, auto& visit) { visit_all(it, visit, Field{"seq", it.seq}, Field{"by", it.by}); }
void each_field(Round& it, auto& visit) {
  visit_all(it, visit, Field{"label", it.label}, Field{"began", it.began}, Field{"previous_head", it.previous_head});
}
void each_field(Outcome& it, auto& visit) {
  visit_all(it, visit, Field{"inputs", it.inputs}, Field{"measurements", it.measurements},
            Field{"findings", it.findings}, Field{"together", it.together}, Field{"item_value", it.item_value});
}
void each_field(PastAttempt& it, auto& visit) {
  visit_all(it, visit, Field{"hosts", it.hosts}, Field{"item", it.item}, Field{"commands", it.commands});
}
void each_field(Runners& it, auto& visit) {
  visit_all(it, visit, Field{"logins", it.logins}, Field{"people", it.people}, Field{"keys", it.keys});
}
void each_field(ItemSpan& it, auto& visit) {
  visit_all(it, visit, Field{"began", it.began}, Field{"stopped", it.stopped}, Field{"done", it.done},
            Field{"voided", it.voided}, Field{"undone", it.undone});
}
void each_field(StepRecord& it, auto& visit) {
  visit_all(it, visit, Field{"phase", it.phase}, Field{"definitions", it.definitions}, Field{"run_by", it.run_by},
            Field{"by_item", it.by_item}, Field{"setbacks", it.setbacks}, Field{"lists", it.lists},
            Field{"spans", it.spans}, Field{"outcomes", it.outcomes}, Field{"reasons", it.reasons},
            Field{"not_undone", it.not_undone}, Field{"last_result", it.last_result}, Field{"last_time", it.last_time},
            Field{"first_change", it.first_change}, Field{"last_change", it.last_change},
            Field{"last_repeat", it.last_repeat}, Field{"last_redo", it.last_redo}, Field{"last_edit", it.last_edit},
            Field{"began", it.began}, Field{"ended", it.ended}, Field{"longest_run", it.longest_run},
            Field{"timed_run", it.timed_run}, Field{"timed_from", it.timed_from});
}
void each_field(OpenAttempt& it, auto& visit) {
  visit_all(it, visit, Field{"phase", it.phase}, Field{"step", it.step}, Field{"start", it.start},
            Field{"began_on", it.began_on}, Field{"began", it.began}, Field{"running", it.running},
            Field{"ended", it.ended}, Field{"changed_before", it.changed_before}, Field{"changing", it.changing},
            Field{"voided", it.voided}, Field{"out_of_reach", it.out_of_reach});
}
template <typename Act>
void each_field(Dated<Act>& it, auto& visit) {
  visit_all(it, visit, Field{"seq", it.seq}, Field{"time", it.time}, Field{"step", it.step}, Field{"act", it.act});
}
void each_field(PhaseHistory& it, auto& visit) {
  visit_all(it, visit, Field{"definition", it.definition}, Field{"first_defined", it.first_defined},
            Field{"last_rollback", it.last_rollback});
}
void each_field(Rejection& it, auto& visit) {
  visit_all(it, visit, Field{"given", it.given}, Field{"stops_changes", it.stops_changes});
}
void each_field(PhaseSignOff& it, auto& visit) {
  visit_all(it, visit, Field{"pass", it.pass}, Field{"attestations", it.attestations}, Field{"approvals", it.approvals},
            Field{"rejections", it.rejections}, Field{"waivers", it.waivers}, Field{"run_by", it.run_by},
            Field{"items_rolled_back", it.items_rolled_back});
}
void each_field(CurrentRun& it, auto& visit) {
  visit_all(it, visit, Field{"started", it.started}, Field{"mode", it.mode}, Field{"person", it.person},
            Field{"key", it.key}, Field{"concurrent", it.concurrent});
}
void each_field(State& it, auto& visit) {
  visit_all(it, visit, Field{"seq", it.seq}, Field{"migration", it.migration}, Field{"opened", it.opened},
            Field{"roster", it.roster}, Field{"owner_since", it.owner_since}, Field{"phases", it.phases},
            Field{"steps", it.steps}, Field{"attempts", it.attempts}, Field{"excluded", it.excluded},
            Field{"excluded_during", it.excluded_during}, Field{"last_exclusion", it.last_exclusion},
            Field{"last_decision", it.last_decision}, Field{"addresses", it.addresses}, Field{"doubted", it.doubted},
            Field{"last_exclusion_of", it.last_exclusion_of}, Field{"runs", it.runs}, Field{"last_run", it.last_run},
            Field{"aborts", it.aborts}, Field{"rounds", it.rounds}, Field{"last_phase", it.last_phase},
            Field{"hosts", it.hosts}, Field{"boots", it.boots}, Field{"host_index", it.host_index});
}

namespace {

// The build hashes the sources that define the state and how events alter it, so no build reads another's meaning
// into a snapshot.
constexpr std::string_view kHeader = "migrate snapshot " MIGRATE_REPLAY_DIGEST "\n";
constexpr std::size_t kChecksumSize = 64;

template <typename T>
concept Variant = requires { std::variant_size<T>::value; };
template <typename T>
concept Mapping = requires { typename T::mapped_type; };
template <typename T>
concept Collection = requires(T all) { all.begin(); };
using HostIndex = decltype(State::host_index);

// The hosts of one step differ from their neighbours in little but seq and time, so those are stored as differences.
HostProgress relative(HostProgress progress, const HostProgress& base, int sign) {
  progress.started += sign * base.started;
  progress.ended += sign * base.ended;
  progress.succeeded += sign * base.succeeded;
  progress.measured += sign * base.measured.time_since_epoch();
  return progress;
}

class Writer {
 public:
  template <typename T>
  void write(const T& from) {
    if constexpr (std::is_same_v<T, HostIndex>) {
      return;
    } else if constexpr (HasFields<T>) {
      const auto write_field = [this](std::string_view /*name*/, const auto& member) { write(member); };
      each_field(const_cast<T&>(from), write_field);
    } else if constexpr (std::is_same_v<T, std::string>) {
      write(from.size());
      bytes += from;
    } else if constexpr (std::is_same_v<T, std::vector<HostProgress>>) {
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
    } else if constexpr (Variant<T>) {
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

  void write(const Value& from) { write(to_json(from)); }

  void write(const std::shared_ptr<const std::vector<Item>>& from) { write(*from); }

  void write(const HostProgress& from) {
    write(from.stage());
    write<HostHistory>(from);
  }

  void write(const PhaseRecord& from) {
    write(from.stage());
    write<PhaseHistory>(from);
    write(from.sign_off);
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
      const auto read_field = [this](std::string_view /*name*/, auto& member) { read(member); };
      each_field(into, read_field);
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
        if constexpr (std::is_same_v<T, std::vector<HostProgress>>) {
          if (index > 0) into[index] = relative(into[index], into[index - 1], 1);
        }
      }
    } else if constexpr (Variant<T>) {
      read_alternative(into, static_cast<std::size_t>(number()));
    } else if constexpr (std::is_same_v<T, Time>) {
      into = Time(Duration(number()));
    } else if constexpr (std::is_same_v<T, double>) {
      into = std::bit_cast<double>(number());
    } else {
      into = static_cast<T>(number());
    }
  }

  void read(Value& into) {
    Result<Value> value = parse_json(next<std::string>());
    if (!value) throw std::out_of_range("an item is not JSON");
    into = std::move(*value);
  }

  void read(std::shared_ptr<const std::vector<Item>>& into) {
    into = std::make_shared<const std::vector<Item>>(next<std::vector<Item>>());
  }

  void read(HostProgress& into) {
    const HostStateMachine machine(next<HostStage>());
    into = {machine, next<HostHistory>()};
  }

  void read(PhaseRecord& into) {
    static_cast<PhaseStateMachine&>(into) = PhaseStateMachine(next<PhaseStage>());
    read<PhaseHistory>(into);
    read(into.sign_off);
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
  template <typename T, std::size_t Index = 0>
  void read_alternative(T& into, std::size_t index) {
    if constexpr (Index == std::variant_size_v<T>) {
      throw std::out_of_range("there is no such alternative");
    } else if (index == Index) {
      read(into.template emplace<Index>());
    } else {
      read_alternative<T, Index + 1>(into, index);
    }
  }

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
