#include <fmt/core.h>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/cli/load.hpp"
#include "orchestrator/cli/session.hpp"
#include "orchestrator/cli/system.hpp"
#include "orchestrator/cli/views.hpp"
#include "orchestrator/engine/log/codec.hpp"
#include "orchestrator/report/narrate.hpp"

// It needs no runbook, so that the log can be read whatever has become of the files.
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
      append(group.hosts, own.hosts);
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

}  // namespace

Command audit_command() {
  return {"audit",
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
          audit};
}

}  // namespace migrate::cli
