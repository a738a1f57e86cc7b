#include "steps/kubernetes/kubectl.hpp"

#include <fmt/core.h>

#include "base/json.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/kubernetes/calls.py.hpp"
#include "steps/kubernetes/kubectl.py.hpp"
#include "steps/scheduler/withheld.py.hpp"

namespace migrate::steps::kubernetes {
namespace {

Reply::Outcome outcome_of(const Value& reply) {
  using enum Reply::Outcome;
  static const Pattern denial(R"(\(Forbidden\).* cannot \w+ resource )");
  const std::string& complaint = reply["err"].text();
  if (reply["code"].text() == "0") return ok;
  if (contains(complaint, "the server doesn't have a resource type") || contains(complaint, "no matches for kind"))
    return unserved;
  if (denial.found_in(complaint)) return denied;
  return contains(complaint, "Error from server (NotFound)") ? not_found : failed;
}

// kubectl logs each failed try before it says what is wrong.
std::string complaint_in(std::string_view errors) {
  static const Pattern log_line(R"(\A[EWI]\d{4} )");
  Names lines;
  for (const auto line : split_lines(errors))
    if (!log_line.found_in(line) && !trim(line).empty()) lines.emplace_back(trim(line));
  return excerpt_of(lines.empty() ? errors : join(lines, " "), 900);
}

Words within(Words words, const std::string& space) {
  if (!space.empty()) words.push_back("--namespace=" + space);
  return words;
}

}  // namespace

std::vector<ParamSpec> cluster_params(Use use) {
  return {{.name = "context", .help = "the Kubernetes cluster: kubectl's context", .required = use == Use::always},
          {.name = "kubeconfig", .help = "the file on the step's host that has it; else kubectl's own"},
          {.name = "kubectl", .type = ParamType::list, .help = "the program, such as [k3s, kubectl]; else kubectl"}};
}

Names cluster_programs(const Params& params) {
  return {"python3", params.list("kubectl").empty() ? "kubectl" : params.list("kubectl").front()};
}

std::string program_of(checkpoint::PythonModules modules) {
  modules.insert(modules.begin(), {{"withheld", embedded::steps_scheduler_withheld_py},
                                   {"kubectl", embedded::steps_kubernetes_kubectl_py}});
  return checkpoint::bundled(modules);
}

Variables environment_for(const Params& params, Value request) {
  request.set("kubectl", Value::list_of(params.list("kubectl").empty() ? Words{"kubectl"} : params.list("kubectl")));
  request.set("context", params.text("context")).set("kubeconfig", params.text("kubeconfig"));
  return {{"KUBE_REQUEST", to_json(request)}};
}

Command kubectl_command(const Params& params, Effect effect, const std::vector<Call>& calls) {
  static const std::string script = program_of({{"calls", embedded::steps_kubernetes_calls_py}});
  Value::List list;
  for (const Call& call : calls) {
    list.emplace_back(
        Value::Map{{"words", Value::list_of(call.words)}, {"input", call.input}, {"keep", Value::list_of(call.keep)}});
  }
  return {.effect = effect,
          .script = script,
          .env = environment_for(params, Value::Map{{"calls", std::move(list)}}),
          .max_output = std::uint64_t{64} << 20};
}

Result<std::vector<Reply>> replies_in(const CommandResult& result) {
  if (const auto trouble = trouble_with(result, "kubectl")) return Error{*trouble};
  const auto report = parse_json(result.out);
  if (!report || (*report)["replies"].items().empty()) return Error{"kubectl's answer is cut off"};
  std::vector<Reply> replies;
  for (const Value& reply : (*report)["replies"].items())
    replies.push_back(
        {outcome_of(reply), reply["objects"].items(), reply["text"].text(), complaint_in(reply["err"].text())});
  return replies;
}

std::vector<Reply> ask_all(Procedure& procedure, std::string key, Effect effect, const std::vector<Call>& calls) {
  if (calls.empty()) return {};
  if (procedure.params().text("context").empty())
    procedure.fail("no Kubernetes context is given", "Give `context`. kubectl's current one is never used.");
  Command command = kubectl_command(procedure.params(), effect, calls);
  command.key = std::move(key);
  auto replies = procedure.need(replies_in(procedure.run(std::move(command))), kCheckKubectl);
  if (replies.size() != calls.size()) procedure.fail("kubectl's answer is cut off", kCheckKubectl);
  return replies;
}

Reply ask(Procedure& procedure, std::string key, Effect effect, const Call& call) {
  return ask_all(procedure, std::move(key), effect, {call}).front();
}

std::vector<Reply> first_replies(const Procedure& procedure, const Results& attempt, const std::string& key) {
  const CommandResult* result = attempt.find(procedure.host(), key + "-1");
  auto replies = result == nullptr ? Error{} : replies_in(*result);
  return replies ? std::move(*replies) : std::vector<Reply>{};
}

Value::List objects_in(Procedure& procedure, const Reply& reply, std::string_view doing) {
  if (reply.ok()) return reply.objects;
  procedure.fail(fmt::format("cannot {} in {}: {}", doing, procedure.params().text("context"), reply.complaint),
                 reply.outcome == Reply::Outcome::denied
                     ? "Give that account the role in the shipped runbook's kubernetes/rights.yaml."
                     : kCheckKubectl);
}

std::string ObjectName::text() const {
  return fmt::format("{} {}{}{}", resource.substr(0, resource.find('.')), space, space.empty() ? "" : "/", name);
}

Call getting(const ObjectName& object, Words keep) {
  Words words = within({"get", "--output=json"}, object.space);
  append(words, {"--", object.resource, object.name});
  return {.words = std::move(words), .keep = std::move(keep)};
}

Call listing(const std::string& resource, const std::string& space, const std::string& selector, Words keep) {
  Words words{"get", "--output=json", space.empty() ? "--all-namespaces" : "--namespace=" + space};
  if (!selector.empty()) words.push_back("--selector=" + selector);
  append(words, {"--", resource});
  return {.words = std::move(words), .keep = std::move(keep)};
}

Call creating(const Value& manifest, Creation creation) {
  Words words{"create", "--output=json", "--validate=strict", "--filename=-"};
  if (creation == Creation::dry_run) words.emplace_back("--dry-run=server");
  return {.words = std::move(words), .input = manifest, .keep = {"metadata"}};
}

Call deleting(const ObjectName& object) {
  Words words = within({"delete", "--cascade=foreground", "--wait=false", "--ignore-not-found"}, object.space);
  append(words, {"--", object.resource, object.name});
  return {.words = std::move(words)};
}

std::optional<Value> find_object(Procedure& procedure, const ObjectName& object) {
  const Reply reply = ask(procedure, "get", Effect::read, getting(object));
  if (reply.outcome == Reply::Outcome::not_found) return std::nullopt;
  const Value::List objects = objects_in(procedure, reply, "read " + object.text());
  if (objects.size() != 1) procedure.fail("kubectl printed nothing of " + object.text(), kCheckKubectl);
  return objects.front();
}

Value patch_and_read_back(Procedure& procedure, std::string key, const ObjectName& object, const std::string& uid,
                          const Value& patch) {
  // With the uid in it, the server refuses the patch for another object of that name.
  Value own = patch;
  own.set("metadata", Value(patch["metadata"]).set("uid", uid));
  Words words = within({"patch", "--type=merge", "--patch=" + to_json(own)}, object.space);
  append(words, {"--", object.resource, object.name});
  const Reply reply = ask(procedure, std::move(key), Effect::idempotent, {.words = std::move(words)});
  objects_in(procedure, reply, "patch " + object.text());
  auto now = find_object(procedure, object);
  if (!now || !shows(*now, own))
    procedure.fail(fmt::format("{} does not show the patch {}{}{}", object.text(), to_json(patch),
                               reply.complaint.empty() ? "" : ": ", reply.complaint),
                   "Check that its kind has that field, and that no controller or webhook sets it back.");
  return std::move(*now);
}

bool is_object_name(std::string_view text) {
  static const Pattern name(R"(\A[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?\z)");
  return name.found_in(text);
}

}  // namespace migrate::steps::kubernetes
