// What a burn-in's hosts and tools print, and the plot that the report reads back.

#include "steps/burn_in/record.hpp"
#include "steps/burn_in/tools.hpp"
#include "steps/burn_in/trace.hpp"
#include "tests/fuzz/target.hpp"

namespace migrate::fuzz {
namespace {

using namespace steps::burn_in;

const Target record("burn-in-record", [](std::string_view input) {
  const auto read = read_record(input);
  require(read ? !read->gpus.empty() : !read.error().message.empty(), "a record has GPUs, or a refusal its cause");
});

const Target tools("burn-in-tools", [](std::string_view input) {
  for (const Tool& tool : all_tools()) {
    const auto report = tool.read(input);
    require(report || !report.error().message.empty(), "a refusal gives its cause");
  }
});

const Target trace("burn-in-trace", [](std::string_view input) {
  const auto points = read_points(input);
  if (points) require(svg_of({{"", *points}}).find("nan") == std::string::npos, "every point can be drawn");
});

}  // namespace
}  // namespace migrate::fuzz
