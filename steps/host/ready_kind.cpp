#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/figures.hpp"
#include "base/lists.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/common/numbers.hpp"
#include "steps/common/readings.hpp"
#include "steps/common/sections.hpp"
#include "steps/host/clock.hpp"
#include "steps/host/ready.sh.hpp"
#include "steps/host/requirements.hpp"

namespace migrate::steps {
namespace host {
namespace {

constexpr const char* kSurvey = "ready";

// findmnt writes a blank as \x20.
std::string unescaped(std::string_view text) {
  std::string plain;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto byte =
        text.substr(i).starts_with("\\x") ? parse_integer(fmt::format("0{}", text.substr(i + 1, 3))) : std::nullopt;
    plain += byte ? static_cast<char>(*byte) : text[i];
    if (byte) i += 3;
  }
  return printable(plain);
}

// Judges each requirement by its section of the script's output.
struct Inspection {
  const Sections& sections;
  const Params& params;
  HostReport& report;

  // `silent_failure` is what it means when the tool fails without a word.
  Result<std::string_view> probe(const std::string& section, std::string_view tool,
                                 std::string_view silent_failure) const {
    constexpr int kTimedOut = 124;
    constexpr int kKilled = 137;
    const auto* result = sections.find(section);
    if (result != nullptr && (result->exit_code == kTimedOut || result->exit_code == kKilled))
      return Error{"no answer within " + format_duration(params.duration("patience"))};
    if (result != nullptr && result->exit_code != 0 && trim(result->err).empty() && trim(result->out).empty())
      return Error{std::string(silent_failure)};
    const auto output = sections.output(section, tool);
    if (output && trim(*output).empty()) return Error{fmt::format("{} printed nothing", tool)};
    return output ? trim(*output) : output;
  }

  void fail(std::string_view metric, std::string_view part, const std::string& message, std::string remedy) const {
    report.measure(metric, Missing{message}, part);
    report.error(message, std::move(remedy));
  }

  void judge(const NameRequirement& wanted) const {
    const char* remedy = "Correct the DNS record or /etc/hosts, and check /etc/resolv.conf.";
    const auto output = probe("name " + wanted.name, "getent", "no such name");
    if (!output)
      return fail("address", wanted.name, fmt::format("{} does not resolve: {}", wanted.name, output.error().message),
                  remedy);
    std::set<std::string> addresses;
    for (const auto line : split_lines(*output)) addresses.insert(printable(line.substr(0, line.find(' '))));
    const auto all = join({addresses.begin(), addresses.end()}, ", ");
    report.measure("address", all, wanted.name);
    if (!wanted.address.empty() && !addresses.contains(wanted.address))
      report.error(fmt::format("{} resolves to {}, not {}", wanted.name, all, wanted.address), remedy);
    if (wanted.address.empty() && addresses.contains("127.0.1.1"))
      report.warning(wanted.name + " resolves to 127.0.1.1, where other hosts cannot reach a job",
                     "Give it its real address in /etc/hosts.");
  }

  void judge(const MountRequirement& wanted) const {
    const auto output = probe("mount " + wanted.path, "findmnt", "nothing is mounted there");
    // Of several mounts on one path, the last hides the others.
    const auto fields = output ? split_words(split_lines(*output).back()) : std::vector<std::string_view>{};
    if (fields.size() < 2 || fields[0] == "autofs")
      return fail("mount_type", wanted.path,
                  fmt::format("{} is not mounted: {}", wanted.path,
                              output ? "findmnt shows " + first_line(*output) : output.error().message),
                  "Mount it, and check /etc/fstab and the file server.");
    const auto type = printable(fields[0]);
    const auto source = fields.size() > 2 ? unescaped(fields[2]) : "";
    report.measure("mount_type", type, wanted.path);
    const bool any_nfs = wanted.origin == "nfs" && type == "nfs4";
    if (!wanted.origin.empty() && wanted.origin != type && wanted.origin != source && !any_nfs)
      report.error(fmt::format("{} is {} from {}, not {}", wanted.path, type, source, wanted.origin),
                   "Correct /etc/fstab, and mount it again.");
    const auto options = split(fields[1], ',');
    if (wanted.writable && (!has(options, "rw") || has(options, "ro")))
      report.error(
          wanted.path + " is mounted read-only",
          "Look for I/O errors in dmesg, then mount it again. If this is meant, list it in `read_only_mounts`.");
  }

