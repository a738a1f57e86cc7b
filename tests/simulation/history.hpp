#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "orchestrator/remote/protocol.hpp"
#include "tests/simulation/book.hpp"

// What really happened: what ran on the hosts, and what people asked for.
namespace migrate::simulation {

using Tick = int;  // orders all that happens; 0 is never
using How = remote::Finished::How;

// Something that has its place in the log.
struct Logged {
  Tick tick = 0;
  std::int64_t seq = 0;
  bool forgotten = false;  // an older log has been restored since
};

// One command, from the moment when its intent was stored.
struct Execution : Logged {
  std::string job;
  std::string item;
  std::string host;
  std::string verb;  // do or undo; for a kind also look, apply, serve and verify
  std::string revision;
  Effect effect = Effect::read;
  std::int64_t attempt = 0;
  Tick attempt_began = 0;
  Tick run = 0;         // when the run that began its attempt began; 0 if another has taken it over
  bool ad_hoc = false;  // of a `check`

  bool started = false;
  bool alive = false;
  bool succeeded = false;
  bool untraceable = false;  // the spool that held its claim is gone
  std::optional<int> value;
  Time ended;
  std::optional<How> told;  // what a controller last heard of it
  Tick told_at = 0;
  int tries = 1;

  bool undoes() const { return verb == "undo"; }
  bool serves() const { return verb == "serve"; }
  std::string name() const {
    return fmt::format("{} {}{}{} on {} (#{})", verb, job, item.empty() ? "" : ":", item, host, seq);
  }
};

// One command line. It names phases and hosts by what they are, and steps by their ids.
struct Command {
  std::string verb;
  std::string login;  // or the person, where people sign
  std::string phase;
  std::string step;  // in a deed, its job
  std::string criterion;
  Names hosts;
  std::string outcome;
  std::map<std::string, std::string> renames;
  bool retry_failed = false;
};

// A command that was accepted, one of the two ends that the engine announces ("passed" and "rolled back"), or a
// "renaming".
struct Deed : Logged, Command {
  std::string phase_as_written;  // for a person's word on it
  Time time;
  bool during_a_run = false;
};

inline std::string key_of(const remote::Claim& claim) {
  return fmt::format("{} {} {}.{}", claim.host, claim.slot, claim.attempt, claim.token);
}

struct History {
  Tick clock = 0;
  std::map<std::string, std::deque<Execution>> executions;  // by job, oldest intent first
  std::map<std::string, Execution*> by_claim;
  std::vector<Deed> deeds;
  Tick edited = 0;  // when the phase of the run under way was first edited; 0 if it has not been
  Time edited_at;

  const std::deque<Execution>& of_job(const std::string& job) const {
    static const std::deque<Execution> none;
    const auto found = executions.find(job);
    return found == executions.end() ? none : found->second;
  }

  // The last such deed that the log still holds.
  template <typename Matches>
  Tick last(std::string_view verb, Matches matches) const {
    for (auto deed = deeds.rbegin(); deed != deeds.rend(); ++deed) {
      if (!deed->forgotten && deed->verb == verb && matches(*deed)) return deed->tick;
    }
    return 0;
  }

  Tick last_on(std::string_view verb, const std::string& job, const std::string& host) const {
    return last(verb, [&](const Deed& deed) { return deed.step == job && has(deed.hosts, host); });
  }

  bool is_excluded(const std::string& host) const {
    return last_on("exclude", "", host) > last_on("include", "", host);
  }

  void forget_after(std::int64_t seq) {
    for (auto& [claim, execution] : by_claim) execution->forgotten = execution->forgotten || execution->seq > seq;
    for (Deed& deed : deeds) deed.forgotten = deed.forgotten || deed.seq > seq;
  }
};

}  // namespace migrate::simulation
