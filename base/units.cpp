#include "base/units.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/pattern.hpp"
#include "base/text.hpp"

namespace migrate {
namespace {

// A unit as a multiple of its dimension's smallest, so that most conversions are exact.
struct Scale {
  std::string dimension;
  double factor = 1;
};

std::optional<double> nanoseconds_in(std::string_view unit) {
  static constexpr std::array<std::pair<std::string_view, double>, 8> kUnits{{
      {" ns nsec ", 1},
      {" us usec µs μs ", 1e3},
      {" ms msec millisecond milliseconds ", 1e6},
      {" s sec secs second seconds ", 1e9},
      {" m min mins minute minutes ", 60e9},
      {" h hr hrs hour hours ", 3600e9},
      {" d day days ", 86400e9},
      {" w wk week weeks ", 604800e9},
  }};
  // One capital letter is another unit: M is a size and W is power.
  const std::string word = " " + (unit.size() == 1 ? std::string(unit) : to_lower(unit)) + " ";
  for (const auto& [names, factor] : kUnits) {
    if (contains(names, word)) return factor;
  }
  return std::nullopt;
}

double prefix_factor(std::string_view prefix, double base) {
  return prefix.empty() ? 1 : std::pow(base, static_cast<double>(std::string_view("kmgtp").find(to_lower(prefix)) + 1));
}

// B is a byte and b a bit. "gb" could be either, so it is no unit.
std::optional<Scale> data_scale(std::string_view unit) {
  static const Pattern data(R"(\A([kKMGTP]?)(i?)(B|b|[Bb]ytes?|[Bb]its?|)(/s|/sec|ps|)\z)");
  const auto parts = data.search(unit);
  if (!parts) return std::nullopt;
  const std::string_view prefix = (*parts)[1];
  const std::string_view word = (*parts)[3];
  const bool rate = !(*parts)[4].empty();
  if (word.empty() && (rate || prefix.empty())) return std::nullopt;
  const bool bits = word == "b" || contains(word, "it");
  const bool binary = !(*parts)[2].empty() || word.empty();
  return Scale{rate ? "data rate" : "size", prefix_factor(prefix, binary ? 1024 : 1000) * (bits ? 1 : 8)};
}

Scale scale_of(std::string_view unit) {
  static const Pattern prefixed(R"(\A([kKMGTP]?)(W|Hz|T/s|IOPS|(?i:flop/?s))\z)");
  if (const auto factor = nanoseconds_in(unit)) return {"time", *factor};
  if (const auto scale = data_scale(unit)) return *scale;
  if (const auto parts = prefixed.search(unit)) {
    const std::string base = to_lower((*parts)[2]);
    return {base.starts_with("flop") ? "flops" : base, prefix_factor((*parts)[1], 1000)};
  }
  return {"unit " + std::string(unit == "°C" ? "C" : unit)};
}

std::string with_decimals(double number, int decimals) {
  const double scale = std::pow(10, decimals);
  return format_number(std::round(number * scale) / scale);
}

}  // namespace

Result<Duration> parse_duration(std::string_view text) {
  static const Pattern part(R"(\A(\d+(?:\.\d+)?) *([a-zA-Zµμ]+) *)");
  constexpr double kLongest = 100 * 365 * 86400e3;
  const std::string plain = with_plain_spaces(text);
  if (plain == "0") return Duration(0);
  double milliseconds = 0;
  std::string_view rest = plain;
  do {
    const auto parts = part.search(rest);
    const auto factor = parts ? nanoseconds_in((*parts)[2]) : std::nullopt;
    if (!factor) return Error{fmt::format("'{}' is not a duration; write it like 90s, 15m, 1h30m or 2 weeks", text)};
    milliseconds += parse_number((*parts)[1]).value_or(kLongest * 1e7) * *factor / 1e6;
    rest.remove_prefix((*parts)[0].size());
  } while (!rest.empty());
  if (milliseconds > kLongest) return Error{fmt::format("'{}' is longer than 100 years", text)};
  return Duration(std::llround(milliseconds));
}

Result<std::uint64_t> parse_bytes(std::string_view text) {
  const Error refusal{fmt::format("'{}' is not a size; write it like 4096, 512M, 8 GiB or 8 GB", text)};
  Result<Quantity> quantity = parse_quantity(text);
  if (!quantity) return refusal;
  std::string& unit = quantity->unit;
  if (unit.ends_with('b') && !to_lower(unit).ends_with("ib")) {
    return Error{fmt::format("'{}' could be bits or bytes; write B for bytes, as in 8 GB or 8 GiB", text)};
  }
  if (!unit.empty() && contains("mgtp", unit.substr(0, 1))) unit[0] = static_cast<char>(unit[0] - 'a' + 'A');
  if (unit.ends_with('b')) unit.back() = 'B';
  const Result<double> bytes = convert(*quantity, "B");
  if (!bytes || *bytes < 0 || *bytes >= 0x1p63) return refusal;
  return static_cast<std::uint64_t>(std::llround(*bytes));
}

Result<Time> parse_time(std::string_view text) {
  using namespace std::chrono;
  static const Pattern iso(
      R"(\A(\d{4})-(\d\d)-(\d\d)(?:[Tt ](\d\d):(\d\d)(?::(\d\d(?:\.\d{1,9})?))? ?([Zz]|UTC|([+-])(\d\d):?(\d\d)?)?)?\z)");
  const auto parts = iso.search(trim(text));
  if (!parts) return Error{fmt::format("'{}' is not a time; write it like 2026-03-01 or 2026-03-01T02:00-05:00", text)};
  if (!(*parts)[4].empty() && (*parts)[7].empty()) {
    return Error{fmt::format("'{}' has no time zone; end it with Z or an offset such as -05:00", text)};
  }
  const auto field = [&](std::size_t index) { return static_cast<int>(parse_integer((*parts)[index]).value_or(0)); };
  const year_month_day date{year(field(1)), month(static_cast<unsigned>(field(2))),
                            day(static_cast<unsigned>(field(3)))};
  const double second = parse_number((*parts)[6]).value_or(0);
  if (!date.ok() || field(4) > 23 || field(5) > 59 || second >= 61 || field(9) > 14 || field(10) > 59) {
    return Error{fmt::format("'{}' is not a date and time that exists", text)};
  }
  const minutes offset((field(9) * 60 + field(10)) * ((*parts)[8] == "-" ? -1 : 1));
  return Time(sys_days(date)) + hours(field(4)) + minutes(field(5)) + Duration(std::llround(second * 1000)) - offset;
}

std::string format_duration(Duration duration) {
  if (duration < Duration(0)) return "-" + format_duration(-duration);
  const std::int64_t milliseconds = duration.count();
  if (milliseconds > 0 && milliseconds < 1000) return fmt::format("{}ms", milliseconds);
  if (milliseconds < 59950) return with_decimals(static_cast<double>(milliseconds) / 1000, 1) + "s";
  // The two largest units say enough.
  const std::int64_t seconds = (milliseconds + 500) / 1000;
  const auto two_units = [&](std::int64_t large, char large_name, std::int64_t small, char small_name) {
    const std::int64_t rest = seconds % large / small;
    return fmt::format("{}{}", seconds / large, large_name) + (rest ? fmt::format("{}{}", rest, small_name) : "");
  };
  if (seconds < 3600) return two_units(60, 'm', 1, 's');
  return seconds < 2 * 86400 ? two_units(3600, 'h', 60, 'm') : two_units(86400, 'd', 3600, 'h');
}

std::string format_bytes(std::uint64_t bytes) {
  static constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
  auto size = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; size >= 1024 && unit + 1 < kUnits.size(); ++unit) size /= 1024;
  return fmt::format("{} {}", with_decimals(size, size < 10 ? 2 : 1), kUnits[unit]);
}

