#include <fmt/core.h>

#include "base/text.hpp"
#include "steps/common/host_report.hpp"
#include "steps/common/numbers.hpp"
#include "steps/common/sections.hpp"
#include "steps/storage/fio_format.hpp"
#include "steps/storage/throughput.sh.hpp"

namespace migrate::steps {
namespace {

constexpr const char* kKey = "fio";

std::uint64_t total_bytes(const Params& params) {
  return params.bytes("size") * static_cast<std::uint64_t>(params.integer("jobs"));
}

Command command_for(const std::string& host, const Params& params) {
  return {.key = kKey,
          .host = host,
          .script = sectioned(embedded::steps_storage_throughput_sh),
          .env = {{"SCRATCH_PARENT", params.text("directory")},
                  {"SCRATCH_TYPE", params.text("filesystem")},
                  {"SCRATCH_KIB", std::to_string(total_bytes(params) / 1024)},
                  {"SCRATCH_JOBS", std::to_string(params.integer("jobs"))},
                  {"SCRATCH_SIZE", std::to_string(params.bytes("size"))},
                  {"SCRATCH_BLOCK", std::to_string(params.bytes("block_size"))},
                  {"SCRATCH_ENGINE", params.text("engine")},
                  {"SCRATCH_DEPTH", std::to_string(params.integer("depth"))},
                  {"SCRATCH_DIRECT", params.flag("direct") ? "1" : "0"},
                  {"SCRATCH_PATTERN", params.text("pattern") == "random" ? "rand" : ""}}};
}

Result<FioReport> report_of(const CommandResult& result, const Params& params) {
  const auto sections = Sections::read(result, "the storage test");
  if (!sections) return sections.error();
  const auto output = sections->output("fio", "fio");
  const CommandResult* fio = sections->find("fio");
  auto report = read_fio(fio != nullptr ? fio->out : "");
  if (!output) return !report && report.error().message.starts_with("fio: ") ? report.error() : output.error();
  if (!report) return report;
  const auto expected = static_cast<double>(total_bytes(params));
  if (report->write.bytes < expected || report->read.bytes < expected)
    return Error{fmt::format("fio did not write and read back all {}", format_bytes(total_bytes(params)))};
  return report;
}

Next next(const Context& context) {
  const Params& params = context.params;
  const std::string& host = context.hosts.front()->name;
  const auto* result = context.results.find(host, kKey);
  if (result == nullptr) return Round{{command_for(host, params)}};

  const std::string& directory = params.text("directory");
  const auto report = report_of(*result, params);
  if (!report) {
    return failure(host, fmt::format("{}: {}", directory, report.error().message),
                   "Check that fio is installed, and that the folder is mounted, writable and has room. Where the file "
                   "system refuses O_DIRECT, set `direct: false`.");
  }
  Done done;
  HostReport findings(done, host);
  for (const auto& [name, totals] : {std::pair{"read", report->read}, std::pair{"write", report->write}}) {
    findings.measure(fmt::format("{}_bytes_per_s", name), totals.bytes_per_s);
    findings.measure(fmt::format("{}_iops", name), totals.iops);
    const std::string floor = fmt::format("{}_at_least", name);
    if (!params.has(floor) || totals.bytes_per_s / 1e6 >= params.number(floor)) continue;
    findings.error(fmt::format("{} {}s at {:.0f} MB/s, below the {} MB/s required", directory, name,
                               totals.bytes_per_s / 1e6, format_number(params.number(floor))),
                   "Check this host's mount options and its link to the storage. If every host is slow, they share one "
                   "limit: set `batch: 1` to measure them one at a time.");
  }
  const std::string basis =
      fmt::format("{} {} blocks, {} at depth {}{}", params.text("pattern"), format_bytes(params.bytes("block_size")),
                  count_of(static_cast<std::size_t>(params.integer("jobs")), "job"), params.integer("depth"),
                  params.flag("direct") ? "" : ", cached");
  for (Measurement& measurement : done.measurements) measurement.basis = basis;
  return done;
}

std::optional<Error> check(const Params& params) {
  constexpr std::uint64_t kSector = 4096;
  constexpr std::uint64_t kLargestFile = std::uint64_t{1} << 44;
  if (!params.text("directory").starts_with('/')) return Error{"'directory' must be an absolute path"};
  const std::uint64_t block = params.bytes("block_size");
  const std::uint64_t size = params.bytes("size");
  if (block == 0 || block % kSector != 0) return Error{"'block_size' must be a multiple of 4KiB"};
  if (size == 0 || size % block != 0 || size > kLargestFile)
    return Error{"'size' must be a multiple of 'block_size', and at most 16TiB; write GiB rather than GB"};
  return check_ranges(params, {{"jobs", 1, 1024}, {"depth", 1, 4096}});
}

Names programs(const Params&) { return {"fio"}; }

}  // namespace

Kind storage_throughput_kind() {
  return {
      .name = "storage.throughput",
      .summary = "A file system writes and reads at its rate, in a scratch folder that is removed afterwards (fio)",
      .scope = Scope::each_host,
      .params =
          {{"directory", ParamType::text, "An existing folder on the file system to test", true},
           {"filesystem", ParamType::text, "The type that `df -T` must show there, such as lustre or nfs4"},
           {"read_at_least", ParamType::number, "The lowest read throughput that passes", false, {}, "MB/s"},
           {"write_at_least", ParamType::number, "The lowest write throughput that passes", false, {}, "MB/s"},
           {"size", ParamType::bytes, "What each job writes and reads back", false, "1GiB"},
           {"jobs", ParamType::integer, "Files worked on side by side", false, 4},
           {"block_size", ParamType::bytes, "The size of one read or write", false, "1MiB"},
           {"depth", ParamType::integer, "Operations in flight for each job", false, 16},
           {"pattern", ParamType::text, "The order of the blocks", false, "sequential", "", {"sequential", "random"}},
           {"direct", ParamType::flag, "Bypass the page cache", false, true},
           {"engine",
            ParamType::text,
            "fio's I/O engine",
            false,
            "libaio",
            "",
            {"libaio", "io_uring", "posixaio", "psync"}}},
      .metrics = {{"read_bytes_per_s", "B/s", Better::higher, "Read throughput of all jobs on the host"},
                  {"write_bytes_per_s", "B/s", Better::higher, "Write throughput of all jobs on the host"},
                  {"read_iops", "IOPS", Better::higher, "Reads a second"},
                  {"write_iops", "IOPS", Better::higher, "Writes a second"}},
      .tested_against = "the real tool (fio 3.33), and real captured output of 2.1 to 3.26",
      .next = next,
      .check = check,
      .programs = programs};
}

}  // namespace migrate::steps
