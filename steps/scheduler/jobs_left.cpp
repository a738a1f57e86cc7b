#include "steps/scheduler/jobs_left.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace migrate::steps {

void judge_jobs_left(Procedure& procedure, const JobsLeft& left, const std::string& how_to_move) {
  const Names abandon = procedure.params().list("abandon");
  Words abandoned;
  Words waiting;
  std::string list;
  for (const auto& [id, line] : left) {
    (has(abandon, id) ? abandoned : waiting).push_back(line);
    list += line + "\n";
  }
  procedure.measure("left", static_cast<double>(waiting.size()));
  procedure.measure("abandoned", static_cast<double>(abandoned.size()));
  if (!left.empty()) procedure.done().artifacts.push_back({"jobs-left.txt", list});
  if (!abandoned.empty()) procedure.report(Severity::warning, "given up with this cluster: " + first_few(abandoned));
  if (!waiting.empty())
    procedure.fail(fmt::format("{} {} not moved: {}", count_of(waiting.size(), "job"),
                               waiting.size() == 1 ? "has" : "have", first_few(waiting)),
                   how_to_move + ", or list their ids in `abandon`. Then run the step again.");
}

ParamSpec abandon_param() {
  return {.name = "abandon", .type = ParamType::list, .help = "the ids of jobs that may be lost with it"};
}

std::vector<MetricSpec> jobs_left_metrics() {
  return {{.name = "left", .better = Better::lower, .help = "jobs that have not moved, less those abandoned"},
          {.name = "abandoned", .help = "jobs in `abandon` that are still there"}};
}

}  // namespace migrate::steps