  void judge(const SpaceRequirement& wanted) const {
    static const Pattern row(R"( \d+ +(\d+) +(\d+) +\d+% +/)");
    const auto output = probe("space " + wanted.path, "df", "df failed");
    const auto blocks = output ? row.search(*output) : std::nullopt;
    if (!blocks)
      return fail("free_space", wanted.path,
                  fmt::format("cannot measure the free space of {}: {}", wanted.path,
                              output ? "df gave no size" : output.error().message),
                  "Create or mount the folder.");
    const double used = parse_number((*blocks)[1]).value_or(0) * 1024;
    const double free = std::min(parse_number((*blocks)[2]).value_or(0) * 1024, kLargestFigure);
    const double percent = free > 0 ? 100 * free / (used + free) : 0;
    report.measure("free_space", free, wanted.path);
    if ((wanted.percent ? percent : free) >= wanted.least) return;
    report.error(fmt::format("{} has {} free ({}%), less than {}", wanted.path, format_byte_figure(free),
                             std::floor(percent), params.value("free_space")[wanted.path].text()),
                 "Free some space, or grow the file system.");
  }

  void judge_service(const std::string& unit) const {
    const auto remedy =
        fmt::format("Read `journalctl -u {0}`, then run `systemctl enable --now {0}`.", shell_quote(unit));
    const auto output = probe("service " + unit, "systemctl", "systemctl failed");
    const auto* result = sections.find("service " + unit);
    const auto state = result != nullptr ? first_line(result->out) : "";
    if (!output && (state.empty() || state == "active"))
      return fail("service_state", unit, fmt::format("cannot tell whether {} runs: {}", unit, output.error().message),
                  remedy);
    report.measure("service_state", state, unit);
    if (state != "active") report.error(fmt::format("the service {} is {}", unit, state), remedy);
  }

  void judge(const PortRequirement& wanted) const {
    const auto output = probe(fmt::format("port {} {}", wanted.host, wanted.port), "bash", "the connection failed");
    const bool open = output && *output == "open";
    report.count("reachable", open ? 1 : 0, fmt::format("{}:{}", wanted.host, wanted.port));
    if (open) return;
    std::string why = output ? first_line(*output) : output.error().message;
    if (contains(why, "/dev/tcp/")) why.erase(0, why.rfind(": ") + 2);
    report.error(fmt::format("cannot connect to {} port {}: {}", wanted.host, wanted.port, why),
                 "Check that the service listens there, then the route and the firewalls between.");
  }

  void judge_peer(const std::string& peer) const {
    const auto output = probe("peer " + peer, "ping", "no reply to ping");
    const auto largest = output ? parse_integer(*output) : std::nullopt;
    report.count("reachable", largest ? 1 : 0, peer);
    if (params.has("mtu")) report.measure("path_mtu", or_missing(largest, "not reached"), peer);
    if (!largest)
      return report.error(
          fmt::format("cannot reach {}: {}", peer, output ? first_line(*output) : output.error().message),
          "Check the route and the firewalls between. Where ping is blocked, give HOST:PORT.");
    if (*largest < params.integer("mtu"))
      report.error(fmt::format("the path MTU to {} is {}, not {}", peer, *largest, params.text("mtu")),
                   "Raise the MTU on both hosts, and on every switch port and tunnel between them.");
  }

