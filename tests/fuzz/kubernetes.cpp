// What a cluster says of its objects, and the manifests and rows that users write.

#include "base/json.hpp"
#include "base/text.hpp"
#include "steps/kubernetes/job_record.hpp"
#include "steps/kubernetes/manifest.hpp"
#include "steps/kubernetes/own_job.hpp"
#include "steps/kubernetes/placement.hpp"
#include "steps/kubernetes/references.hpp"
#include "steps/kubernetes/save_plan.hpp"
#include "steps/kubernetes/trial_job.hpp"
#include "tests/fuzz/target.hpp"

namespace migrate::fuzz {
namespace {

using namespace steps::kubernetes;

const Target manifest("kubernetes-manifest", [](std::string_view input) {
  const auto read = read_manifest(std::string(input));
  if (!read) return require(!read.error().message.empty(), "a refusal gives its cause");
  require(cleaned(cleaned(*read)) == cleaned(*read), "cleaning twice changes nothing");
  require(difference(*read, *read).empty(), "nothing differs from itself");
  references_of(mapped(*read, {.claims = {{"a", "b"}}, .node_labels = {{"a", ""}}}));
  with_environment(*read, Value::Map{{"A", "b"}});
  require(name_of(sized_for(*read, "run", {"n1"}, 8, {"p"})) == "run", "a run has its own name");
  kept_apart(*read, {"/data/a"}, Value::Map{{"a", "/data"}}, true);
  for (const Value& pod : pod_templates_of(*read)) {
    why_no_node_fits(pod, {*read});
    why_it_would_not_save(pod, {.signal = "TERM"});
    describe_pod(pod);
  }
});

const Target record("kubernetes-record", [](std::string_view input) {
  const auto read = parse_records(input);
  require(read ? static_cast<bool>(parse_records(to_text(*read))) : !read.error().message.empty(),
          "a record reads back");
  if (const auto id = parse_job_id(input)) require(id->text() == input, "an id reads back");
  if (const auto rows = parse_json(input)) job_kinds_with(*rows);
  replies_in({.out = std::string(input)});
});

}  // namespace
}  // namespace migrate::fuzz
