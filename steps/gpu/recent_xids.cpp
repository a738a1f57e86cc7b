#include "steps/gpu/recent_xids.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "steps/gpu/kernel_log.hpp"
#include "steps/gpu/kernel_log.sh.hpp"
#include "steps/gpu/survey.hpp"
#include "steps/gpu/xid_catalog.hpp"

namespace migrate::steps::gpu {
namespace {

constexpr std::array<const char*, 2> kSources{"dmesg", "journalctl"};
// A large host's boot messages can overflow the ring buffer before any GPU has been used.
constexpr double kBootSeconds = 60;

Result<std::vector<Xid>> recent_xids(const CommandResult& result, const char* source, Duration window) {
  const auto sections = Sections::read(result, source);
  if (!sections) return sections.error();
  auto log = read_section(*sections, "log", source, read_kernel_log);
  if (!log) return log.error();
  const auto uptime_text = sections->output("uptime", "cat /proc/uptime");
  const auto uptime = uptime_text ? parse_number(uptime_text->substr(0, uptime_text->find(' '))) : std::nullopt;
  if (!uptime) return Error{"the host's uptime cannot be read"};
  const double from = *uptime - seconds_in(window);
  if (log->begins && *log->begins > std::max(from, kBootSeconds))
    return Error{fmt::format("{} does not reach back {}", source, format_duration(window))};
  std::erase_if(log->xids, [&](const Xid& xid) { return xid.time && *xid.time < from; });
  return std::move(log->xids);
}

Result<std::vector<Xid>> from_any_source(const KernelLogs& logs, Duration window) {
  std::vector<std::string> troubles;
  for (const char* source : kSources) {
    if (!logs.contains(source)) continue;
    auto xids = recent_xids(logs.at(source), source, window);
    if (xids) return xids;
    if (!has(troubles, xids.error().message)) troubles.push_back(xids.error().message);
  }
  return Error{join(troubles, "; ")};
}

std::string device_of(const Xid& xid, const std::vector<Gpu>& gpus) {
  if (xid.nvswitch) return "NVSwitch " + xid.device;
  if (xid.device.empty()) return "a GPU";
  const auto gpu = std::ranges::find_if(gpus, [&](const Gpu& one) { return one.bus.starts_with(xid.device); });
  return gpu != gpus.end() ? gpu->label() : "the GPU at " + xid.device;
}

void report_xid(const Xid& xid, std::size_t lines, const XidRules& rules, const std::vector<Gpu>& gpus,
                HostReport& report) {
  const auto message =
      fmt::format("{} logged {} {} in the last {} ({}): {}", device_of(xid, gpus), xid.nvswitch ? "SXid" : "Xid",
                  xid.code, format_duration(rules.window), count_of(lines, "line"), xid.detail);
  const auto is_its_code = [&](const auto& code) { return parse_integer(code) == xid.code; };
  if (calls_itself_harmless(xid) || std::ranges::any_of(rules.warn_only, is_its_code))
    return report.warning(message,
                          "By itself this needs no repair. If it keeps coming from this device, run gpu.diagnostics.");
  report.error(message,
               "Drain and reboot the host, then run gpu.diagnostics. If the error returns, send the output of "
               "nvidia-bug-report.sh to the vendor.");
}

}  // namespace

std::optional<Error> check_warn_xids(const Params& params) {
  for (const auto& code : params.list("warn_xids"))
    if (!parse_integer(code)) return Error{fmt::format("'{}' in 'warn_xids' is not a number", code)};
  return std::nullopt;
}

std::optional<Command> kernel_log_wanted(const std::string& host, const KernelLogs& logs, Duration window) {
  if (from_any_source(logs, window)) return std::nullopt;
  for (const char* source : kSources) {
    if (logs.contains(source)) continue;
    return Command{.key = source,
                   .host = host,
                   .script = sectioned(embedded::steps_gpu_kernel_log_sh),
                   .env = {{"LOG_SOURCE", source}}};
  }
  return std::nullopt;
}

KernelLogs kernel_logs_of(const std::string& host, const Results& results) {
  KernelLogs logs;
  for (const char* source : kSources)
    if (const auto* result = results.find(host, source)) logs.emplace(source, *result);
  return logs;
}

void judge_xids(const KernelLogs& logs, const XidRules& rules, const std::vector<Gpu>& gpus, HostReport& report) {
  const auto xids = from_any_source(logs, rules.window);
  if (!xids) {
    report.measure("xids", Missing{xids.error().message});
    return report_unchecked(
        report, "xid", xids.error().message,
        "Reading it needs `sudo: true`. If the log was cleared or has wrapped, shorten `xid_window`.");
  }
  // A harmless line must not stand for a fatal one of the same code.
  std::map<std::tuple<std::string, std::int64_t, bool>, std::vector<const Xid*>> alike;
  for (const auto& xid : *xids) alike[{xid.device, xid.code, calls_itself_harmless(xid)}].push_back(&xid);
  report.count("xids", alike.size());
  for (const auto& [key, lines] : alike) report_xid(*lines.front(), lines.size(), rules, gpus, report);
}

}  // namespace migrate::steps::gpu
