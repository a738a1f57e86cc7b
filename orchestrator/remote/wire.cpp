#include "orchestrator/remote/wire.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/assert.hpp"
#include "base/base64.hpp"
#include "base/lists.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "orchestrator/remote/runner/accounts.sh.hpp"
#include "orchestrator/remote/runner/as_root.sh.hpp"
#include "orchestrator/remote/runner/attach.sh.hpp"
#include "orchestrator/remote/runner/journal.sh.hpp"
#include "orchestrator/remote/runner/link.sh.hpp"
#include "orchestrator/remote/runner/output.sh.hpp"
#include "orchestrator/remote/runner/processes.sh.hpp"
#include "orchestrator/remote/runner/relay.sh.hpp"
#include "orchestrator/remote/runner/session.sh.hpp"
#include "orchestrator/remote/runner/supervisor.sh.hpp"
#include "orchestrator/remote/runner/timekeeper.sh.hpp"
#include "orchestrator/remote/runner/upkeep.sh.hpp"

namespace migrate::remote::wire {
namespace {

constexpr std::uint64_t kDefaultMaxOutput = 1 << 20;
constexpr std::size_t kLargestVariable = 120'000;  // Linux allows 128 KiB

constexpr std::string_view kWordCharacters = "abcdefghijklmnopqrstuvwxyz0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_-";
constexpr std::string_view kTokenCharacters = kWordCharacters.substr(0, kWordCharacters.find('A'));
constexpr std::string_view kVariableCharacters = kWordCharacters.substr(0, kWordCharacters.find('-'));

bool is_made_of(std::string_view text, std::string_view characters, std::size_t longest) {
  return !text.empty() && text.size() <= longest && text.find_first_not_of(characters) == std::string::npos;
}

bool has_nul(std::string_view text) { return text.find('\0') != std::string::npos; }

std::string without_comments(std::string_view script) {
  std::string kept;
  for (const std::string_view line : split_lines(script)) {
    const std::string_view code = trim(line);
    if (!code.empty() && !code.starts_with('#')) kept.append(code).append("\n");
  }
  return kept;
}

std::string runner_functions() {
  using namespace embedded;
  std::string functions;
  for (const std::string_view part : {orchestrator_remote_runner_link_sh, orchestrator_remote_runner_journal_sh,
                                      orchestrator_remote_runner_supervisor_sh, orchestrator_remote_runner_output_sh,
                                      orchestrator_remote_runner_attach_sh, orchestrator_remote_runner_relay_sh,
                                      orchestrator_remote_runner_timekeeper_sh, orchestrator_remote_runner_processes_sh,
                                      orchestrator_remote_runner_accounts_sh, orchestrator_remote_runner_upkeep_sh}) {
    functions += without_comments(part);
  }
  return functions;
}

// Any name as one component of a path; different names stay different.
std::string folder_name(std::string_view name) {
  std::string folder;
  for (const char c : name) {
    const bool plain = kWordCharacters.find(c) != std::string::npos || (c == '.' && !folder.empty());
    folder += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return folder.empty() ? "%" : folder;
}

// Serves a request in a background job, whose process id the runner keeps for look_after().
std::string in_background(RequestId id, const Claim& claim, std::string_view call) {
  MIGRATE_ASSERT(!flaw_in(claim));  // its parts become shell text unquoted
  return fmt::format("{{ _begin_request {} {} {}.{}; {}; }} & _server{}=$!\n", id, claim.slot, claim.attempt,
                     claim.token, call, std::max<RequestId>(id, 0));
}

// The call, after the one that finds its claim's spool.
std::string at(const Whereabouts& where, std::string_view call) {
  switch (where.kind) {
    case Whereabouts::Kind::other_account:
      return fmt::format("_enter_spool {} {}; {}", shell_quote(where.spool.account), shell_quote(where.spool.id), call);
    case Whereabouts::Kind::unknown:
      return fmt::format("_rule_out_other_spools {}; {}", shell_quote(where.spool.id), call);
    case Whereabouts::Kind::here:
      break;
  }
  return std::string(call);
}

std::int64_t in_centiseconds(Duration duration) {
  return duration <= Duration(0) ? 0 : std::max<std::int64_t>(duration.count() / 10, 1);
}

bool is_variable_name(std::string_view name) {
  return is_made_of(name, kVariableCharacters, 255) && (name[0] < '0' || name[0] > '9');
}

std::uint64_t size_in(std::string_view size_and_flaw) {
  return static_cast<std::uint64_t>(parse_integer(split(size_and_flaw, ':').front()).value_or(0));
}

// The streams that must be pipes: opening /dev/stderr anew would truncate a file.
std::string relayed_streams(const Launch& launch, bool masked) {
  const auto mentions = [&](std::string_view path) {
    return contains(launch.script, path) ||
           std::ranges::any_of(launch.env, [&](const auto& entry) { return contains(entry.second, path); });
  };
  return std::string(masked || mentions("/dev/stdout") || mentions("/fd/1") ? "o" : "") +
         (masked || mentions("/dev/stderr") || mentions("/fd/2") ? "e" : "");
}

// The script, if it is one program and its arguments, which needs no shell to run it; else empty.
std::string_view plain_command(const Launch& launch) {
  // Words that the shell handles itself, though a program may have the same name; and `setsid`, which would fork if
  // it led the session.
  static const auto special = split_words(
      "alias bg case cd command do done echo elif else esac eval exec exit export false fc fg fi for getopts hash if "
      "jobs kill local printf pwd read readonly return set setsid shift test then time times trap true type ulimit "
      "umask unalias unset until wait while");
  static const std::string characters = std::string(kWordCharacters) + " ./,:=+@";
  const std::string_view text = trim(launch.script);
  const std::string_view program = text.substr(0, text.find(' '));
  const bool plain = launch.interpreter == Launch::Interpreter::sh && text.size() < 1000 &&
                     text.find_first_not_of(characters) == std::string::npos && !contains(launch.script, "\r") &&
                     is_made_of(program, kWordCharacters, 64) && !program.starts_with('-') && !has(special, program) &&
                     std::ranges::none_of(launch.env, [](const auto& entry) { return entry.first == "PATH"; });
  return plain ? text : "";
}

// Runs the #! line's program by hand, since spools are often mounted noexec.
std::string shebang_program(std::string_view script) {
  const std::string_view line = trim(script.substr(2, script.find('\n') - 2));
  const std::size_t gap = std::min(line.find_first_of(" \t"), line.size());
  const std::string_view argument = trim(line.substr(gap));
  return shell_quote(line.substr(0, gap)) + (argument.empty() ? "" : " " + shell_quote(argument));
}

// How the runner starts a script.
struct Invocation {
  std::string exports;           // an `export` command
  std::string program;           // the interpreter and its arguments, as shell words
  std::string_view script_file;  // the script, if it cannot travel in the environment
};

Invocation invocation_of(const Launch& launch) {
  std::string exports = "export MIGRATE_HOST=" + shell_quote(launch.claim.host);
  for (const auto& [name, value] : launch.env) exports += fmt::format(" {}={}", name, shell_quote(value));
  if (launch.interpreter == Launch::Interpreter::shebang && launch.script.starts_with("#!")) {
    return {exports, shebang_program(launch.script), launch.script};
  }
  const bool bash = launch.interpreter == Launch::Interpreter::bash;
  const std::string shell = bash ? "bash -e -o pipefail" : "\"$_sh\" -e";
  if (launch.script.size() > kLargestVariable) return {exports, shell, launch.script};
  // Not an argument, where `ps` would show it and the script's own `pkill -f` would match it.
  return {exports + " MIGRATE_SCRIPT=" + shell_quote(launch.script),
          fmt::format(R"({} -c 'eval "unset MIGRATE_SCRIPT; $MIGRATE_SCRIPT"' {})", shell, bash ? "bash" : "sh")};
}

// What the runner's line-by-line filter must look for, as shell words.
std::string as_words(const Names& secrets) {
  std::string words;
  for (const std::string& line : Masker(secrets).lines()) {
    if (!has_nul(line)) words += shell_quote(line) + " ";
  }
  return words;
}

}  // namespace

std::optional<std::string> flaw_in(const Claim& claim) {
  if (is_made_of(claim.slot, kWordCharacters, 120) && is_made_of(claim.token, kTokenCharacters, 40) &&
      claim.attempt > 0) {
    return std::nullopt;
  }
  return fmt::format("'{}.{}.{}' is not a valid claim", claim.slot, claim.attempt, claim.token);
}

std::optional<std::string> flaw_in(const Launch& launch) {
  if (has_nul(launch.script)) return "the script holds a NUL byte";
  for (const auto& [name, value] : launch.env) {
    if (!is_variable_name(name)) {
      return fmt::format("'{}' cannot be the name of an environment variable", name);
    }
    if (has_nul(value)) return fmt::format("the value of {} holds a NUL byte", name);
    if (value.size() > kLargestVariable) return fmt::format("the value of {} is too long for the environment", name);
  }
  return flaw_in(launch.claim);
}

std::string spool_name(const SpoolName& spool) { return spool.id + "@" + spool.account; }

SpoolName parse_spool_name(std::string_view name) {
  const std::size_t mark = name.find('@');
  return {std::string(name.substr(0, mark)), mark == std::string::npos ? "" : std::string(name.substr(mark + 1))};
}

Whereabouts whereabouts_of(const HostIdentity& recorded, const HostIdentity& host) {
  const SpoolName theirs = parse_spool_name(recorded.spool);
  const SpoolName ours = parse_spool_name(host.spool);
  if (theirs.id == ours.id || theirs.account == ours.account) return {};
  return {theirs.account.empty() ? Whereabouts::Kind::unknown : Whereabouts::Kind::other_account, theirs};
}

std::string hello(std::string_view spool, const Caller& caller, std::string_view host) {
  static const std::string functions = runner_functions();
  static const std::string session = shell_quote(without_comments(embedded::orchestrator_remote_runner_session_sh));
  static const std::string as_root = shell_quote(without_comments(embedded::orchestrator_remote_runner_as_root_sh));
  const std::string log = fmt::format("{:.16}.{:.8}", sha256(caller.log_id), sha256(caller.folder));
  return fmt::format("{}{{ _hello {} {}/{} {} {} {}; }}\n", functions, shell_quote(spool),
                     folder_name(caller.migration), folder_name(host), log, session, as_root);
}

std::string launch(RequestId id, const Launch& launch, const Secrecy& secrecy, Duration start_by) {
  MIGRATE_ASSERT(!flaw_in(launch));
  const Invocation invocation = invocation_of(launch);
  const auto milliseconds = std::max<std::int64_t>(launch.timeout.count(), 0);
  const Names& secrets = secrecy.masked;
  Names inherited = secrecy.inherited;
  std::erase_if(inherited, [](const std::string& name) { return !is_variable_name(name); });
  const std::uint64_t cap = launch.max_output == 0 ? kDefaultMaxOutput : launch.max_output;

  // runner/supervisor.sh says what each of these means.
  std::string call = fmt::format("_exclusive={:d} _announce={:d} _sudo={:d} _durable={:d}", launch.claim.exclusive,
                                 launch.report_start, launch.sudo, launch.reboot);
  call +=
      fmt::format(" _may_sudo={:d} _discreet={:d}", launch.sudo || contains(launch.script, "sudo "), secrecy.declared);
  call += fmt::format(" _start_by={}", in_centiseconds(start_by));
  call += " _inherited=" + shell_quote(join(inherited, " "));
  call += fmt::format(" _limit={} _limit_seconds={}.{:03}", in_centiseconds(launch.timeout), milliseconds / 1000,
                      milliseconds % 1000);
  call += fmt::format(" _keep={}", std::min<std::uint64_t>(cap - cap / 2, 1ULL << 40));
  call += " _relayed=" + relayed_streams(launch, !secrets.empty());
  call += " _secrets=" + shell_quote(as_words(secrets));
  call += " _exports=" + shell_quote(invocation.exports);
  call += " _script=" + shell_quote(invocation.script_file);
  call += " _plain=" + shell_quote(secrets.empty() ? plain_command(launch) : "");
  call += "; _launch " + invocation.program;
  return "_open_window; " + in_background(id, launch.claim, call);
}

std::string collect(RequestId id, const Launch& launch, const Whereabouts& where) {
  return in_background(id, launch.claim, at(where, fmt::format("_collect {:d}", launch.report_start)));
}

// This and the next begin unanswered: a `moved` from them would say nothing of whether the command started.
std::string stop(RequestId id, const Claim& claim, const Whereabouts& where) {
  return in_background(kUnanswered, claim, at(where, fmt::format("_stop {}", id)));
}

std::string look_after(RequestId id, const Claim& claim, const Whereabouts& where, Duration overdue_after) {
  const std::string call = fmt::format("_look_after {} {}", id, in_centiseconds(overdue_after));
  return fmt::format("{{ _check_server {0} \"$_server{0}\"; }}\n", id) +
         in_background(kUnanswered, claim, at(where, call));
}

std::string ask_progress(RequestId id, const Claim& claim) {
  // Under a command that runs for days, these jobs would add up.
  return "jobs >/dev/null; " + in_background(kUnanswered, claim, fmt::format("_tell_progress {}", id));
}

std::string redact(RequestId id, const Claim& claim, const Whereabouts& where, std::string_view redactions) {
  return in_background(id, claim, at(where, fmt::format("{}_say redacted", redactions)));
}

std::string watch(RequestId id, const Claim& claim, std::uint64_t out_offset, std::uint64_t err_offset) {
  return in_background(id, claim, fmt::format("_watch {} {}", out_offset, err_offset));
}

std::string forget(const std::vector<RequestId>& answered) {
  std::string variables;
  for (const RequestId id : answered) variables += fmt::format(" _server{}", id);
  return fmt::format("_forget{}\n", variables);
}

std::string clean(RequestId id) { return fmt::format("{{ _clean {}; }} &\n", id); }

std::string sweep(RequestId id, const std::vector<Claim>& awaited) {
  std::string keys;
  for (const Claim& claim : awaited) keys += " " + shell_quote(fmt::format("{}.{}", claim.attempt, claim.token));
  return fmt::format("{{ _sweep {}{}; }} &\n", id, keys);
}

Stuck parse_stuck(std::string_view body) {
  const auto words = split_words(body);
  if (words.size() < 3) return {"", "it could not be ended"};
  const std::string processes = join({words.begin() + 2, words.end()}, " ");
  const std::string account = words[1] == "-" ? "" : fmt::format("it was started from the account {}, and ", words[1]);
  return {printable(words[0]),
          printable(fmt::format("{}it could not be ended; still running: {}", account, processes))};
}

std::optional<Answer> parse_answer(std::string_view line) {
  const std::size_t start = line.find("@@");
  const std::size_t gap = line.find(' ', start);
  if (gap == std::string::npos) return std::nullopt;
  const auto id = parse_integer(line.substr(start + 2, gap - start - 2));
  if (!id) return std::nullopt;
  const std::string_view rest = line.substr(gap + 1);
  const std::size_t end = rest.find(' ');
  return Answer{*id, rest.substr(0, end), end == std::string::npos ? "" : rest.substr(end + 1)};
}

void Capture::add(std::string_view part, std::string_view body) {
  if (part != "text") {
    (part == "head" ? head_ : tail_) += decode_base64(body).value_or("");
    return;
  }
  for (bool first = true; !body.empty(); first = false) {
    const std::size_t colon = body.find(':');
    const auto length = parse_integer(body.substr(0, colon));
    if (colon == std::string::npos || !length) return;
    const std::string_view line = body.substr(colon + 1, static_cast<std::size_t>(*length));
    head_.append(first ? "" : "\n").append(line);
    body.remove_prefix(colon + 1 + line.size());
  }
}

Capture::Output Capture::finish(std::string_view size_and_flaw, const Masker& masker) const {
  const auto size = size_in(size_and_flaw);
  const std::uint64_t received = head_.size() + tail_.size();
  const bool whole_start = head_.starts_with(kSpoolHeader);
  const bool whole_middle = received == size;
  const bool whole_end = size_and_flaw.ends_with(':');

  std::string text;
  if (!whole_start && received > 0) {
    text = "[... earlier output is lost: the command reopened this stream; pipe it through `cat` ...]\n";
  }
  text += masker.mask(std::string_view(head_).substr(whole_start ? kSpoolHeader.size() : 0), !whole_start,
                      !whole_middle || !whole_end);
  if (!whole_middle) {
    text += fmt::format("\n[... {} bytes left out ...]\n", size - std::min(size, received));
    text += masker.mask(tail_, true, !whole_end);
  }
  if (!whole_end) text += "\n[... output is lost: the spool's disk was full ...]\n";
  return {text, !whole_start || !whole_middle || !whole_end};
}

std::string Capture::redactions(std::string_view stream, std::string_view size_and_flaw, const Masker& masker) const {
  if (masker.empty()) return "";
  const std::uint64_t size = size_in(size_and_flaw);
  const std::uint64_t unseen = size - std::min<std::uint64_t>(size, head_.size() + tail_.size());
  std::string calls;
  const auto overwrite = [&](std::string_view bytes, const std::string& blotted, std::uint64_t offset) {
    if (blotted != bytes) calls += fmt::format("_overwrite {} {} {}; ", stream, offset, encode_base64(blotted));
  };
  const std::size_t header = head_.starts_with(kSpoolHeader) ? kSpoolHeader.size() : 0;
  const std::string_view head = std::string_view(head_).substr(header);
  overwrite(head, masker.blot(head, false, unseen > 0), header);
  overwrite(tail_, masker.blot(tail_, true, false), head_.size() + unseen);
  if (unseen > 0) calls += fmt::format("_erase {} {} {}; ", stream, head_.size(), unseen);
  return calls;
}

}  // namespace migrate::remote::wire
