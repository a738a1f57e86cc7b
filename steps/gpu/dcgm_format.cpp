#include <fmt/core.h>

#include <algorithm>

#include "base/json.hpp"
#include "base/lists.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/common/readings.hpp"
#include "steps/framework/format.hpp"
#include "steps/gpu/dcgm.hpp"

namespace migrate::steps {
namespace gpu {
namespace {

// A status that is not known here is no pass.
DiagStatus status_of(const Value& result) {
  const auto word = to_lower(result["status"].text());
  if (word == "pass") return DiagStatus::passed;
  if (word == "warn") return DiagStatus::warned;
  if (word == "skip" || word == "not run") return DiagStatus::skipped;
  return DiagStatus::failed;
}

// One text in version 2, and later a list of texts or of maps.
std::string text_of(const Value& messages) {
  std::vector<std::string> texts;
  for (const auto& message : messages.items())
    texts.push_back((message.is_map() ? message["warning"] : message).text());
  return printable(messages.is_list() ? join(texts, " ") : messages.text());
}

// The reason for a skip is filed under `info`, which otherwise holds only measurements.
std::string reasons_in(const Value& result, DiagStatus status) {
  const std::string warnings = text_of(result["warnings"]);
  return warnings.empty() && status == DiagStatus::skipped ? text_of(result["info"]) : warnings;
}

// DCGM files its errors under `warnings`, and can say Pass for a test that never got to run.
bool reports_error(const Value& result) {
  static const Pattern could_not_run(R"((?i)\b(could ?n.?t|cannot|unable to|failed to|skipping)\b)");
  const auto numbered = [](const Value& warning) { return warning["error_id"].number().value_or(0) != 0; };
  return std::ranges::any_of(result["warnings"].items(), numbered) ||
         could_not_run.found_in(text_of(result["warnings"]));
}

std::vector<std::string> gpus_of(const Value& result) {
  std::vector<std::string> gpus;
  for (const char* key : {"gpu_ids", "gpu_id"})
    for (const auto id : split(result[key].text(), ','))
      if (parse_integer(trim(id))) gpus.emplace_back(trim(id));
  if (result["entity_group"].text() == "GPU" && result["entity_id"].number())
    gpus.push_back(result["entity_id"].text());
  return gpus;
}

DiagResult result_of(const std::string& category, const Value& test, const Value& entry) {
  DiagResult result{category, printable(test["name"].text()), status_of(entry), gpus_of(entry)};
  result.warnings = reasons_in(entry, result.status);
  // Version 4 gives a reason that concerns all the GPUs only once, in the summary.
  if (result.warnings.empty() && result.status != DiagStatus::passed)
    result.warnings = reasons_in(test["test_summary"], result.status);
  result.called_pass = result.status == DiagStatus::passed && reports_error(entry);
  if (result.called_pass) result.status = DiagStatus::failed;
  return result;
}

void add_test(const std::string& category, const Value& test, std::vector<DiagResult>& results) {
  std::vector<DiagResult> own;
  for (const auto& entry : test["results"].items()) own.push_back(result_of(category, test, entry));
  if (const auto& summary = test["test_summary"]; !summary.is_null()) {
    // Version 4 can fail or skip a test as a whole while every GPU passes.
    const DiagResult whole = result_of(category, test, summary);
    const bool plain_pass = whole.status == DiagStatus::passed && whole.warnings.empty();
    const auto says_the_same = [&](const DiagResult& one) {
      return one.status == whole.status && (whole.warnings.empty() || one.warnings == whole.warnings);
    };
    if (own.empty() || (!plain_pass && std::ranges::none_of(own, says_the_same))) own.push_back(whole);
  }
  if (own.empty()) own.push_back({category, printable(test["name"].text()), DiagStatus::skipped});
  append(results, own);
}

// Plain messages can come before the document and after it.
Result<Value> document_in(std::string_view output) {
  if (trim(output).empty()) return Error{"dcgmi printed nothing"};
  const auto start = output.find('{');
  if (start == std::string_view::npos)
    return Error{"expected the JSON of `dcgmi diag -j`, and got: " + first_line(output)};
  output.remove_prefix(start);
  auto document = parse_json(output.substr(0, output.rfind('}') + 1));
  if (!document) return Error{"the JSON of dcgmi is cut off or damaged: " + document.error().message};
  return document;
}

Result<std::vector<Measurement>> read(std::string_view output, const Value& /*options*/) {
  const auto diagnosis = read_diagnosis(output);
  if (!diagnosis) return diagnosis.error();
  Readings readings;
  readings.count("passed", diagnosis->count(DiagStatus::passed));
  readings.count("failed", diagnosis->count(DiagStatus::failed));
  readings.count("warned", diagnosis->count(DiagStatus::warned));
  readings.count("skipped", diagnosis->count(DiagStatus::skipped));
  readings.add("version", or_missing(diagnosis->version));
  return readings.take();
}

}  // namespace

std::string DiagResult::describe(std::string_view outcome) const {
  return fmt::format("DCGM's test '{}' {}{}{}", test, outcome, gpus.empty() ? "" : " on GPU " + join(gpus, ", "),
                     warnings.empty() ? "" : ": " + warnings);
}

std::size_t Diagnosis::count(DiagStatus status) const {
  return static_cast<std::size_t>(std::ranges::count(results, status, &DiagResult::status));
}

Result<Diagnosis> read_diagnosis(std::string_view output) {
  const auto document = document_in(output);
  if (!document) return document.error();
  const auto* root = document->find("DCGM Diagnostic");
  if (root == nullptr) root = document->find("DCGM GPU Diagnostic");
  if (root == nullptr) return Error{"the JSON holds no DCGM diagnostic"};
  Diagnosis diagnosis;
  for (const auto* place : {root, &*document, &(*document)["metadata"]}) {
    if (const auto* error = place->find("runtime_error"))
      return Error{"the diagnostic could not run: " + first_line(error->text())};
    if (const auto* version = place->find("version")) diagnosis.version = version->text();
  }
  for (const auto& category : (*root)["test_categories"].items())
    for (const auto& test : category["tests"].items()) add_test(category["category"].text(), test, diagnosis.results);
  if (diagnosis.count(DiagStatus::skipped) == diagnosis.results.size()) return Error{"the diagnostic ran no test"};
  return diagnosis;
}

}  // namespace gpu

Format gpu_dcgm_format() {
  return {.name = "dcgm-diag",
          .summary = "`dcgmi diag -j`, versions 2 to 4. A result is one test on one GPU, or on the host",
          .metrics = {{"passed", "", Better::higher, "Results that passed"},
                      {"failed", "", Better::lower, "Results that failed"},
                      {"warned", "", Better::lower, "Results that ended in a warning"},
                      {"skipped", "", Better::lower, "Results that were skipped or not run"},
                      {"version", "", Better::unknown, "DCGM's version"}},
          .read = gpu::read};
}

}  // namespace migrate::steps
