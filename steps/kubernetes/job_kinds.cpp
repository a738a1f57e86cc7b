#include "steps/kubernetes/job_kinds.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/assert.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "base/yaml_parser.hpp"
#include "steps/kubernetes/job_kinds.yaml.hpp"
#include "steps/kubernetes/kubectl.hpp"

namespace migrate::steps::kubernetes {
namespace {

const Value& shipped_rows() {
  static const Value rows = [] {
    Diagnostics diagnostics;
    const SourceFile file{"", std::string(embedded::steps_kubernetes_job_kinds_yaml)};
    const auto tree = parse_yaml(std::make_shared<const SourceFile>(file), diagnostics);
    MIGRATE_ASSERT(tree && diagnostics.empty());
    return value_of(*tree);
  }();
  return rows;
}

std::optional<std::string> fault_in(const Value& row) {
  static const Names known{"resource",  "suspend", "suspended",   "resumed",  "pod_label",
                           "succeeded", "failed",  "queue_label", "uid_label"};
  static const Pattern field(R"(\Aspec(\.[\w-]+)+\z)");
  static const Pattern label(R"(\A[\w./-]+\z)");
  for (const auto& [key, value] : row.entries())
    if (!has(known, key)) return fmt::format("has no key '{}'.{}", key, did_you_mean(key, known));
  if (!is_object_name(row["resource"].text())) return "needs a `resource`, such as rayjobs.ray.io";
  if (!field.found_in(row["suspend"].text())) return "needs the field that stops it as `suspend`, such as spec.suspend";
  const bool is_flag = row["suspended"].is_null() || row["suspended"].type() == Value::Type::boolean;
  if (!is_flag && (!row["suspended"].is_scalar() || !row["resumed"].is_scalar()))
    return "needs single values as `suspended` and `resumed`";
  for (const std::string& key : row["queue_label"].is_null() ? Names{"pod_label"} : Names{"queue_label", "uid_label"})
    if (!label.found_in(row[key].text())) return fmt::format("needs the name of a label as `{}`", key);
  return std::nullopt;
}

SuspendField field_of(const Value& row) {
  const Value suspended = row["suspended"].is_null() ? Value(true) : row["suspended"];
  return {row["suspend"].text(), suspended,
          row["resumed"].is_null() ? Value(suspended != Value(true)) : row["resumed"]};
}

Names conditions_in(const Value& given, Names usual) { return given.is_null() ? std::move(usual) : leaves_of(given); }

}  // namespace

Result<JobKind> JobKinds::named(std::string_view kind) const {
  const auto found = std::ranges::find(jobs, kind, &JobKind::name);
  if (found != jobs.end()) return *found;
  return Error{
      fmt::format("the kind {} is none of {}; give it a row in `kinds`", printable(kind), join(names_of(jobs), ", "))};
}

const QueueKind* JobKinds::queue_of(const Value& job) const {
  const auto found = std::ranges::find_if(
      queues, [&](const QueueKind& queue) { return !job["metadata"]["labels"][queue.queue_label].is_null(); });
  return found == queues.end() ? nullptr : &*found;
}

Result<JobKinds> job_kinds_with(const Value& changes) {
  if (!changes.is_null() && !changes.is_map()) return Error{"'kinds' must be a map from kinds of job to their rows"};
  const Value rows = changes.is_null() ? shipped_rows() : merged(shipped_rows(), changes);
  JobKinds kinds;
  for (const auto& [name, row] : rows.entries()) {
    if (const auto fault = fault_in(row)) return Error{fmt::format("in 'kinds', {} {}", name, *fault)};
    if (row["queue_label"].is_null()) {
      kinds.jobs.push_back({name, row["resource"].text(), field_of(row), row["pod_label"].text(),
                            conditions_in(row["succeeded"], {"Complete", "Completed", "Succeeded"}),
                            conditions_in(row["failed"], {"Failed"})});
    } else {
      kinds.queues.push_back(
          {name, row["resource"].text(), field_of(row), row["queue_label"].text(), row["uid_label"].text()});
    }
  }
  return kinds;
}

ParamSpec job_kinds_param() {
  return {.name = "kinds",
          .type = ParamType::data,
          .help = "your own kinds of Kubernetes job, and changes to the shipped ones"};
}

}  // namespace migrate::steps::kubernetes
