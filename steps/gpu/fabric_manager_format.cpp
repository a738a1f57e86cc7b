#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/common/readings.hpp"
#include "steps/framework/format.hpp"

namespace migrate::steps {
namespace {

Result<std::vector<Measurement>> read(std::string_view output, const Value& /*options*/) {
  static const Pattern entry(R"(\] \[([A-Z]+)\] \[tid \d+\] *(.*))");
  const auto entries = entry.search_all(output);
  if (trim(output).empty()) return Error{"the log is empty"};
  if (entries.empty()) return Error{"expected the fabric manager's log, and got: " + first_line(output)};
  std::size_t warnings = 0;
  std::size_t errors = 0;
  std::size_t fatal = 0;
  std::string last_error = "none";
  for (const auto& match : entries) {
    if (match[1].starts_with("WARN")) ++warnings;
    if (match[1] != "ERROR" && match[1] != "CRITICAL" && match[1] != "FATAL") continue;
    ++errors;
    if (contains(match[2], "NVSwitch fatal error")) ++fatal;
    last_error = first_line(match[2]);
  }
  Readings readings;
  readings.count("entries", entries.size());
  readings.count("warnings", warnings);
  readings.count("errors", errors);
  readings.count("fatal_errors", fatal);
  readings.add("last_error", last_error);
  return readings.take();
}

}  // namespace

Format gpu_fabric_manager_format() {
  return {.name = "fabricmanager",
          .summary = "The NVSwitch fabric manager's log, /var/log/fabricmanager.log",
          .metrics = {{"entries", "", Better::unknown, "Entries of any level"},
                      {"warnings", "", Better::lower, "Warnings"},
                      {"errors", "", Better::lower, "Errors, fatal or not"},
                      {"fatal_errors", "", Better::lower, "Fatal NVSwitch errors"},
                      {"last_error", "", Better::unknown, "The last error's text, or none"}},
          .read = read};
}

}  // namespace migrate::steps
