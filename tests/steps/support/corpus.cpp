#include "tests/steps/support/corpus.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <set>
#include <sstream>
#include <stdexcept>

#include "base/text.hpp"
#include "steps/framework/catalog.hpp"

namespace migrate::steps {

void PrintTo(const Missing& missing, std::ostream* stream) { *stream << "missing: " << missing.reason; }

namespace test {
namespace {

std::string corpus_path(std::string_view name) { return "../shared/corpus/" + std::string(name); }

}  // namespace

std::string read_file(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

bool have_corpus() { return std::ifstream(corpus_path("SOURCES.tsv")).good(); }

std::vector<CorpusFile> corpus_files(std::string_view folder) {
  if (!have_corpus()) return {};
  const auto sources = read_file(corpus_path("SOURCES.tsv"));
  std::vector<CorpusFile> files;
  for (const auto line : split_lines(sources)) {
    if (!line.starts_with(std::string(folder) + "/")) continue;
    const auto fields = split(line, '\t');
    files.push_back({std::string(fields.front()), std::string(fields.back()), read_file(corpus_path(fields.front()))});
  }
  EXPECT_FALSE(files.empty()) << "the corpus has no folder " << folder;
  return files;
}

Reading Parsed::value(std::string_view metric, std::string_view subject) const {
  for (const auto& measurement : measurements)
    if (measurement.metric == metric && measurement.subject == subject) return measurement.value;
  return Missing{"not measured"};
}

Parsed parse_as(std::string_view format, std::string_view output, const Value& options) {
  const auto* found = find_format(format);
  if (found == nullptr) throw std::invalid_argument("there is no format " + std::string(format));
  auto measurements = found->read(output, options);
  if (!measurements) return {.error = measurements.error().message};
  std::set<std::string> seen;
  for (const auto& measurement : *measurements) {
    EXPECT_TRUE(found->metrics.empty() || std::ranges::count(found->metrics, measurement.metric, &MetricSpec::name) > 0)
        << format << " does not declare the metric " << measurement.metric;
    EXPECT_TRUE(seen.insert(measurement.metric + "\n" + measurement.subject).second)
        << format << " gives " << measurement.metric << " twice for '" << measurement.subject << "'";
  }
  return {.measurements = std::move(*measurements)};
}

}  // namespace test
}  // namespace migrate::steps
