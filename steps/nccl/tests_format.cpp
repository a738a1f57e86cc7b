#include "steps/nccl/tests_format.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "steps/common/json_report.hpp"
#include "steps/common/rank_labels.hpp"
#include "steps/framework/format.hpp"
#include "steps/nccl/table.hpp"

namespace migrate::steps {
namespace nccl {
namespace {

using HostNames = std::set<std::string, std::less<>>;

const Pattern& rank_line() {
  static const Pattern pattern(R"(# +Rank +(\d+)(?: +Group +(\d+))?(?: +Pid +\d+)? +on +(\S+) +device)");
  return pattern;
}

void add_row(Run& run, const Row& row) {
  const auto [place, added] = run.rows.emplace(row.size, row);
  if (!added && row.busbw < place->second.busbw) place->second = row;
}

std::optional<Error> fault_in(const Run& run) {
  if (run.host_of_rank.empty()) return Error{"lists no ranks"};
  if (static_cast<std::size_t>(run.host_of_rank.rbegin()->first) != run.host_of_rank.size() - 1)
    return Error{"has gaps in its list of ranks"};
  if (run.rows.empty()) return Error{"has a header but no results"};
  return std::nullopt;
}

// A debug line can start in the middle of a row, so `-1` and the host `38dc` read `-138dc`. Gives the host that
// `word` ends in, or all of `word` when it is no number followed by one of `hosts`.
std::string_view host_ending(std::string_view word, const HostNames& hosts) {
  constexpr std::size_t kWidestCell = 12;
  const std::size_t longest = std::min({word.find_first_not_of("-+.0123456789eN/A"), word.size(), kWidestCell});
  for (std::size_t skipped = 0; skipped <= longest; ++skipped) {
    if (hosts.contains(word.substr(skipped))) return word.substr(skipped);
  }
  return word;
}

// The line without the NCCL debug message that may end it, and without the labels that launchers put inside it: a row
// is printed in three pieces, and each can get one.
std::string own_text(std::string_view line, const HostNames& hosts) {
  static const Pattern label(R"(\[[A-Za-z_]*\d+\]:|\[\d+\] |(?:^| )\d+: )");
  static const Pattern debug(R"((?:\[[A-Za-z_]*\d+\]:)?([^\s\[\]]*):\d+:\d+ \[-?\d+\] )");
  if (const auto found = contains(line, "] ") ? debug.search(line) : std::nullopt) {
    const auto host = host_ending((*found)[1], hosts);
    line = line.substr(0, static_cast<std::size_t>(host.data() - line.data()));
  }
  std::string text(line);
  for (const auto& found : label.search_all(line))
    text.replace(static_cast<std::size_t>(found[0].data() - line.data()), found[0].size(), found[0].size(), ' ');
  return text;
}

// One run, read line by line.
class RunReader {
 public:
  // The lines that open a run, in the order printed. Older versions lack the first two.
  enum class Stage { none, version, program, parameters };

  Stage stage = Stage::none;
  Run run;

  bool ended() const { return average_seen_; }

  std::optional<Error> read(std::string_view label, std::string_view line) {
    static const Pattern cap(R"(Reducing maxBytes to (\d+))");
    static const Pattern bounds(R"(Out of bounds values *: *(\d+) *(OK|FAILED))");
    if (contains(line, "Rank")) {
      for (const auto& found : rank_line().search_all(line)) {
        run.host_of_rank[parse_integer(found[1]).value_or(0)] = found[3];
        run.groups.insert(parse_integer(found[2]).value_or(0));
      }
    } else if (const auto reduced = contains(line, "Reducing") ? cap.search(line) : std::nullopt) {
      run.size_cap = static_cast<std::uint64_t>(parse_integer((*reduced)[1]).value_or(0));
    } else if (const auto wrong = contains(line, "Out of") ? bounds.search(line) : std::nullopt) {
      if ((*wrong)[1] != "0" || (*wrong)[2] != "OK")
        return Error{fmt::format("computed wrong values: {} out of bounds", (*wrong)[1])};
      bounds_seen_ = true;
    } else if (contains(line, "Avg bus bandwidth")) {
      if (contains(line, "FAILED")) return Error{"failed its own NCCL_TESTS_MIN_BW check"};
      average_seen_ = true;
    } else if (!is_from_another_rank(label)) {
      if (!table_.in_row()) row_label_ = label;
      return table_.read(line);
    }
    return std::nullopt;
  }

  Result<Run> finish() {
    for (const Row& row : table_.rows()) add_row(run, row);
    run.reduces = table_.reduces();
    if (auto fault = fault_in(run)) return *fault;
    if (!bounds_seen_ || !average_seen_ || table_.in_row()) {
      return Error{fmt::format("is cut off: it stops after the row for {}, before its closing summary",
                               format_bytes(table_.rows().back().size))};
    }
    return run;
  }

