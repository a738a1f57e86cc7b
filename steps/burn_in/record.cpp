#include "steps/burn_in/record.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/assert.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "steps/gpu/smi.hpp"

namespace migrate::steps::burn_in {
namespace {

constexpr double kLargestReading = 1e15;

std::optional<double> reading(const Value& value) {
  const auto number = value.number();
  return number && *number >= 0 && *number < kLargestReading ? number : std::nullopt;
}

template <std::size_t Count>
std::optional<std::array<double, Count>> readings(const Value& row) {
  if (row.items().size() != Count) return std::nullopt;
  std::array<double, Count> numbers{};
  for (std::size_t i = 0; i < Count; ++i) {
    const auto number = reading(row.items()[i]);
    if (!number) return std::nullopt;
    numbers[i] = *number;
  }
  return numbers;
}

bool add_slices(const Value& line, std::vector<GpuRecord>& gpus) {
  const auto at = reading(line["at"]);
  if (!at || line["slice"].items().size() != gpus.size()) return false;
  for (GpuRecord& gpu : gpus) {
    const Value& row = line["slice"].items()[gpu.index];
    if (row.items().empty()) continue;
    const auto numbers = readings<8>(row);
    if (!numbers || numbers->front() < 1) return false;
    const auto [samples, seconds, temperature, hottest, clock, power, slowed, reasons] = *numbers;
    gpu.slices.push_back(
        {*at, samples, seconds, temperature, hottest, clock, power, slowed, static_cast<std::int64_t>(reasons)});
  }
  return true;
}

CounterGrowth growth_in(const Value& counters) {
  if (!counters["grown"].is_map()) return Error{excerpt_of(counters["trouble"].text())};
  std::map<std::string, double> grown;
  for (const auto& [name, count] : counters["grown"].entries()) grown[printable(name)] = reading(count).value_or(1);
  return grown;
}

// Python gives the signal that ended a program as a negative code.
CommandResult result_in(const Value& run) {
  constexpr int kSignalled = 128;
  const auto code = static_cast<int>(parse_integer(run["exit"].text()).value_or(1) % 256);
  return {.status = run["hung"].text() == "true" ? CommandResult::Status::timed_out : CommandResult::Status::exited,
          .exit_code = code < 0 ? kSignalled - code : code,
          .out = run["output"].text()};
}

// `facts` has the fields of all the lines that are printed once.
Result<Record> completed(Record record, const Value& facts) {
  const auto end = reading(facts["end"]);
  const bool whole = end && facts["load"].is_map() && facts["nvlink"].is_map() && facts["fabric"].is_map() &&
                     facts["logs"].is_map() && facts["ecc"].items().size() == record.gpus.size();
  if (!whole || record.gpus.empty()) return Error{"the record of the burn-in is cut off"};
  record.seconds = *end;
  record.load.result = result_in(facts["load"]);
  record.nvlink = growth_in(facts["nvlink"]);
  record.fabric = growth_in(facts["fabric"]);
  for (const auto& [source, log] : facts["logs"].entries()) record.kernel_logs[source] = result_in(log);
  for (GpuRecord& gpu : record.gpus) {
    const auto counts = readings<4>(facts["ecc"].items()[gpu.index]);
    if (!counts) continue;
    const auto [uncorrected_before, uncorrected, corrected_before, corrected] = *counts;
    // A count that fell was reset, and all that it shows is new.
    const auto growth = [](double before, double after) { return after < before ? after : after - before; };
    gpu.ecc = {growth(uncorrected_before, uncorrected), growth(corrected_before, corrected)};
  }
  return record;
}

}  // namespace

std::string GpuRecord::label() const { return gpu::Gpu{.index = index, .bus = bus}.label(); }

double GpuRecord::total(double Slice::* field) const {
  double sum = 0;
  for (const Slice& slice : slices) sum += slice.*field;
  return sum;
}

double GpuRecord::sustained(double Slice::* field) const {
  MIGRATE_ASSERT(!slices.empty());
  std::vector<double> values;
  for (std::size_t i = slices.size() / 2; i < slices.size(); ++i) values.push_back(slices[i].*field);
  return median(std::move(values));
}

double GpuRecord::slowed_percent() const { return 100 * total(&Slice::slowed_samples) / total(&Slice::samples); }

const Slice* GpuRecord::first_slowed() const {
  const auto found = std::ranges::find_if(slices, [](const Slice& slice) { return slice.slowed_samples > 0; });
  return found == slices.end() ? nullptr : &*found;
}

Result<Record> read_record(std::string_view output) {
  Record record;
  Value facts;
  for (const auto text : split_lines(trim(output))) {
    const auto line = parse_json(text);
    if (!line || (line->find("slice") != nullptr && !add_slices(*line, record.gpus)))
      return Error{"the record of the burn-in is damaged at: " + excerpt_of(text, 80)};
    if (const Value* why = line->find("refused")) return Error{"the load was not started: " + excerpt_of(why->text())};
    for (const Value& gpu : (*line)["gpus"].items()) {
      const Names cells = gpu.texts();
      if (cells.size() < 2) return Error{"nvidia-smi lists no GPU: " + excerpt_of(join(cells, ", "))};
      record.gpus.push_back({record.gpus.size(), printable(gpu::short_bus_id(cells[0])), printable(cells[1])});
    }
    const double at = reading((*line)["at"]).value_or(0);
    if (const Value* trouble = line->find("sampler"))
      record.sampler_trouble =
          fmt::format("after {}: {}", format_duration(duration_of(at)), excerpt_of(trouble->text()));
    if (line->find("load") != nullptr) record.load.seconds = at;
    for (const auto& [name, value] : line->entries()) facts.set(name, value);
  }
  return completed(std::move(record), facts);
}

Duration duration_of(double seconds) {
  const std::chrono::seconds whole(std::llround(seconds));
  return whole < std::chrono::minutes(10) ? Duration(whole) : std::chrono::round<std::chrono::minutes>(whole);
}

}  // namespace migrate::steps::burn_in
