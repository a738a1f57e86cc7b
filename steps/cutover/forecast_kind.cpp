#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/figures.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "steps/common/procedure.hpp"
#include "steps/cutover/look_at_folders.py.hpp"
#include "steps/cutover/stop_time.hpp"

namespace migrate::steps {
namespace {

using namespace cutover;

constexpr double kBytesPerGigabit = 1e9 / 8;

struct SizedJob {
  std::string name;
  std::string folder;
  double bytes = 0;
};

// A job without a size has been left behind.
std::vector<SizedJob> sized_jobs(Procedure& procedure) {
  const Value jobs = procedure.need(parse_json(procedure.params().text("jobs")), "Give `jobs` of a slurm.select step.");
  const Value& sizes = procedure.params().value("sizes");
  std::vector<SizedJob> sized;
  for (const Value& job : jobs.items()) {
    for (const std::string& key : {job["name"].text(), job["name"].text() + "#" + job["id"].text()}) {
      if (const Words size = leaves_of(sizes[key]); !size.empty())
        sized.push_back({key, job["to"].text(), parse_number(size.front()).value_or(0)});
    }
  }
  return sized;
}

Value look_at_folders(Procedure& procedure, const std::vector<SizedJob>& jobs) {
  Value::List folders;
  for (const SizedJob& job : jobs) folders.emplace_back(job.folder);
  const auto& result = procedure.run({.key = "folders",
                                      .script = std::string(embedded::steps_cutover_look_at_folders_py),
                                      .env = {{"FOLDERS", to_json(folders)}}});
  const std::string remedy = "This host needs python3, and the jobs' storage.";
  if (const auto trouble = trouble_with(result, "python3")) procedure.fail(*trouble, remedy);
  Value seen = procedure.need(parse_json(result.out), remedy);
  if (seen.items().size() != jobs.size()) procedure.fail("the look at the jobs' folders left some out", remedy);
  return seen;
}

void require_room(Procedure& procedure, const std::vector<SizedJob>& jobs, const Value::List& folders) {
  std::map<std::string, double> needed;  // by file system
  for (std::size_t index = 0; index < jobs.size(); ++index)
    needed[folders[index]["device"].text()] += jobs[index].bytes;
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    const double bytes = std::exchange(needed[folders[index]["device"].text()], 0);
    const double free = folders[index]["free"].number().value_or(0);
    if (bytes <= free) continue;
    procedure.report(Severity::error,
                     fmt::format("the next checkpoints need {} where {} is, and {} is free", format_byte_figure(bytes),
                                 jobs[index].folder, format_byte_figure(free)),
                     "Make room, or move fewer jobs in this wave.");
  }
}

Assumed assumed_by(const Params& params) {
  Assumed assumed{.link_bytes_per_second = params.number("rate") * kBytesPerGigabit,
                  .save = seconds_in(params.duration("save_time")),
                  .start = seconds_in(params.duration("start_time"))};
  for (const std::string& measured : leaves_of(params.value("measured_rate")))
    if (const double bits = parse_number(measured).value_or(0); bits > 0) assumed.link_bytes_per_second = bits / 8;
  if (params.has("bandwidth")) assumed.cap_bytes_per_second = params.number("bandwidth") * kBytesPerGigabit;
  return assumed;
}

std::string in_words(double seconds) { return format_duration(std::chrono::seconds(std::llround(std::ceil(seconds)))); }

void forecast(Procedure& procedure) {
  const Params& params = procedure.params();
  const std::vector<SizedJob> jobs = sized_jobs(procedure);
  if (jobs.empty()) procedure.fail("no job is left to move", "Take one through again, or remove the wave.");
  const Value folders = look_at_folders(procedure, jobs);
  require_room(procedure, jobs, folders.items());
  std::vector<JobFigures> figures;
  Names unrehearsed;
  for (const SizedJob& job : jobs) {
    const Value& times = folders.items()[figures.size()]["times"];
    figures.push_back({job.bytes, times["copy"].number(), times["verify"].number(), times["start"].number()});
    if (!figures.back().start) unrehearsed.push_back(job.name);
  }
  const StopTime time = stop_time_of(figures, assumed_by(params));
  procedure.report(Severity::note,
                   fmt::format("{} will be stopped for about {}: {} to save, {} to copy, {} to verify and {} to start",
                               count_of(jobs.size(), "job"), in_words(time.total()), in_words(time.save),
                               in_words(time.copy), in_words(time.verify), in_words(time.start)));
  if (!unrehearsed.empty())
    procedure.report(Severity::note, fmt::format("no rehearsal has started {}, so the time for that is assumed",
                                                 first_few(unrehearsed)));
  const double total = std::ceil(time.total());
  procedure.measure("downtime", total);
  procedure.measure("rehearsed", static_cast<double>(jobs.size() - unrehearsed.size()));
  double spent = 0;
  for (const SizedJob& job : jobs)
    spent = std::max(spent, std::ceil(params.value("spent")[job.name].number().value_or(0)));
  if (spent > 0)
    procedure.report(Severity::note, fmt::format("earlier attempts have already cost a job {}", in_words(spent)));
  if (params.has("budget")) procedure.measure("budget_to_spare", seconds_in(params.duration("budget")) - spent - total);
  if (!params.has("window_end")) return;
  const Time start = params.has("window_start") ? std::max(procedure.now(), *parse_time(params.text("window_start")))
                                                : procedure.now();
  procedure.measure("window_to_spare", std::floor(seconds_in(*parse_time(params.text("window_end")) - start)) - total);
}

std::optional<Error> check(const Params& params) {
  for (const char* name : {"window_start", "window_end"})
    if (const auto time = parse_time(params.text(name)); params.has(name) && !time) return time.error();
  for (const char* name : {"rate", "bandwidth"})
    if (params.has(name) && params.number(name) <= 0) return Error{fmt::format("'{}' must be above 0", name)};
  return std::nullopt;
}

}  // namespace

