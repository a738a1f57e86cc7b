#include "steps/kubernetes/own_job.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/assert.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "steps/kubernetes/job.hpp"
#include "steps/kubernetes/manifest.hpp"
#include "steps/kubernetes/pods.py.hpp"
#include "steps/kubernetes/run_job.py.hpp"
#include "steps/kubernetes/scheduler.hpp"

namespace migrate::steps::kubernetes {
namespace {

constexpr const char* kRunLabel = "migrate/run";
constexpr const char* kProgram = "@PROGRAM@";
constexpr Duration kBenchmarksWaitForNodes = std::chrono::minutes(30);

// A field such as `replicas` must be a number. A variable's value, and a word of a command, must be text.
Value with_figures(Value map, const Renames& figures, const Words& program) {
  const Value::Map entries = map.entries();
  for (const auto& [key, value] : entries) {
    if (const std::string figure = renamed(figures, value.text()); figure != value.text() && key != "value")
      map.set(key, Value::spelled_number(figure));
    if (!has(value.items(), Value(kProgram))) continue;
    Value::List words;
    for (const Value& word : value.items())
      append(words, word == Value(kProgram) ? Value::list_of(program).items() : Value::List{word});
    map.set(key, std::move(words));
  }
  return map;
}

// A field's requirement takes one value, so each node is a term.
Value one_on_each(Value pod, const std::string& name, const Names& nodes) {
  Value::List terms;
  for (const std::string& node : nodes) {
    const Value is_it = Value::Map{{"key", "metadata.name"}, {"operator", "In"}, {"values", Value::list_of({node})}};
    terms.emplace_back(Value::Map{{"matchFields", Value::List{is_it}}});
  }
  const Value apart = Value::Map{{"topologyKey", "kubernetes.io/hostname"},
                                 {"labelSelector", nested({"matchLabels", kRunLabel}, name)}};
  const std::string required = "requiredDuringSchedulingIgnoredDuringExecution";
  pod = merged(pod, nested({"metadata", "labels", kRunLabel}, name));
  pod = merged(pod, nested({"spec", "affinity", "nodeAffinity", required, "nodeSelectorTerms"}, std::move(terms)));
  return merged(pod, nested({"spec", "affinity", "podAntiAffinity", required}, Value::List{apart}));
}

Result<JobKind> kind_of(const Params& params, const Value& manifest) {
  const auto kinds = job_kinds_with(params.value("kinds"));
  return kinds ? kinds->named(manifest["kind"].text()) : kinds.error();
}

Value request_for(const Context& context, const Ranks& ranks) {
  const auto written = read_manifest(context.params.text("manifest"));
  const auto kind = written ? kind_of(context.params, *written) : written.error();
  MIGRATE_ASSERT(kind);
  const Names nodes = scheduler().node_names_of(ranks.nodes);
  const std::string unique =
      fmt::format("{} {} {}", context.started.time_since_epoch().count(), ranks.key, join(nodes, ","));
  const std::string name = "migrate-" + sha256(unique).substr(0, 10);
  return Value::Map{{"manifest", sized_for(*written, name, nodes, ranks.per_node, ranks.program)},
                    {"resource", kind->resource},
                    {"selector", kind->pod_label + "=" + name},
                    {"succeeded", Value::list_of(kind->succeeded)},
                    {"failed", Value::list_of(kind->failed)}};
}

const std::string& program() {
  static const std::string text =
      program_of({{"pods", embedded::steps_kubernetes_pods_py}, {"run_job", embedded::steps_kubernetes_run_job_py}});
  return text;
}

std::optional<Error> check_manifest(const Params& params) {
  if (params.text("context").empty()) return Error{"under Kubernetes, give 'context'"};
  if (!params.has("manifest")) return Error{"under Kubernetes, give the job's 'manifest', or a saved log"};
  const auto manifest = read_manifest(params.text("manifest"));
  if (const auto kind = manifest ? kind_of(params, *manifest) : manifest.error(); !kind) return kind.error();
  if (std::ranges::none_of(pod_templates_of(sized_for(*manifest, "a", {"a"}, 1, {})), gpus_of))
    return Error{"the manifest has no pod's template with GPUs among its limits"};
  return std::nullopt;
}

}  // namespace

Value sized_for(const Value& manifest, const std::string& name, const Names& nodes, std::int64_t gpus_per_node,
                const Words& program) {
  const Renames figures{{"@NODES@", std::to_string(nodes.size())},
                        {"@GPUS@", std::to_string(gpus_per_node)},
                        {"@RANKS@", std::to_string(std::ssize(nodes) * gpus_per_node)}};
  SiteMapping texts{.text = figures};
  append(texts.text, {{"@NAME@", name}, {kProgram, quoted(program)}});
  Value job = with_maps_changed(manifest,
                                [&](const Path&, Value map) { return with_figures(std::move(map), figures, program); });
  job = with_texts_changed(job, [&](const std::string& text) { return texts.rewritten(text); });
  job = merged(job, nested({"metadata", "name"}, name));
  return with_pod_templates_changed(
      job, [&](Value pod) { return gpus_of(pod) > 0 ? one_on_each(std::move(pod), name, nodes) : std::move(pod); });
}

ShellFunction start_ranks(const Context& context, const Ranks& ranks) {
  const Params& params = context.params;
  Value request = request_for(context, ranks);
  request.set("timed", false)
      .set("queue_seconds", seconds_in(params.duration("queue_wait")))
      .set("run_seconds", seconds_in(params.duration("time_limit")));
  return {fmt::format("start_ranks() {{ python3 -I - <<'END_OF_PROGRAM'\n{}END_OF_PROGRAM\n}}\n", program()),
          environment_for(params, std::move(request))};
}

Command benchmark(const Context& context, const HostList& nodes) {
  const Params& params = context.params;
  Value request = request_for(context, {"benchmark", nodes, params.integer("gpus_per_node"), params.list("arguments")});
  request.set("timed", true).set("queue_seconds", seconds_in(kBenchmarksWaitForNodes));
  return {.script = program(), .env = environment_for(params, std::move(request))};
}

std::vector<ParamSpec> own_job_params() {
  return {{.name = "manifest",
           .type = ParamType::file,
           .help = "under Kubernetes: the job, with @NODES@, @GPUS@, @RANKS@, @NAME@ and @PROGRAM@ to be filled in"}};
}

std::optional<Error> check_ranks(const Params& params) {
  if (auto error = check_manifest(params)) return error;
  if (!contains(params.text("manifest"), kProgram)) return Error{"the manifest must run @PROGRAM@"};
  return std::nullopt;
}

std::optional<Error> check_benchmark(const Params& params) {
  if (auto error = check_manifest(params)) return error;
  if (!params.has("gpus_per_node")) return Error{"under Kubernetes, give 'gpus_per_node'"};
  return std::nullopt;
}

}  // namespace migrate::steps::kubernetes