  void judge_all(const Requirements& wanted) const {
    for (const auto& name : wanted.names) judge(name);
    for (const auto& mount : wanted.mounts) judge(mount);
    for (const auto& space : wanted.spaces) judge(space);
    for (const auto& unit : wanted.services) judge_service(unit);
    for (const auto& port : wanted.ports) judge(port);
    for (const auto& peer : wanted.peers) judge_peer(peer);
  }
};

template <typename Item, typename Spelling>
std::string one_a_line(const std::vector<Item>& items, Spelling spell) {
  std::string lines;
  for (const auto& item : items) lines += std::invoke(spell, item) + "\n";
  return lines;
}

Command survey(const std::string& host, const Requirements& wanted, const Params& params) {
  return {.key = kSurvey,
          .host = host,
          .script = sectioned(embedded::steps_host_ready_sh),
          .env = {{"NAMES", one_a_line(wanted.names, &NameRequirement::name)},
                  {"MOUNTS", one_a_line(wanted.mounts, &MountRequirement::path)},
                  {"PATHS", one_a_line(wanted.spaces, &SpaceRequirement::path)},
                  {"SERVICES", join(wanted.services, "\n")},
                  {"PORTS", one_a_line(wanted.ports, [](const auto& port) { return port.host + " " + port.port; })},
                  {"PEERS", join(wanted.peers, "\n")},
                  {"MTU", std::to_string(params.integer("mtu"))},
                  {"PATIENCE", whole_seconds(params.duration("patience"))}}};
}

Next next(const Context& context) {
  const auto& host = context.hosts.front()->name;
  const auto wanted = requirements_of(context.params);
  if (!wanted) return failure(host, wanted.error().message, "Correct the step's parameters.");
  const bool check_clock = context.params.text("clock") != "none";
  // The clock goes first and alone, so that slow probes do not widen the time in which it may have been read.
  if (check_clock && context.results.empty()) return Round{{clock_command(context)}};
  const auto* result = context.results.find(host, kSurvey);
  if (result == nullptr && !wanted->empty()) return Round{{survey(host, *wanted, context.params)}};
  Done done;
  HostReport report(done, host);
  if (check_clock) judge_clock(context, report);
  if (result == nullptr) return done;
  const auto sections = Sections::read(*result, "the readiness survey");
  if (sections) Inspection{*sections, context.params, report}.judge_all(*wanted);
  if (!sections) report.error(sections.error().message, "Check the host with `migrate doctor`.");
  return done;
}

std::optional<Error> check(const Params& params) {
  if (params.duration("patience") <= Duration(0)) return Error{"'patience' must be above zero"};
  const auto wanted = requirements_of(params);
  return wanted ? std::nullopt : std::optional(wanted.error());
}

Names programs(const Params& params) {
  Names needed;
  if (params.text("clock") == "ntp") needed.emplace_back("chronyc|timedatectl");
  const auto wanted = requirements_of(params);
  if (!wanted) return needed;
  if (!wanted->names.empty()) needed.emplace_back("getent");
  if (!wanted->services.empty()) needed.emplace_back("systemctl");
  if (!wanted->ports.empty()) needed.emplace_back("bash");
  if (!wanted->peers.empty()) needed.emplace_back("ping");
  return needed;
}

}  // namespace
}  // namespace host

Kind host_ready_kind() {
  using enum ParamType;
  return {
      .name = "host.ready",
      .summary =
          "The clock is right, names resolve, file systems are mounted and have room, services run and peers answer",
      .scope = Scope::each_host,
      .params =
          {{.name = "clock",
            .help = "Whether to ask chrony or systemd, or to compare with the controller's clock",
            .fallback = "ntp",
            .choices = {"ntp", "controller", "none"}},
           {.name = "max_clock_offset", .type = duration, .help = "How far off the clock may be", .fallback = "1s"},
           {.name = "resolve", .type = list, .help = "Names that must resolve: NAME or NAME=ADDRESS"},
           {.name = "mounts", .type = list, .help = "Mounted read-write and answering: PATH, PATH=TYPE or PATH=SOURCE"},
           {.name = "read_only_mounts", .type = list, .help = "The same, where read-only is enough"},
           {.name = "free_space", .type = map, .help = "Least free space by path: {/scratch: 1TiB, /: 10%}"},
           {.name = "services", .type = list, .help = "systemd units that must be active"},
           {.name = "peers", .type = list, .help = "HOST must answer ping; HOST:PORT must accept a TCP connection"},
           {.name = "mtu", .type = integer, .help = "Packet size that must reach each pinged peer unfragmented"},
           {.name = "patience",
            .type = duration,
            .help = "How long each name, mount or peer may take",
            .fallback = "10s"}},
      .metrics = {{"clock_offset", "s", Better::lower,
                   "By chrony; or the least that the clock can be from the controller's"},
                  {"address", "", Better::unknown, "Each name's addresses"},
                  {"mount_type", "", Better::unknown, "Each mount's file system type"},
                  {"free_space", "B", Better::higher, "Each path's free space"},
                  {"service_state", "", Better::unknown, "Each service's state"},
                  {"reachable", "", Better::higher, "1 for each peer that answers, else 0"},
                  {"path_mtu", "B", Better::higher, "The largest packet up to `mtu` that each peer answers"}},
      .tested_against =
          "the real date, getent, findmnt, df, ping, chronyc and TCP connections; systemctl and "
          "timedatectl only in their documented format",
      .next = host::next,
      .check = host::check,
      .programs = host::programs};
}

}  // namespace migrate::steps
