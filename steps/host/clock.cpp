#include "steps/host/clock.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "steps/common/readings.hpp"
#include "steps/common/sections.hpp"
#include "steps/host/clock.sh.hpp"

namespace migrate::steps::host {
namespace {

constexpr const char* kKey = "clock";
constexpr const char* kRemedy =
    "Point chrony or systemd-timesyncd at a time server that this site can reach (UDP port 123).";

void judge_offset(double offset, std::string_view reference, const Params& params, HostReport& report) {
  const auto limit = params.duration("max_clock_offset");
  report.measure("clock_offset", offset);
  if (offset > seconds_in(limit))
    report.error(
        fmt::format("the clock is {:.3f} s from {}, over the limit of {}", offset, reference, format_duration(limit)),
        fmt::format("{} Then step the clock: `chronyc makestep`.", kRemedy));
}

// The fields of `chronyc -c tracking`.
void judge_chrony(std::string_view tracking, const Params& params, HostReport& report) {
  constexpr std::size_t kOffset = 4;
  constexpr std::size_t kLeapStatus = 13;
  constexpr std::string_view kOwnClock = "7F7F0101";
  const auto fields = split(trim(tracking), ',');
  const auto offset = fields.size() > kLeapStatus ? parse_number(fields[kOffset]) : std::nullopt;
  if (!offset) return report.error(fmt::format("chronyc gave no tracking report: '{}'", first_line(tracking)), kRemedy);
  const auto status = fields[kLeapStatus];
  if (fields[0] == kOwnClock || (status != "Normal" && !status.ends_with(" second")))
    return report.error("the clock is not synchronised: chrony follows no time source", kRemedy);
  judge_offset(std::abs(*offset), printable(fields[1]), params, report);
}

void judge_ntp(const Sections& sections, const Params& params, HostReport& report) {
  const auto chrony = sections.output("chrony", "chronyc");
  if (chrony) return judge_chrony(*chrony, params, report);
  const auto flag = sections.output("systemd", "timedatectl");
  if (!flag)
    return report.error(
        fmt::format("cannot tell whether the clock is synchronised: {}; {}", chrony.error().message,
                    flag.error().message),
        "Run chrony or systemd-timesyncd, or set `clock: controller` to compare with the controller's clock.");
  report.measure("clock_offset", Missing{"only chrony reports it"});
  if (trim(*flag) != "yes")
    report.error(fmt::format("the clock is not synchronised: timedatectl says '{}'", first_line(*flag)), kRemedy);
}

// The host read its clock between the attempt's start and the command's end, so what lies outside is certain.
void judge_by_controller(const Sections& sections, const Context& context, Time ended, HostReport& report) {
  const auto output = sections.output("date", "date");
  const auto now = output ? parse_number(trim(*output)) : std::nullopt;
  if (!now)
    return report.error("cannot read the clock: " + (output ? "date printed no time" : output.error().message),
                        "Run `date` on the host.");
  const double behind = seconds_in(context.started.time_since_epoch()) - *now;
  const double ahead = *now - seconds_in(ended.time_since_epoch());
  judge_offset(std::max({behind, ahead, 0.0}), "the controller's", context.params, report);
}

}  // namespace

Command clock_command(const Context& context) {
  return {.key = kKey,
          .host = context.hosts.front()->name,
          .script = sectioned(embedded::steps_host_clock_sh),
          .env = {{"CLOCK", context.params.text("clock")}}};
}

void judge_clock(const Context& context, HostReport& report) {
  const auto& result = *context.results.find(report.host(), kKey);
  const auto sections = Sections::read(result, "the clock check");
  if (!sections) return report.error(sections.error().message, "Check the host with `migrate doctor`.");
  if (context.params.text("clock") == "ntp") return judge_ntp(*sections, context.params, report);
  judge_by_controller(*sections, context, result.ended, report);
}

}  // namespace migrate::steps::host
