#include <fmt/core.h>
#include <unistd.h>

#include "inventory/node_set.hpp"
#include "orchestrator/cli/load.hpp"
#include "orchestrator/cli/session.hpp"
#include "orchestrator/cli/verifier.hpp"
#include "orchestrator/cli/views.hpp"
#include "orchestrator/engine/codec.hpp"
#include "orchestrator/report/narrate.hpp"
#include "runbooks/syntax/text.hpp"

// These need no runbook, so that the log can be read whatever has become of the files.
namespace migrate::cli {
namespace {

using namespace engine;

class EventFilter {
 public:
  explicit EventFilter(const Invocation& invocation)
      : phase_(invocation.text("--gate")),
        step_(invocation.text("--step")),
        actor_(invocation.text("--actor")),
        type_(invocation.text("--type")),
        since_(time_in(invocation, "--since")),
        until_(time_in(invocation, "--until")) {
    if (!invocation.has("--gate") && !invocation.has("--host")) return;
    Diagnostics ignored;
    const auto migration = load_migration(invocation.folder, ignored);
    for (const Phase& phase : migration ? migration->runbook.phases : std::vector<Phase>{}) {
      if (!phase.name.empty() && phase.name == phase_) phase_ = phase.id;
    }
    if (!invocation.has("--host")) return;
    // A host that has left the inventory is still in the log.
    const std::string selector = invocation.text("--host");
    const auto named = expand_nodes(selector);
    hosts_ = migration && migration->inventory.select(selector) ? select_hosts(migration->inventory, selector)
             : named                                            ? *named
                                                                : Names{selector};
  }

  bool accepts(const Entry& entry) const {
    const Decision* by = decision_in(entry.record);
    return (phase_.empty() || bears_on_phase(entry)) && (step_.empty() || entry.step == step_) &&
           (actor_.empty() || entry.actor == actor_ || (by != nullptr && by->person == actor_)) &&
           type_of(entry.record).starts_with(type_) && (!since_ || entry.time >= *since_) &&
           (!until_ || entry.time <= *until_) &&
           (hosts_.empty() ||
            std::ranges::any_of(report::hosts_in(entry), [&](const auto& host) { return has(hosts_, host); }));
  }

 private:
  // A time, or how long ago.
  static std::optional<Time> time_in(const Invocation& invocation, std::string_view option) {
    if (!invocation.has(option)) return std::nullopt;
    const auto time = parse_time(invocation.text(option));
    if (time) return *time;
    if (const auto ago = parse_duration(invocation.text(option))) return now() - *ago;
    throw Failure(Exit::usage, fmt::format("{}: {}", option, time.error().message), "migrate audit --help");
  }

  bool bears_on_phase(const Entry& entry) const {
    return entry.phase == phase_ || std::visit(
                                        [&](const auto& record) {
                                          if constexpr (requires { record.phases; }) return has(record.phases, phase_);
                                          return false;
                                        },
                                        entry.record);
  }

  std::string phase_;
  std::string step_;
  std::string actor_;
  std::string type_;
  std::optional<Time> since_;
  std::optional<Time> until_;
  Names hosts_;
};

// Prints events in words. Hosts that ended a step alike, one after the other, share a line.
class EventPrinter {
 public:
  explicit EventPrinter(bool everything) : everything_(everything) {}

  void add(const Entry& entry) {
    const Record& record = entry.record;
    const bool routine = std::holds_alternative<AttemptStarted>(record) ||
                         std::holds_alternative<CommandStarted>(record) ||
                         std::holds_alternative<CommandEnded>(record) || std::holds_alternative<AttemptResumed>(record);
    if (routine && !everything_) return;
    const auto* ended = std::get_if<AttemptEnded>(&record);
    if (everything_ || ended == nullptr || ended->outcomes.size() != 1) {
      flush();
      return print_entry(entry);
    }
    if (!held_.empty() && held_.front().step != entry.step) flush();
    for (Entry& earlier : held_) {
      auto& other = std::get<AttemptEnded>(earlier.record);
      HostsEnded& group = other.outcomes.front();
      const HostsEnded& own = ended->outcomes.front();
      if (group.state != own.state || group.reason != own.reason || other.findings != ended->findings ||
          other.undo != ended->undo)
        continue;
      group.hosts.insert(group.hosts.end(), own.hosts.begin(), own.hosts.end());
      return;
    }
    held_.push_back(entry);
  }

