#include <set>
#include <utility>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/common/readings.hpp"
#include "steps/framework/format.hpp"
#include "steps/gpu/kernel_log.hpp"
#include "steps/gpu/smi.hpp"

namespace migrate::steps {
namespace gpu {
namespace {

constexpr std::int64_t kFallenOffTheBus = 79;

std::optional<double> time_of(std::string_view line) {
  static const Pattern seconds(R"(\A(?:<\d+>)?\[ *(\d+\.\d+)\])");
  const auto match = seconds.search(line);
  return match ? parse_number((*match)[1]) : std::nullopt;
}

std::optional<Xid> xid_on(std::string_view line) {
  static const Pattern xid(R"(\b(S?)Xid \((?:PCI:)?([[:xdigit:]:]+)[.\d]*[^)]*\): *(\d{1,9})\b,? *(.*))");
  static const Pattern fallen(
      R"(NVRM: (?:.*?([[:xdigit:]]{4,8}:[[:xdigit:]]{2}:[[:xdigit:]]{2}))?.*fallen off the bus)");
  if (const auto match = xid.search(line))
    return Xid{!(*match)[1].empty(), parse_integer((*match)[3]).value_or(0), short_bus_id((*match)[2]), time_of(line),
               first_line((*match)[4])};
  // The driver does not always give this fault its number.
  if (const auto match = fallen.search(line))
    return Xid{false, kFallenOffTheBus, short_bus_id((*match)[1]), time_of(line), "GPU has fallen off the bus"};
  return std::nullopt;
}

// The driver prints some messages over several lines, of which only the first names the GPU and has a time.
class MessageJoiner {
 public:
  // The line, or the whole message that it ends.
  std::string take(std::string_view line) {
    static const Pattern codeless(R"(Xid \([^)]*\): *\z)");
    static const Pattern prefix(R"(\A.*NVRM: *|\A(?:<\d+>)?\[[^\]]*\] *)");
    static const Pattern address(R"([[:xdigit:]]{4}:[[:xdigit:]]{2}:[[:xdigit:]]{2})");
    if (!awaiting_code_.empty() && !contains(line, "Xid"))
      return std::exchange(awaiting_code_, "") + " " + prefix.erased_from(line);
    awaiting_code_ = codeless.found_in(line) ? line : "";
    if (!contains(line, "fallen off the bus")) {
      if (contains(line, "NVRM: The NVIDIA GPU")) heading_ = line;
    } else if (!address.found_in(line)) {
      return std::exchange(heading_, "") + std::string(line);
    }
    return std::string(line);
  }

 private:
  std::string awaiting_code_;
  std::string heading_;
};

Result<std::vector<Measurement>> read(std::string_view output, const Value& /*options*/) {
  const auto log = read_kernel_log(output);
  if (!log) return log.error();
  std::size_t of_switches = 0;
  std::set<std::int64_t> codes;
  std::set<std::string> devices;
  for (const auto& xid : log->xids) {
    if (xid.nvswitch) ++of_switches;
    codes.insert(xid.code);
    devices.insert(xid.device.empty() ? "unnamed" : xid.device);
  }
  std::vector<std::string> spelled;
  spelled.reserve(codes.size());
  for (const auto code : codes) spelled.push_back(std::to_string(code));
  Readings readings;
  readings.count("xids", log->xids.size() - of_switches);
  readings.count("sxids", of_switches);
  readings.add("codes", codes.empty() ? "none" : join(spelled, ", "));
  readings.add("devices", devices.empty() ? "none" : join({devices.begin(), devices.end()}, ", "));
  readings.count("peer_memory_errors", log->peer_memory_errors);
  return readings.take();
}

}  // namespace

Result<KernelLog> read_kernel_log(std::string_view output) {
  static const Pattern logged(
      R"(\[ *\d+\.\d+\]|\d\d:\d\d:\d\d|^\d+,\d+,\d+,|^\[\w{3} ?\d+ \d\d:\d\d\]|NVRM:|^Linux version )");
  if (trim(output).empty()) return Error{"the kernel log is empty: it was cleared, or may not be read"};
  if (!logged.found_in(output)) return Error{"expected a kernel log, and got: " + first_line(output)};
  KernelLog log;
  MessageJoiner joiner;
  for (const auto piece : split_lines(output)) {
    const std::string line = joiner.take(piece);
    if (!log.begins) log.begins = time_of(line);
    if (contains(line, "nvidia-peermem") && contains(line, "ERROR")) ++log.peer_memory_errors;
    auto xid = xid_on(line);
    if (!xid) continue;
    const bool said_already = !contains(line, "Xid") && !log.xids.empty() && log.xids.back().code == xid->code &&
                              log.xids.back().device == xid->device;
    if (!said_already) log.xids.push_back(std::move(*xid));
  }
  return log;
}

}  // namespace gpu

Format gpu_kernel_log_format() {
  return {.name = "dmesg",
          .summary = "The NVIDIA driver's errors in a kernel log: dmesg, /dev/kmsg or `journalctl -k`",
          .metrics = {{"xids", "", Better::lower, "Xid lines; one fault can print many"},
                      {"sxids", "", Better::lower, "SXid lines, from NVSwitches"},
                      {"codes", "", Better::unknown, "The distinct codes, or none"},
                      {"devices", "", Better::unknown, "The PCI addresses that logged them, or none"},
                      {"peer_memory_errors", "", Better::lower, "Errors from nvidia-peermem"}},
          .read = gpu::read};
}

}  // namespace migrate::steps
