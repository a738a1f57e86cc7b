#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/lists.hpp"
#include "base/masker.hpp"
#include "orchestrator/remote/protocol.hpp"

// The text that travels between the controller and the runner. No I/O.
namespace migrate::remote::wire {

using RequestId = std::int64_t;
inline constexpr RequestId kLinkItself = 0;   // the greeting and pings
inline constexpr RequestId kUnanswered = -1;  // for requests whose answer, if any, nobody waits for

inline constexpr std::string_view kSpoolHeader = "#spool\n";  // starts each output file
inline constexpr std::string_view kPing = "_ping\n";

// Why this cannot be sent, if so.
std::optional<std::string> flaw_in(const Claim& claim);
std::optional<std::string> flaw_in(const Launch& launch);

// A HostIdentity's spool is ID@UID: its random id, and the account that owns it. The first release wrote only the id.
struct SpoolName {
  std::string id;
  std::string account;
};
std::string spool_name(const SpoolName& spool);
SpoolName parse_spool_name(std::string_view name);

// Where a claim is to be looked for.
struct Whereabouts {
  enum class Kind {
    here,           // in the spool of the link's own account
    other_account,  // in `spool`
    unknown,        // in `spool`, which is either lost or that of an account which the log does not name
  };
  Kind kind = Kind::here;
  SpoolName spool;
};
Whereabouts whereabouts_of(const HostIdentity& recorded, const HostIdentity& host);

// What a command's host is told of the secrets.
struct Secrecy {
  bool declared = false;  // the runbook has some
  Names masked;           // those that the host knows, and must keep out of its spool
  Names inherited;        // the names of the login's variables that hold one
};

// The migration, as a host knows it.
struct Caller {
  std::string migration;
  std::string log_id;
  std::string folder;
};

// Each request is one compound command, so a shell that gets only part of it runs nothing.
// The runner's function of the same name says what each does.
std::string hello(std::string_view spool, const Caller& caller, std::string_view host);
// `start_by` is by the host's clock, which counts from its boot; 0 sets no limit.
std::string launch(RequestId id, const Launch& launch, const Secrecy& secrecy, Duration start_by = {});
std::string collect(RequestId id, const Launch& launch, const Whereabouts& where);
std::string stop(RequestId id, const Claim& claim, const Whereabouts& where);
// Asks whether request `id` is still served, and whether its command has outlived `overdue_after`, unless that is zero.
std::string look_after(RequestId id, const Claim& claim, const Whereabouts& where, Duration overdue_after);
std::string ask_progress(RequestId id, const Claim& claim);  // answered with `progress`, if the command tells of any
// Runs Capture::redactions(), and answers `redacted`.
std::string redact(RequestId id, const Claim& claim, const Whereabouts& where, std::string_view redactions);
std::string watch(RequestId id, const Claim& claim, std::uint64_t out_offset, std::uint64_t err_offset);
std::string forget(const std::vector<RequestId>& answered);  // has no answer
std::string clean(RequestId id);
std::string sweep(RequestId id, const std::vector<Claim>& awaited);

struct Answer {
  RequestId id = 0;
  std::string_view type;
  std::string_view body;
};
std::optional<Answer> parse_answer(std::string_view line);  // absent for what a login script printed

// Reads `SLOT ACCOUNT PROCESSES`, the body of a `stuck` answer.
struct Stuck {
  std::string slot;
  std::string description;
};
Stuck parse_stuck(std::string_view body);

// Puts one stream of a command's output together from the runner's answers.
class Capture {
 public:
  void add(std::string_view part, std::string_view body);  // `part` is text, head or tail

  struct Output {
    std::string text;
    bool cut = false;
  };
  Output finish(std::string_view size_and_flaw, const Masker& masker) const;

  // The runner's calls that take secrets out of the spool's copy of `stream`, out or err. Empty if it holds none.
  std::string redactions(std::string_view stream, std::string_view size_and_flaw, const Masker& masker) const;

 private:
  std::string head_;
  std::string tail_;
};

}  // namespace migrate::remote::wire
