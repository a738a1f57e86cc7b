#include <fmt/core.h>

#include <set>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/framework/format.hpp"

namespace migrate::steps {
namespace {

// The last counter that every version prints, in each kind of block.
std::string_view closing_counter(std::string_view title) {
  if (title == "Port counters") return "PortRcvPkts";
  if (title == "Port extended counters") return "PortRcvPkts";
  if (title == "PortRcvErrorDetails counters") return "PortLoopingErrors";
  if (title == "PortXmitDiscardDetails counters") return "PortSwHOQLifetimeLimitDiscards";
  return "";
}

class PerfqueryReader {
 public:
  std::optional<Error> take(std::string_view line) {
    static const Pattern heading(R"(^# (.*counters): Lid (\d+) port (\d+))");
    static const Pattern counter(R"(^(\w+):\.*(\d+|0x[0-9a-fA-F]+)$)");
    if (contains(line, "iberror:")) return Error{fmt::format("perfquery failed: {}", printable(line))};
    if (const auto found = heading.search(line)) {
      auto error = end_block();
      port_ = fmt::format("{}:{}", (*found)[2], (*found)[3]);
      awaited_ = closing_counter((*found)[1]);
      counters_ = 0;
      return error;
    }
    if (port_.empty() || !contains(line, ":.")) return std::nullopt;
    const auto found = counter.search(line);
    if (!found) return cut_off();
    const auto name = (*found)[1];
    // Only here are the error counters part of the extended block, after the traffic counters.
    if (name == "CounterSelect2" && awaited_.empty()) awaited_ = "PortXmitWait";
    if (name == awaited_) awaited_ = "";
    const auto value = parse_number((*found)[2]);
    if (contains(name, "Select") || !value) return std::nullopt;
    if (!seen_.insert(fmt::format("{} {}", port_, name)).second)
      return Error{fmt::format("perfquery lists {} of {} twice", name, port_)};
    all_.push_back({std::string(name), port_, *value});
    ++counters_;
    return std::nullopt;
  }

  Result<std::vector<Measurement>> finish() {
    if (port_.empty()) return Error{"perfquery printed no counters"};
    if (auto error = end_block()) return *error;
    return std::move(all_);
  }

 private:
  Error cut_off() const { return {fmt::format("the output of perfquery is cut off at LID and port {}", port_)}; }

  std::optional<Error> end_block() const {
    if (port_.empty() || (counters_ > 0 && awaited_.empty())) return std::nullopt;
    return cut_off();
  }

  std::vector<Measurement> all_;
  std::set<std::string> seen_;
  std::string port_;
  std::string_view awaited_;
  std::size_t counters_ = 0;
};

Result<std::vector<Measurement>> measure(std::string_view output, const Value& /*options*/) {
  PerfqueryReader reader;
  for (const auto line : split_lines(output))
    if (auto error = reader.take(trim(line))) return *error;
  return reader.finish();
}

}  // namespace

Format ib_perfquery_format() {
  return {.name = "perfquery",
          .summary = "An InfiniBand port's counters, each under its own name, for the subject LID:PORT",
          .read = measure};
}

}  // namespace migrate::steps