Kind cutover_forecast_kind() {
  using enum ParamType;
  return {
      .name = "cutover.forecast",
      .summary = "Forecasts how long a wave's jobs will be stopped, and proves that their next checkpoints have room",
      .params = {{.name = "jobs", .help = "`jobs` of a slurm.select step", .required = true},
                 {.name = "sizes",
                  .type = data,
                  .help = "all the `bytes` of a checkpoint.latest step over those",
                  .required = true},
                 {.name = "measured_rate",
                  .type = data,
                  .help = "all the `bits_per_s` of a net.throughput step, if it ran"},
                 {.name = "rate",
                  .type = number,
                  .help = "of the link, where it was not measured",
                  .fallback = 1,
                  .unit = "Gb/s"},
                 {.name = "bandwidth", .type = number, .help = "the cap on each copy", .unit = "Gb/s"},
                 {.name = "save_time", .type = duration, .help = "for the slowest job to save", .fallback = "1m"},
                 {.name = "start_time",
                  .type = duration,
                  .help = "for a job that no rehearsal has started",
                  .fallback = "2m"},
                 {.name = "budget", .type = duration, .help = "the downtime that was agreed"},
                 {.name = "spent", .type = data, .help = "what earlier attempts have used of it: downtime.so_far"},
                 {.name = "window_start", .help = "the earliest that the jobs are stopped"},
                 {.name = "window_end", .help = "when they must run again"}},
      .metrics =
          {{.name = "downtime", .unit = "s", .better = Better::lower, .help = "of the job that is stopped longest"},
           {.name = "rehearsed", .better = Better::higher, .help = "the jobs that a rehearsal has started"},
           {.name = "budget_to_spare",
            .unit = "s",
            .better = Better::higher,
            .help = "below zero when it does not fit"},
           {.name = "window_to_spare",
            .unit = "s",
            .better = Better::higher,
            .help = "likewise, for a move that begins as early as it may"}},
      .tested_against = "moves in the lab",
      .next = follow<forecast>,
      .check = check,
      .programs = [](const Params&) { return Names{"python3"}; },
  };
}

}  // namespace migrate::steps
