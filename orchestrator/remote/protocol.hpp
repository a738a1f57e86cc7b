#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/units.hpp"

// What the engine asks of hosts and what it hears back: plain data, shared by the real fleet and the simulated one.
namespace migrate::remote {

// A host's spool id and boot id. While both stay the same, a command that has no claim there never started.
struct HostIdentity {
  std::string spool;
  std::string boot;
  bool operator==(const HostIdentity&) const = default;
};

// Names one attempt at one command on one host.
struct Claim {
  std::string host;
  std::string slot;   // the same for every attempt at this command; 1 to 120 of [A-Za-z0-9_-]
  int attempt = 1;    // rises within the slot
  std::string token;  // tells this log's attempt from that of a restored or copied log; 1 to 40 of [a-z0-9]
  // A change: refused as Foreign when the slot holds this attempt or a later one under another token.
  bool exclusive = true;
  bool operator==(const Claim&) const = default;
};

struct Connect {
  std::string host;
};

struct Launch {
  enum class Mode {
    fresh,    // nothing was ever sent for this claim
    resume,   // attach to it; start it if the same spool and boot prove that it never started
    collect,  // attach to it; never start it, and see to it that a late request cannot either
  };
  enum class Interpreter { sh, bash, shebang };  // `sh -e`; `bash -e -o pipefail`; the text's own #! line

  Claim claim;
  Mode mode = Mode::fresh;
  HostIdentity identity;  // as the intent recorded it
  std::string script;
  Interpreter interpreter = Interpreter::sh;
  std::vector<std::pair<std::string, std::string>> env;
  Duration timeout{0};
  std::uint64_t max_output = 0;  // per stream
  bool sudo = false;
  bool reboot = false;        // success is the host coming back with a new boot id within the time-out
  bool report_start = false;  // answer with Started, too
};

// Ends the process group of a command that has been launched. Its Finished still follows.
struct Stop {
  Claim claim;
};

// Turns a Launch into one that only collects: whatever has not started must not, even over a new link. What has started
// goes on, and the Finished still follows.
struct Withhold {
  Claim claim;
};

using Request = std::variant<Connect, Launch, Stop, Withhold>;

// Answers Connect, and comes again unasked whenever a link is made anew.
struct Connected {
  std::string host;
  HostIdentity identity;
};

struct Unreachable {
  std::string host;
  std::string reason;
  std::string remedy;
  enum class Cause {
    link,     // anything but the following
    new_key,  // its host key is unknown or has changed, and can be enrolled
    revoked_key,
    spool,
  };
  Cause cause = Cause::link;
};

struct Started {
  Claim claim;
};

// Exactly one answers each Launch.
struct Finished {
  enum class How {
    exited,
    timed_out,
    stopped,
    not_started,   // provably, and it never will
    lost,          // it may have run, it is not running, and there is no exit record
    foreign,       // the host holds a claim that this log does not know; nothing was started
    out_of_reach,  // the link could not be restored; the command may still be running
  };
  Claim claim;
  How how = How::exited;
  int exit_code = 0;  // 128 + N for signal N
  std::string out;    // secrets masked; beyond the cap, head and tail around a line that says how much is gone
  std::string err;
  bool out_cut = false;
  bool err_cut = false;
  Duration age{0};                         // how long ago it ended, when it was found already ended
  int foreign_attempt = 0;                 // the slot's highest attempt
  std::string reason;                      // for the last four
  enum class Fault { none, sudo, spool };  // what on the host is to blame, where that is known
  Fault fault = Fault::none;
};

using Notice = std::variant<Connected, Unreachable, Started, Finished>;

}  // namespace migrate::remote