std::string format_time(Time time) {
  using namespace std::chrono;
  const sys_days midnight = floor<days>(time);
  const year_month_day date(midnight);
  const auto second = floor<seconds>(time - midnight).count();
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()), second / 3600,
                     second / 60 % 60, second % 60);
}

Result<Quantity> parse_quantity(std::string_view text) {
  static const Pattern form(R"(\A([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?) *([\pL%°][\pL%/_]*)?\z)");
  if (const auto number = parse_number(text)) return Quantity{*number, ""};
  const std::string plain = with_plain_spaces(text);
  if (const auto parts = form.search(plain)) {
    if (const auto number = parse_number((*parts)[1])) return Quantity{*number, std::string((*parts)[2])};
  }
  if (const auto duration = parse_duration(plain)) return Quantity{seconds_in(*duration), "s"};
  return Error{fmt::format("'{}' is not a number; write it like 300, 0.5, 300 GB/s or 5 %", text)};
}

Result<double> convert(const Quantity& quantity, std::string_view unit) {
  if (quantity.unit.empty() || quantity.unit == unit) return quantity.number;
  const std::string written = format_number(quantity.number) + " " + quantity.unit;
  if (unit.empty()) return Error{fmt::format("{} has a unit, but the value is a plain number", written)};
  const Scale from = scale_of(quantity.unit);
  const Scale to = scale_of(unit);
  if (from.dimension != to.dimension) {
    const bool data = to.dimension == "data rate" || to.dimension == "size";
    return Error{fmt::format("{} cannot be converted to {}{}", written, unit,
                             data ? " (letter case counts: GB is bytes and Gb is bits)" : "")};
  }
  return quantity.number * from.factor / to.factor;
}

}  // namespace migrate
