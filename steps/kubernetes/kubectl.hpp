#pragma once

#include <optional>
#include <string>
#include <vector>

#include "steps/checkpoint/host_program.hpp"
#include "steps/common/procedure.hpp"
#include "steps/kubernetes/tree.hpp"

// Talks to one cluster through kubectl on the step's host. Secrets are taken out of every reply on that host.
namespace migrate::steps::kubernetes {

inline constexpr const char* kTestedAgainst = "real API servers and controllers (1.34), with a simulated kubelet";
inline constexpr const char* kCheckKubectl =
    "See that kubectl works on that host with this `context`, for the account that SSH logs in as.";

enum class Use { always, perhaps };
// `context`, `kubeconfig` and `kubectl`.
std::vector<ParamSpec> cluster_params(Use use = Use::always);
Names cluster_programs(const Params& params);  // for Kind::programs

// A script of those modules, which may import kubectl.py. It finds `request` in kubectl.REQUEST.
std::string program_of(checkpoint::PythonModules modules);
Variables environment_for(const Params& params, Value request);

struct Call {
  Words words;  // with --output=json, the reply has objects
  Value input;  // for --filename=-
  Words keep;   // the only fields of each object that come back, such as "status.phase"; none for all
};

struct Reply {
  enum class Outcome {
    ok,
    not_found,
    unserved,  // the cluster has no such type of resource
    denied,    // to this account
    failed,
  };
  Outcome outcome = Outcome::failed;
  Value::List objects;  // of a Secret or a ConfigMap, only its name and its `keys`
  std::string text;
  std::string complaint;  // kubectl's errors and warnings

  bool ok() const { return outcome == Outcome::ok; }
};

// The calls run side by side. The caller gives the command its key and host.
Command kubectl_command(const Params& params, Effect effect, const std::vector<Call>& calls);
Result<std::vector<Reply>> replies_in(const CommandResult& result);

// These fail the step only when kubectl could not be run.
std::vector<Reply> ask_all(Procedure& procedure, std::string key, Effect effect, const std::vector<Call>& calls);
Reply ask(Procedure& procedure, std::string key, Effect effect, const Call& call);
// For an undo: what an attempt got the first time that it asked under that key. Empty if it never got an answer.
std::vector<Reply> first_replies(const Procedure& procedure, const Results& attempt, const std::string& key);
// Fails the step unless the reply is ok. `doing` completes "cannot ...".
Value::List objects_in(Procedure& procedure, const Reply& reply, std::string_view doing);

struct ObjectName {
  std::string resource;  // "jobs.batch"
  std::string space;     // its namespace; empty for one that has none
  std::string name;

  std::string text() const;
};

Call getting(const ObjectName& object, Words keep = {});
// An empty `space` is all namespaces, and an empty `selector` all objects.
Call listing(const std::string& resource, const std::string& space, const std::string& selector, Words keep = {});
enum class Creation { real, dry_run };
Call creating(const Value& manifest, Creation creation);
// It returns at once. The object stays until its pods have gone, and have given back their GPUs.
Call deleting(const ObjectName& object);

std::optional<Value> find_object(Procedure& procedure, const ObjectName& object);
// A merge patch of the object that has this uid. kubectl's word is no proof, so the object is read again and given.
Value patch_and_read_back(Procedure& procedure, std::string key, const ObjectName& object, const std::string& uid,
                          const Value& patch);

bool is_object_name(std::string_view text);

}  // namespace migrate::steps::kubernetes
