#include <fmt/core.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/app/event_filter.hpp"
#include "orchestrator/app/history.hpp"
#include "orchestrator/app/load.hpp"
#include "orchestrator/cli/requests.hpp"
#include "orchestrator/cli/terminal/console.hpp"
#include "orchestrator/report/narrate.hpp"
#include "runbooks/model/wave_names.hpp"

namespace migrate::cli {
namespace {

using namespace app;
using namespace engine;

// A time, or how long ago.
std::optional<Time> time_in(const Invocation& invocation, std::string_view option) {
  if (!invocation.has(option)) return std::nullopt;
  const auto time = parse_time(invocation.text(option));
  if (time) return *time;
  if (const auto ago = parse_duration(invocation.text(option))) return now() - *ago;
  throw Failure(Exit::usage, fmt::format("{}: {}", option, time.error().message),
                advice::command("migrate audit --help"));
}

// It does without the runbook where it must, so that the log can be read whatever has become of the files.
EventFilter filter_of(const Invocation& invocation) {
  EventFilter filter{invocation.text("--gate"), invocation.text("--step"),      invocation.text("--actor"),
                     invocation.text("--type"), time_in(invocation, "--since"), time_in(invocation, "--until")};
  if (invocation.has("--round")) {
    const RoundBounds round =
        find_round(EventLog(migration_folder(invocation).state_folder(), false).state(), invocation.text("--round"));
    filter.first = round.first;
    filter.last = round.last;
  }
  if (!invocation.has("--gate") && !invocation.has("--host")) return filter;
  Diagnostics ignored;
  const auto migration = load_migration(invocation.folder, ignored);
  if (migration) {
    for (const Phase& phase : migration->runbook.phases) {
      if (!phase.name.empty() && phase.name == filter.phase) filter.phase = phase.id;
      if (!phase.name.empty() && without_wave(phase.name) == filter.phase) filter.phase = without_wave(phase.id);
    }
  }
  if (!invocation.has("--host")) return filter;
  const std::string selector = invocation.text("--host");
  if (migration && migration->inventory.select(selector)) {
    filter.hosts = select_hosts(migration->inventory, selector);
  } else {
    // A host that has left the inventory is still in the log.
    const auto named = expand_nodes(selector);
    filter.hosts = named ? *named : Names{selector};
  }
  return filter;
}

// Prints events in words. Hosts that ended a step alike, one after the other, share a line.
class EventPrinter {
 public:
  explicit EventPrinter(bool everything) : everything_(everything) {}

  void add(const Event& event) {
    const Payload& payload = event.payload;
    const bool routine =
        std::holds_alternative<AttemptStarted>(payload) || std::holds_alternative<CommandStarted>(payload) ||
        std::holds_alternative<CommandEnded>(payload) || std::holds_alternative<AttemptResumed>(payload);
    if (routine && !everything_) return;
    const auto* ended = std::get_if<AttemptEnded>(&payload);
    if (everything_ || ended == nullptr || ended->outcomes.size() != 1) {
      flush();
      return print_event(event);
    }
    if (!folding_.empty() && folding_.front().step != event.step) flush();
    for (Event& earlier : folding_) {
      auto& other = std::get<AttemptEnded>(earlier.payload);
      HostsEnded& group = other.outcomes.front();
      const HostsEnded& own = ended->outcomes.front();
      if (group.state != own.state || group.reason != own.reason || other.findings != ended->findings ||
          other.undo != ended->undo)
        continue;
      append(group.hosts, own.hosts);
      return;
    }
    folding_.push_back(event);
  }

  void flush() {
    for (const Event& event : std::exchange(folding_, {})) print_event(event);
  }

 private:
  static void print_event(const Event& event) {
    const std::string text = report::narrate(event);
    print(fmt::format("{:>4}  {}  {}  ", event.seq, format_time(event.time), event.actor), Style::faint);
    print_line(fmt::format("{}{}", type_of(event.payload), event.lane == Lane::live ? "" : " (aside)"), Style::strong);
    print_wrapped(text, 6);
  }

  bool everything_;
  std::vector<Event> folding_;
};

Exit audit(const Invocation& invocation) {
  const EventFilter filter = filter_of(invocation);
  const auto store = state::Store::open_existing(migration_folder(invocation).store_path());
  if (!store) load_files(invocation.folder);  // to tell an empty log from a wrong folder
  EventPrinter printer(invocation.has("--all") || invocation.has("--type"));
  std::size_t matches = 0;
  const auto show = [&](const state::StoredEvent& stored) {
    const Event event = decode_event(stored);
    if (!filter.accepts(event)) return;
    ++matches;
    if (invocation.json) print_json(parse_json(stored.body)->set("hash", stored.hash));
    if (!invocation.json) printer.add(event);
  };
  try {
    if (store) store->follow({}, show);
  } catch (const state::StoreError&) {
    printer.flush();
    throw;
  }
  printer.flush();
  if (matches == 0 && invocation.has("--gate"))
    find_waves(load_files(invocation.folder).runbook, invocation.text("--gate"));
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
           {"--round", "ROUND", "Only this round, by its label or head; the first is called `first`"},
           {"--all", "", "Also each attempt's start and each command; JSON always has them"}},
          {"migrate audit --gate phase2", "migrate audit --host gpu007 --since 2h", "migrate audit --json"},
          audit};
}

}  // namespace migrate::cli
