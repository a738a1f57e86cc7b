#pragma once

#include <string>
#include <vector>

#include "steps/framework/params.hpp"
#include "steps/kubernetes/tree.hpp"

// The table of job_kinds.yaml, with the user's own rows.
namespace migrate::steps::kubernetes {

// The field that stops a job.
struct SuspendField {
  std::string path;
  Value suspended = true;
  Value resumed = false;

  bool is_set_in(const Value& object) const { return at(object, path) == suspended; }
};

struct JobKind {
  std::string name;
  std::string resource;
  SuspendField suspend;
  std::string pod_label;  // has the job's name on each of its pods
  Names succeeded;        // types of condition
  Names failed;
};

struct QueueKind {
  std::string name;
  std::string resource;
  SuspendField suspend;
  std::string queue_label;
  std::string uid_label;  // has the job's uid on the queue's object
};

struct JobKinds {
  std::vector<JobKind> jobs;
  std::vector<QueueKind> queues;

  Result<JobKind> named(std::string_view kind) const;
  const QueueKind* queue_of(const Value& job) const;  // null for a job under none
};

Result<JobKinds> job_kinds_with(const Value& changes);
ParamSpec job_kinds_param();

}  // namespace migrate::steps::kubernetes