 private:
  // Another rank's numbers must not be taken for the rest of an interrupted row.
  bool is_from_another_rank(std::string_view label) const {
    return table_.in_row() && !label.empty() && !row_label_.empty() && label != row_label_;
  }

  Table table_;
  std::string row_label_;
  bool bounds_seen_ = false;
  bool average_seen_ = false;
};

RunReader::Stage stage_opened_by(std::string_view line) {
  if (contains(line, "# nccl-tests version")) return RunReader::Stage::version;
  if (contains(line, "Collective test starting")) return RunReader::Stage::program;
  if (contains(line, "nThread ") && contains(line, "nGpus ")) return RunReader::Stage::parameters;
  return RunReader::Stage::none;
}

Error about_run(const std::vector<RunReader>& readers, std::size_t index, const Error& error) {
  const std::string& program = readers[index].run.program;
  return Error{fmt::format("{}{} {}", index == 0 ? "the run" : fmt::format("run {}", index + 1),
                           program.empty() ? "" : " of " + printable(program), error.message)};
}

Result<std::vector<Run>> read_text(std::string_view output) {
  const HostNames hosts = rank_hosts(output);
  std::vector<RunReader> readers;
  for (const auto whole_line : split_lines(output)) {
    const auto unlabelled = without_rank_labels(whole_line);
    const auto label = trim(whole_line.substr(0, whole_line.size() - unlabelled.size()));
    const std::string line = own_text(unlabelled, hosts);
    const auto stage = stage_opened_by(line);
    const bool between_runs = readers.empty() || readers.back().ended();
    if (stage != RunReader::Stage::none) {
      if (between_runs || stage <= readers.back().stage) readers.emplace_back();
      readers.back().stage = stage;
      if (stage == RunReader::Stage::program) readers.back().run.program = trim(line.substr(line.rfind(':') + 1));
      continue;
    }
    if (between_runs && !(contains(line, "Rank") && rank_line().found_in(line))) continue;
    if (between_runs) readers.emplace_back();
    if (const auto error = readers.back().read(label, line)) return about_run(readers, readers.size() - 1, *error);
  }
  if (readers.empty()) return Error{"the output holds no run of an nccl-tests program"};
  std::vector<Run> runs;
  for (std::size_t i = 0; i < readers.size(); ++i) {
    auto run = readers[i].finish();
    if (!run) return about_run(readers, i, run.error());
    runs.push_back(std::move(*run));
  }
  return runs;
}

Result<std::vector<Run>> read_json(std::string_view output) {
  const auto report = last_json_report(output, "nccl-tests");
  if (!report) return report.error();
  Run run;
  for (const Value& device : (*report)["config"]["devices"].items()) {
    run.host_of_rank.emplace(static_cast<std::int64_t>(run.host_of_rank.size()), device["hostname"].text());
    run.groups.insert(parse_integer(device["group"].text()).value_or(0));
  }
  // Only the first rank of each process is listed.
  const auto setting = [&](std::string_view name) { return (*report)["config"][name].number().value_or(1); };
  const double ranks_per_process = setting("nthreads") * setting("ngpus");
  if (!(ranks_per_process >= 1 && ranks_per_process <= 128)) return Error{"the run's number of GPUs is not credible"};
  const auto processes = static_cast<std::int64_t>(run.host_of_rank.size());
  for (auto rank = processes; rank < processes * static_cast<std::int64_t>(ranks_per_process); ++rank)
    run.host_of_rank[rank] = run.host_of_rank[rank % processes];

  for (const Value& result : (*report)["results"].items()) {
    const Value& half = result["out_of_place"];
    const auto size = parse_integer(result["size"].text());
    if (!size || *size < 0 || !half["bus_bw"].number()) return Error{"the run has a result without a bandwidth"};
    if (half["nwrong"].number().value_or(0) != 0 || result["in_place"]["nwrong"].number().value_or(0) != 0)
      return Error{fmt::format("the run computed wrong values at {} bytes", *size)};
    run.reduces = names_reduction(result["redop"].text());
    add_row(run, {static_cast<std::uint64_t>(*size), half["alg_bw"].number().value_or(0), *half["bus_bw"].number(),
                  result["in_place"]["bus_bw"].number(), !half["nwrong"].is_null()});
  }
  if (const auto fault = fault_in(run)) return Error{"the run " + fault->message};
  const auto wrong = (*report)["out_of_bounds"]["count"].number();
  if (!wrong) return Error{"the run ended before its closing summary"};
  if (*wrong != 0) return Error{"the run computed wrong values"};
  if ((*report)["average_bus_bandwidth"]["okay"].text() == "false")
    return Error{"the run failed its own NCCL_TESTS_MIN_BW check"};
  return std::vector<Run>{std::move(run)};
}

Result<std::vector<Measurement>> read_metrics(std::string_view output, const Value& options) {
  const auto runs = read_runs(output);
  if (!runs) return runs.error();
  const std::string& program = options["program"].text();
  const auto run = std::ranges::find_if(*runs, [&](const Run& each) { return each.program.starts_with(program); });
  if (run == runs->end()) return Error{fmt::format("the output names no run of {}", printable(program))};
  std::optional<std::uint64_t> size;
  if (!options["size"].is_null()) {
    const auto named = parse_bytes(options["size"].text());
    if (!named) return named.error();
    size = *named;
  }
  const auto row = run->row_at(size);
  if (!row) return row.error();
  const auto peak = std::ranges::max_element(run->rows, {}, [](const auto& each) { return each.second.busbw; });
  const std::string basis = run->basis(size.value_or(row->size));
  std::vector<Measurement> metrics{
      {.metric = "ranks", .value = static_cast<double>(run->host_of_rank.size())},
      {.metric = "hosts", .value = static_cast<double>(run->hosts().size())},
      {.metric = "runs", .value = static_cast<double>(runs->size())},
      {.metric = "size_bytes", .value = static_cast<double>(row->size)},
      {.metric = "busbw", .value = row->busbw, .basis = basis},
      {.metric = "peak_busbw", .value = peak->second.busbw},
  };
  if (row->busbw_in_place)
    metrics.push_back({.metric = "busbw_in_place", .value = *row->busbw_in_place, .basis = basis});
  return metrics;
}

}  // namespace

std::set<std::string> Run::hosts() const {
  std::set<std::string> names;
  for (const auto& [rank, host] : host_of_rank) names.insert(host);
  return names;
}

std::string Run::basis(std::uint64_t size) const {
  return fmt::format("{}, {}{}", format_bytes(size), count_of(host_of_rank.size(), "rank"),
                     groups.size() > 1 ? fmt::format(" in {} groups", groups.size()) : "");
}

Result<Row> Run::row_at(std::optional<std::uint64_t> size) const {
  if (!size) return rows.rbegin()->second;
  const auto above = rows.upper_bound(*size);
  if (above != rows.begin() && *size - std::prev(above)->first <= *size / 1000) return std::prev(above)->second;
  return Error{fmt::format("the run has no result at {}; its sizes go from {} to {}{}", format_bytes(*size),
                           format_bytes(rows.begin()->first), format_bytes(rows.rbegin()->first),
                           size_cap ? ", because GPU memory allowed only " + format_bytes(*size_cap) : "")};
}

Result<std::vector<Run>> read_runs(std::string_view printed) {
  const std::string output = with_tagged_lines_joined(without_colours(printed));
  if (trim(output).empty()) return Error{"the output is empty"};
  if (const auto failure = reported_failure(output)) return Error{"the run failed: " + *failure};
  const bool json = trim(output).starts_with('{') && !contains(output, "nThread ");
  return json ? read_json(output) : read_text(output);
}

std::set<std::string, std::less<>> rank_hosts(std::string_view output) {
  HostNames hosts;
  for (const auto& found : rank_line().search_all(output)) hosts.emplace(found[3]);
  return hosts;
}

std::optional<std::string> reported_failure(std::string_view output) {
  static const Pattern failure(
      R"((?:\S+: )?(?:Test (?:NCCL |CUDA |HIP )?failure|Test timeout|(?:NCCL|Cuda) failure \S+:\d+ ').*)");
  const auto found = failure.search(output);
  if (!found) return std::nullopt;
  return excerpt_of((*found)[0]);
}

}  // namespace nccl

Format nccl_tests_format() {
  return {.name = "nccl-tests",
          .summary = "all_reduce_perf and the other nccl-tests programs, as text or -J JSON",
          .metrics = {{"busbw", "GB/s", Better::higher, "Bus bandwidth out of place, at the largest or the named size"},
                      {"busbw_in_place", "GB/s", Better::higher, "The same in place"},
                      {"peak_busbw", "GB/s", Better::higher, "The best bus bandwidth out of place at any size"},
                      {"size_bytes", "B", Better::unknown, "The message size of busbw"},
                      {"ranks", "", Better::unknown, "GPUs that took part"},
                      {"hosts", "", Better::unknown, "Hosts that took part"},
                      {"runs", "", Better::unknown, "Runs in the output; the first is read unless `program` is set"}},
          .options = {"size", "program"},
          .read = nccl::read_metrics};
}

}  // namespace migrate::steps
