#include "orchestrator/remote/wire.hpp"

#include <fmt/core.h>
#include <openssl/evp.h>

#include <algorithm>

#include "base/assert.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "orchestrator/remote/runner/as_root.sh.hpp"
#include "orchestrator/remote/runner/attach.sh.hpp"
#include "orchestrator/remote/runner/journal.sh.hpp"
#include "orchestrator/remote/runner/link.sh.hpp"
#include "orchestrator/remote/runner/output.sh.hpp"
#include "orchestrator/remote/runner/relay.sh.hpp"
#include "orchestrator/remote/runner/session.sh.hpp"
#include "orchestrator/remote/runner/supervisor.sh.hpp"
#include "orchestrator/remote/runner/timekeeper.sh.hpp"

namespace migrate::remote::wire {
namespace {

constexpr std::uint64_t kDefaultMaxOutput = 1 << 20;
constexpr std::size_t kLargestVariable = 120'000;  // Linux allows 128 KiB
constexpr RequestId kUnanswered = -1;              // for requests whose answer, if any, nobody waits for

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
                                      orchestrator_remote_runner_timekeeper_sh}) {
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

// Serves a request in a background job, whose process id the runner keeps for check().
std::string in_background(RequestId id, const Claim& claim, std::string_view call) {
  MIGRATE_ASSERT(!flaw_in(claim));  // its parts become shell text unquoted
  return fmt::format("{{ _begin_request {} {} {}.{}; {}; }} & _server{}=$!\n", id, claim.slot, claim.attempt,
                     claim.token, call, std::max<RequestId>(id, 0));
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
    if (!is_made_of(name, kVariableCharacters, 255) || (name[0] >= '0' && name[0] <= '9')) {
      return fmt::format("'{}' cannot be the name of an environment variable", name);
    }
    if (has_nul(value)) return fmt::format("the value of {} holds a NUL byte", name);
    if (value.size() > kLargestVariable) return fmt::format("the value of {} is too long for the environment", name);
  }
  return flaw_in(launch.claim);
}

std::string hello(std::string_view spool, std::string_view migration, std::string_view host) {
  static const std::string functions = runner_functions();
  static const std::string session = shell_quote(without_comments(embedded::orchestrator_remote_runner_session_sh));
  static const std::string as_root = shell_quote(without_comments(embedded::orchestrator_remote_runner_as_root_sh));
  return fmt::format("{}{{ _hello {} {}/{} {} {}; }}\n", functions, shell_quote(spool), folder_name(migration),
                     folder_name(host), session, as_root);
}

std::string launch(RequestId id, const Launch& launch, const Names& secrets) {
  MIGRATE_ASSERT(!flaw_in(launch));
  const Invocation invocation = invocation_of(launch);
  const auto milliseconds = std::max<std::int64_t>(launch.timeout.count(), 0);
  const auto centiseconds = milliseconds == 0 ? 0 : std::max<std::int64_t>(milliseconds / 10, 1);
  const std::uint64_t cap = launch.max_output == 0 ? kDefaultMaxOutput : launch.max_output;

  // runner/supervisor.sh says what each of these means.
  std::string call = fmt::format("_exclusive={:d} _announce={:d} _sudo={:d} _durable={:d}", launch.claim.exclusive,
                                 launch.report_start, launch.sudo, launch.reboot);
  call += fmt::format(" _limit={} _limit_seconds={}.{:03}", centiseconds, milliseconds / 1000, milliseconds % 1000);
  call += fmt::format(" _keep={}", std::min<std::uint64_t>(cap - cap / 2, 1ULL << 40));
  call += " _relayed=" + relayed_streams(launch, !secrets.empty());
  call += " _secrets=" + shell_quote(as_words(secrets));
  call += " _exports=" + shell_quote(invocation.exports);
  call += " _script=" + shell_quote(invocation.script_file);
  call += " _plain=" + shell_quote(secrets.empty() ? plain_command(launch) : "");
  call += "; _launch " + invocation.program;
  return "_open_window; " + in_background(id, launch.claim, call);
}

std::string collect(RequestId id, const Launch& launch) {
  return in_background(id, launch.claim, fmt::format("_collect {:d}", launch.report_start));
}

std::string stop(const Claim& claim) { return in_background(kUnanswered, claim, "_stop"); }

std::string check(RequestId id, const Claim& claim) {
  return fmt::format("{{ _check_server {0} \"$_server{0}\"; }}\n", id) + in_background(kUnanswered, claim, "_trim");
}

std::string watch(RequestId id, const Claim& claim, std::uint64_t out_offset, std::uint64_t err_offset) {
  return in_background(id, claim, fmt::format("_watch {} {}", out_offset, err_offset));
}

std::string clean(RequestId id) { return fmt::format("{{ _clean {}; }} &\n", id); }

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

std::string decode_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                   reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size()));
  // OpenSSL 3 counts a zero byte for each `=` of padding.
  const int padding = text.ends_with("==") ? 2 : text.ends_with('=') ? 1 : 0;
  bytes.resize(static_cast<std::size_t>(std::max(size - padding, 0)));
  return bytes;
}

void Capture::add(std::string_view part, std::string_view body) {
  if (part != "text") {
    (part == "head" ? head_ : tail_) += decode_base64(body);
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
  const auto size = static_cast<std::uint64_t>(parse_integer(split(size_and_flaw, ':').front()).value_or(0));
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

}  // namespace migrate::remote::wire
