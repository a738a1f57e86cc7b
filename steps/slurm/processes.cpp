#include "steps/slurm/processes.hpp"

#include <fmt/core.h>

#include <set>

#include "base/text.hpp"

namespace migrate::steps::slurm {
namespace {

constexpr std::size_t kFields = 16;

std::optional<Process> process_from(const std::vector<std::string_view>& fields) {
  if (fields.size() != kFields) return std::nullopt;
  const auto pid = parse_integer(fields[3]);
  const auto parent = parse_integer(fields[4]);
  const auto start_time = parse_integer(fields[5]);
  const auto caught = parse_integer(fmt::format("0x{}", fields[6]));
  if (!pid || *pid <= 1 || !parent || !start_time || !caught) return std::nullopt;
  const bool under_torchrun = !fields[10].empty();
  return Process{.node = std::string(fields[1]),
                 .step = std::string(fields[2]),
                 .pid = *pid,
                 .parent = *parent,
                 .start_time = *start_time,
                 .caught = static_cast<std::uint32_t>(*caught),
                 .blocked_in = std::string(fields[7]),
                 .threads = std::string(fields[8]),
                 .rank = std::string(fields[9] == "/" ? "" : fields[9]),
                 .world_size = under_torchrun ? parse_integer(fields[11]) : std::nullopt,
                 .command_line_sum = std::string(fields[12]),
                 .name = printable(trim(fields[13])),
                 .executable = printable(fields[14]),
                 .program = printable(trim(fields[15]))};
}

}  // namespace

const std::map<std::string, Signal>& sendable_signals() {
  static const std::map<std::string, Signal> signals{
      {"HUP", Signal::hup},   {"INT", Signal::interrupt}, {"USR1", Signal::usr1}, {"USR2", Signal::usr2},
      {"TERM", Signal::term}, {"CONT", Signal::cont},     {"URG", Signal::urg}};
  return signals;
}

Result<std::vector<Process>> read_processes(std::string_view output, std::size_t node_count) {
  std::vector<Process> processes;
  std::set<std::string_view> answered;
  for (const auto line : split_lines(output)) {
    const auto fields = split(line, '\t');
    if (fields.size() == 2 && fields[0] == "end") answered.insert(fields[1]);
    // A site's task prolog may print lines of its own.
    if (fields.empty() || fields[0] != "process") continue;
    auto process = process_from(fields);
    if (!process) return Error{fmt::format("a line on its processes cannot be read: {}", excerpt_of(line, 200))};
    processes.push_back(std::move(*process));
  }
  if (answered.empty() || answered.size() != node_count)
    return Error{fmt::format("{} of its {} listed their processes", answered.size(), count_of(node_count, "node"))};
  return processes;
}

}  // namespace migrate::steps::slurm
