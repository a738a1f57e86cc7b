// What the workload kinds read besides the format training-log.

#include <cmath>

#include "steps/workload/progress.hpp"
#include "steps/workload/saved_steps.hpp"
#include "tests/fuzz/target.hpp"

namespace migrate::fuzz {
namespace {

using namespace steps::training;

const Target progress_record("progress-record", [](std::string_view input) {
  const auto written = progress_of(read_training_log(input, {}));
  const auto read_back = parse_record(to_record({{"", written}}));
  require(read_back && read_back->at("").losses.size() == written.losses.size(), "a log's record reads back");
  const auto tasks = parse_record(input);
  if (!tasks) return;
  for (const auto& [task, progress] : *tasks)
    if (!progress.losses.empty())
      require(!std::isnan(compare_losses(progress.losses, {{100, 1}}, 10).margin), "a comparison has a margin");
});

const Target saved_steps("saved-steps", [](std::string_view input) {
  const auto read = parse_saved_steps(input);
  if (read) require(parse_saved_steps(read->text())->by_task == read->by_task, "saved steps read back");
});

}  // namespace
}  // namespace migrate::fuzz