  void flush() {
    for (const Entry& entry : std::exchange(held_, {})) print_entry(entry);
  }

 private:
  static void print_entry(const Entry& entry) {
    const std::string text = report::narrate(entry);
    print(fmt::format("{:>4}  {}  {}  ", entry.seq, format_time(std::chrono::floor<std::chrono::seconds>(entry.time)),
                      entry.actor),
          Style::faint);
    print_line(fmt::format("{}{}", type_of(entry.record), entry.lane == Lane::live ? "" : " (aside)"), Style::strong);
    print_wrapped(text, 6);
  }

  bool everything_;
  std::vector<Entry> held_;
};

Exit audit(const Invocation& invocation) {
  const EventFilter filter(invocation);
  const auto store = state::Store::open_existing(store_path(invocation));
  if (!store) load(invocation);  // to tell an empty log from a wrong folder
  EventPrinter printer(invocation.has("--all") || invocation.has("--type"));
  std::size_t matches = 0;
  const auto show = [&](const state::Event& event) {
    const Entry entry = decode_event(event);
    if (!filter.accepts(entry)) return;
    ++matches;
    if (invocation.json) print_json(parse_json(event.body)->set("hash", event.hash));
    if (!invocation.json) printer.add(entry);
  };
  try {
    if (store) store->follow({}, show);
  } catch (const state::StoreError&) {
    printer.flush();
    throw;
  }
  printer.flush();
  if (matches == 0 && invocation.has("--gate")) find_phase(load(invocation).runbook, invocation.text("--gate"));
  if (matches == 0 && !invocation.json) print_line("no events");
  return Exit::ok;
}

[[noreturn]] void no_log(const Invocation& invocation) {
  throw Failure(Exit::state, fmt::format("there is no audit log at {}, so nothing is proven", store_path(invocation)),
                "migrate status");
}

Exit verify(const Invocation& invocation) {
  constexpr std::size_t kShown = 20;
  constexpr std::size_t kShortestHash = 12;
  const std::string wanted = to_lower(invocation.text("--head"));
  if (invocation.has("--head") && wanted.size() < kShortestHash) {
    throw Failure(Exit::usage, fmt::format("--head takes at least {} digits of an event's hash", kShortestHash),
                  "migrate audit verify");
  }
  const auto store = state::Store::open_existing(store_path(invocation));
  if (!store) no_log(invocation);
  Names faults = store->file_problems();
  const state::Head head = store->head();
  Verifier verifier(*store);
  state::Head at_head;
  bool has_wanted = wanted.empty();
  store->scan(0, [&](const state::Event& event) {
    for (auto& fault : verifier.check(event)) faults.push_back(std::move(fault));
    has_wanted = has_wanted || event.hash.starts_with(wanted);
    if (event.seq <= head.seq) at_head = verifier.last();
  });
  const state::Head latest = store->head();  // a run may have gone on meanwhile
  if (const auto fault = verifier.last().seq > latest.seq ? state::tail_fault(verifier.last(), latest)
                                                          : state::tail_fault(at_head, head)) {
    faults.push_back(*fault);
  }
  if (!has_wanted) {
    faults.push_back(
        fmt::format("no event has the hash {}: the log was truncated or rewritten, and now ends at event {}", wanted,
                    verifier.last().seq));
  }
  std::vector<Obstacle> obstacles;
  for (std::size_t index = 0; index < std::min(kShown, faults.size()); ++index)
    obstacles.push_back({Exit::state, faults[index], "migrate audit recover"});
  if (faults.size() > kShown)
    obstacles.push_back({Exit::state, fmt::format("and {} more", faults.size() - kShown), ""});
  if (faults.empty() && !invocation.json) {
    print_line(fmt::format("the log is sound: {}, {} of evidence, {}",
                           count_of(static_cast<std::size_t>(verifier.last().seq), "event"),
                           count_of(verifier.evidence().size(), "piece"), count_of(verifier.signatures(), "signature")),
               Style::good);
    print_line("head " + verifier.last().hash);
  }
  return answer(invocation,
                Value::Map{{"sound", faults.empty()},
                           {"events", verifier.last().seq},
                           {"head", verifier.last().hash},
                           {"signatures", verifier.signatures()}},
                obstacles);
}

std::string unused_path(const std::string& stem) {
  for (int number = 1;; ++number) {
    std::string path = number == 1 ? stem + ".db" : fmt::format("{}-{}.db", stem, number);
    if (access(path.c_str(), F_OK) != 0) return path;
  }
}

Exit recover(const Invocation& invocation) {
  const std::string path = store_path(invocation);
  if (access(path.c_str(), F_OK) != 0) no_log(invocation);
  const state::Store damaged = state::Store::open_damaged(path);
  const std::string saved = unused_path(state_folder(invocation) + "/state.recovered");
  state::Store copy = state::Store::create_or_open(saved);
  state::Store::Transaction transaction(copy);
  Verifier verifier(damaged);
  state::Head kept;
  std::string fault;
  try {
    damaged.scan(0, [&](const state::Event& event) {
      if (const Names faults = fault.empty() ? verifier.check(event) : Names{}; !faults.empty()) fault = faults.front();
      if (!fault.empty()) return;
      for (const auto& hash : evidence_named_in(decode_event(event)))
        transaction.put_evidence(hash, *damaged.evidence(hash));
      kept = transaction.append(event.body);
    });
    if (fault.empty()) fault = state::tail_fault(kept, damaged.head()).value_or("");
  } catch (const state::StoreError& error) {
    if (fault.empty()) fault = error.what();
  }
  const std::string summary = fmt::format("events 1 to {} were sound{}", kept.seq,
                                          fault.empty() ? ", which is all of them" : "; then: " + fault);
  if (kept.seq > 0) {
    transaction.append(encode({{"", "", Noted{"audit recover", printable(summary)}}, kept.seq + 1, now(), os_login()}));
  }
  transaction.commit();
  const std::string set_aside = unused_path(state_folder(invocation) + "/state.damaged");
  return answer(
      invocation, Value::Map{{"events", kept.seq}, {"saved", saved}, {"fault", fault}},
      {{Exit::ok,
        fmt::format(
            "{}\nThey are saved in {}; {} is untouched. Changes that ran after them are still claimed on their "
            "hosts, and will show as unknown rather than run twice. Decisions made after them must be made again",
            summary, saved, path),
        fmt::format("mv {0} {1} && mv {2} {0}\nmigrate status", shell_quote(path), shell_quote(set_aside),
                    shell_quote(saved))}});
}

}  // namespace

std::vector<Command> audit_commands() {
  return {
      {"audit",
       "Show the audit log",
       {{"--gate", "PHASE", "Only what bears on this phase and its gate"},
        {"--step", "STEP", "Only this step"},
        {"--host", "HOSTS", "Only these hosts"},
        {"--actor", "NAME", "Only this login or person"},
        {"--type", "TYPE", "Only types that start so, such as gate"},
        {"--since", "TIME", "From this time, or this long ago"},
        {"--until", "TIME", "Up to this time, or this long ago"},
        {"--all", "", "Also each attempt's start and each command; JSON always has them"}},
       {"migrate audit --gate phase2", "migrate audit --host gpu007 --since 2h", "migrate audit --json"},
       audit},
      {"audit verify",
       "Check the log's chain, evidence and signatures",
       {{"--head", "HASH", "A head noted earlier, which the log must still hold"}},
       {"migrate audit verify", "migrate audit verify --head 3f9c1e0b7a52"},
       verify},
      {"audit recover", "Save the sound start of a damaged log beside it", {}, {"migrate audit recover"}, recover},
  };
}

}  // namespace migrate::cli
