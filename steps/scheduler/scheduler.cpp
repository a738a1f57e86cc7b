#include "steps/scheduler/scheduler.hpp"

#include <algorithm>

#include "base/assert.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "steps/common/host_names.hpp"
#include "steps/kubernetes/job_kinds.hpp"
#include "steps/kubernetes/kubectl.hpp"
#include "steps/kubernetes/own_job.hpp"
#include "steps/kubernetes/scheduler.hpp"
#include "steps/slurm/scheduler.hpp"
#include "steps/slurm/submission.hpp"

namespace migrate::steps {
namespace {

constexpr const char* kNoJobs = "none";

}  // namespace

std::string id_list(const Names& ids) { return ids.empty() ? kNoJobs : join(ids, ","); }

Names ids_in(const Value& lists) {
  Names ids;
  for (const std::string& list : leaves_of(lists))
    for (const auto id : split(list, ','))
      if (!id.empty() && id != kNoJobs) ids.emplace_back(id);
  return ids;
}

std::string Scheduler::node_name_of(const Host& host) const {
  return text_variable(host, node_variable).value_or(host.name);
}

Names Scheduler::node_names_of(const HostList& hosts) const {
  Names names;
  names.reserve(hosts.size());
  for (const Host* host : hosts) names.push_back(node_name_of(*host));
  return names;
}

const std::vector<const Scheduler*>& all_schedulers() {
  static const std::vector<const Scheduler*> all{&slurm::scheduler(), &kubernetes::scheduler()};
  return all;
}

const Scheduler* find_scheduler(std::string_view name, bool has_context) {
  if (name.empty()) return has_context ? &kubernetes::scheduler() : &slurm::scheduler();
  const auto found = std::ranges::find(all_schedulers(), name, &Scheduler::name);
  return found == all_schedulers().end() ? nullptr : *found;
}

std::vector<ParamSpec> scheduler_params() {
  std::vector<ParamSpec> specs{{.name = "scheduler",
                                .help = "kubernetes where a `context` is given, and else slurm",
                                .choices = names_of(all_schedulers())}};
  append(specs, kubernetes::cluster_params(kubernetes::Use::perhaps));
  specs.push_back(kubernetes::job_kinds_param());
  return specs;
}

const Scheduler& scheduler_of(const Params& params) {
  const Scheduler* found = find_scheduler(params.text("scheduler"), params.has("context"));
  MIGRATE_ASSERT(found != nullptr);
  return *found;
}

std::vector<ParamSpec> rank_job_params() {
  std::vector<ParamSpec> specs = scheduler_params();
  append(specs, kubernetes::own_job_params());
  return specs;
}

std::vector<ParamSpec> benchmark_job_params() {
  std::vector<ParamSpec> specs = slurm::submission_params(false);
  append(specs, rank_job_params());
  return specs;
}

ParamSpec wait_param(std::string help, const char* fallback) {
  return {.name = "wait", .type = ParamType::duration, .help = std::move(help), .fallback = fallback};
}

}  // namespace migrate::steps
