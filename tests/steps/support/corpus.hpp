#pragma once

#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

#include "steps/framework/format.hpp"

namespace migrate::steps::test {

std::string read_file(const std::string& path);  // throws when it cannot; tests run in the repository's root

// A real tool's captured output, kept outside the repository in ../shared/corpus.
struct CorpusFile {
  std::string name;   // "dcgmi/diag-r1-legacy.json"
  std::string shows;  // the last column of SOURCES.tsv
  std::string text;
};

bool have_corpus();
std::vector<CorpusFile> corpus_files(std::string_view folder);  // empty without the corpus

// What a format made of some output.
struct Parsed {
  std::string error;  // empty when it was read
  std::vector<Measurement> measurements;

  // Missing when there is no such measurement. The empty subject is the output as a whole.
  Reading value(std::string_view metric, std::string_view subject = "") const;
};

// The test fails when a measurement is not one of the format's declared metrics, or occurs twice.
Parsed parse_as(std::string_view format, std::string_view output, const Value& options = {});

}  // namespace migrate::steps::test

namespace migrate::steps {
// Lets GoogleTest show a Reading.
void PrintTo(const Missing& missing, std::ostream* stream);
}  // namespace migrate::steps
