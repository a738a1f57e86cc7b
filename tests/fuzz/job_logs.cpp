// What the workload kinds read besides the format training-log.

#include <cmath>

#include "steps/workload/progress.hpp"
#include "tests/fuzz/target.hpp"

namespace migrate::fuzz {
namespace {

using namespace steps::training;

const Target progress_record("progress-record", [](std::string_view input) {
  const auto written = progress_of(read_training_log(input, {}));
  const auto read_back = parse_record(to_record(written));
  require(read_back && read_back->losses.size() == written.losses.size(), "a log's record reads back");
  if (const auto progress = parse_record(input); progress && !progress->losses.empty())
    require(!std::isnan(band_around(progress->losses, 100, 10).margin), "a band has a margin");
});

}  // namespace
}  // namespace migrate::fuzz
