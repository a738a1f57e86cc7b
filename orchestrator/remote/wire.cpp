#include "orchestrator/remote/wire.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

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
constexpr std::string_view kWordCharacters = "abcdefghijklmnopqrstuvwxyz0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_-";

bool is_made_of(std::string_view text, std::size_t first_characters, std::size_t longest) {
  return !text.empty() && text.size() <= longest &&
         text.find_first_not_of(kWordCharacters.substr(0, first_characters)) == std::string::npos;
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

std::string about(RequestId id, const Claim& claim, std::string_view call) {
  return fmt::format("{{ _about {} {} {}.{}; {}; }} & _server{}=$!\n", id, claim.slot, claim.attempt, claim.token, call,
                     std::max<RequestId>(id, 0));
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
  // Those that a shell treats itself, though a program may have the name, and one that minds leading a session.
  static const auto special = split_words(
      "alias bg case cd command do done echo elif else esac eval exec exit export false fc fg fi for getopts hash if "
      "jobs kill local printf pwd read readonly return set setsid shift test then time times trap true type ulimit "
      "umask unalias unset until wait while");
  static const std::string characters = std::string(kWordCharacters) + " ./,:=+@";
  const std::string_view text = trim(launch.script);
  const std::string_view program = text.substr(0, text.find(' '));
  const bool plain = launch.interpreter == Launch::Interpreter::sh && text.size() < 1000 &&
                     text.find_first_not_of(characters) == std::string::npos && !contains(launch.script, "\r") &&
                     is_made_of(program, kWordCharacters.size(), 64) && !program.starts_with('-') &&
                     !has(special, program) &&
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

}  // namespace

std::optional<std::string> flaw_in(const Claim& claim) {
  if (is_made_of(claim.slot, kWordCharacters.size(), 120) && is_made_of(claim.token, 36, 40) && claim.attempt > 0) {
    return std::nullopt;
  }
  return fmt::format("'{}.{}.{}' is not a valid claim", claim.slot, claim.attempt, claim.token);
}

std::optional<std::string> flaw_in(const Launch& launch) {
  if (has_nul(launch.script)) return "the script holds a NUL byte";
  for (const auto& [name, value] : launch.env) {
    if (!is_made_of(name, kWordCharacters.size() - 1, 255) || (name[0] >= '0' && name[0] <= '9')) {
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
  std::string exports = "export MIGRATE_HOST=" + shell_quote(launch.claim.host);
  for (const auto& [name, value] : launch.env) exports += fmt::format(" {}={}", name, shell_quote(value));

  const bool shebang = launch.interpreter == Launch::Interpreter::shebang && launch.script.starts_with("#!");
  const bool bash = launch.interpreter == Launch::Interpreter::bash;
  std::string program = shebang ? shebang_program(launch.script) : bash ? "bash -e -o pipefail" : "\"$_sh\" -e";
  std::string_view file = launch.script;
  if (!shebang && launch.script.size() <= kLargestVariable) {
    // Not an argument, where `ps` would show it and the script's own `pkill -f` would match it.
    exports += " MIGRATE_SCRIPT=" + shell_quote(launch.script);
    program += fmt::format(R"( -c 'eval "unset MIGRATE_SCRIPT; $MIGRATE_SCRIPT"' {})", bash ? "bash" : "sh");
    file = {};
  }

  std::string needles;
  for (const std::string& line : Masker(secrets).lines()) {
    if (!has_nul(line)) needles += shell_quote(line) + " ";
  }
  const auto milliseconds = std::max<std::int64_t>(launch.timeout.count(), 0);
  const auto centiseconds = milliseconds == 0 ? 0 : std::max<std::int64_t>(milliseconds / 10, 1);
  const std::uint64_t cap = launch.max_output == 0 ? kDefaultMaxOutput : launch.max_output;
  return "_open_window; " +
         about(id, launch.claim,
               fmt::format("_launch {:d} {:d} {:d} {:d} {}.{:03} {} {} '{}' {} {} {} '{}' {}", launch.claim.exclusive,
                           launch.report_start, launch.sudo, launch.reboot, milliseconds / 1000, milliseconds % 1000,
                           centiseconds, std::min<std::uint64_t>(cap - cap / 2, 1ULL << 40),
                           relayed_streams(launch, !secrets.empty()), shell_quote(needles), shell_quote(exports),
                           shell_quote(file), secrets.empty() ? plain_command(launch) : "", program));
}

std::string collect(RequestId id, const Launch& launch) {
  return about(id, launch.claim, fmt::format("_collect {:d}", launch.report_start));
}

std::string stop(const Claim& claim) { return about(-1, claim, "_stop"); }

std::string check(RequestId id, const Claim& claim) {
  return fmt::format("{{ _check {0} \"$_server{0}\"; }}\n", id) + about(-1, claim, "_trim");
}

std::string watch(RequestId id, const Claim& claim, std::uint64_t out_offset, std::uint64_t err_offset) {
  return about(id, claim, fmt::format("_watch {} {}", out_offset, err_offset));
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
  static constexpr auto kValues = [] {
    constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    std::array<int, 256> values{};
    values.fill(-1);
    for (std::size_t at = 0; at < digits.size(); ++at) values[static_cast<unsigned char>(digits[at])] = int(at);
    return values;
  }();
  std::string bytes;
  unsigned pending = 0;
  int bits = 0;
  for (const char c : text) {
    const int value = kValues[static_cast<unsigned char>(c)];
    if (value < 0) break;
    pending = pending << 6 | static_cast<unsigned>(value);
    bits += 6;
    if (bits >= 8) bytes += static_cast<char>(pending >> (bits -= 8));
  }
  return bytes;
}

void Capture::take(std::string_view part, std::string_view body) {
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
