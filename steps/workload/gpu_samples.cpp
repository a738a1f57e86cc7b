#include "steps/workload/gpu_samples.hpp"

#include "base/pattern.hpp"
#include "base/text.hpp"

namespace migrate::steps::training {
namespace {

// Hardware slowdown, software and hardware thermal slowdown, and the power brake. Idling and the power cap are normal.
constexpr std::int64_t kSlowdownReasons = 0xE8;

}  // namespace

std::optional<GpuUse> read_gpu_use(std::string_view samples, std::optional<Span> span) {
  static const Pattern row(R"(^\d+, (\d+)(?: %)?, (0x[0-9A-Fa-f]{16})$)");
  GpuUse sum;
  double rows = 0;
  std::optional<double> latest;
  for (const auto line : split_lines(samples)) {
    if (span && line.starts_with("at ")) {
      const auto time = parse_number(line.substr(3));
      if (!time || *time > span->to) break;
      // Of the samples before the span, only the last reaches into it.
      if (*time <= span->from) {
        sum = {};
        rows = 0;
      }
      latest = time;
    } else if (const auto match = row.search(line); match && (latest || !span)) {
      sum.utilisation += parse_number((*match)[1]).value_or(0);
      sum.throttled += (parse_integer((*match)[2]).value_or(0) & kSlowdownReasons) != 0 ? 100 : 0;
      ++rows;
    }
  }
  if (rows == 0 || (span && *latest < span->to - span->patience)) return std::nullopt;
  return GpuUse{sum.utilisation / rows, sum.throttled / rows};
}

}  // namespace migrate::steps::training
