#pragma once

#include <optional>
#include <string>
#include <vector>

#include "steps/kubernetes/job_kinds.hpp"
#include "steps/kubernetes/pods.hpp"
#include "steps/scheduler/scheduler.hpp"

// A job of any kind in the table, with its pods.
namespace migrate::steps::kubernetes {

// Annotations, by which another operator or a later step sees what has been done to a job.
inline const std::string kSuspendedMark = "migrate/suspended";  // when; or kHeld, for one that did not run
inline const std::string kHeld = "held";
inline const std::string kMovedMark = "migrate/moved";
inline const std::string kOriginMark = "migrate/origin";  // the uid that it had on the old cluster
inline const std::string kTrialMark = "migrate/trial";

inline constexpr const char* kStopTheOldCopy =
    "Suspend or delete it here, and find what started it. The two runs have each written their own checkpoints.";

inline constexpr std::string_view kPodsPrefix = "pods:";  // of a log's place

struct JobId {
  std::string space;
  std::string kind;
  std::string name;

  std::string text() const { return space + "/" + kind + "/" + name; }
  Value facts() const;  // for rules
};

Result<JobId> parse_job_id(std::string_view text);
Result<std::vector<JobId>> parse_job_ids(const Value& tree);  // as ids_in() takes them

struct Job {
  enum class State { running, waiting, succeeded, failed };  // waiting: no pod runs, as while it is suspended

  JobKind kind;
  std::optional<QueueKind> queue;
  Value object;
  Value::List pods;

  JobId id() const { return {namespace_of(object), kind.name, name_of(object)}; }
  std::string label() const { return id().text(); }
  const std::string& uid() const { return uid_of(object); }
  ObjectName address() const { return {kind.resource, namespace_of(object), name_of(object)}; }
  Value facts() const { return id().facts(); }

  State state() const;
  bool has_ended() const { return state() == State::succeeded || state() == State::failed; }
  bool has_mark(const std::string& mark) const { return !annotation_of(object, mark).empty(); }
  bool owns(const Value& pod) const;
  std::string pod_selector() const;
  std::string log_place() const;
  Value::List live_pods() const;
  Value::List trainer_pods() const;  // the running ones that have GPUs, or all that run if none has
  Names nodes() const;
  std::int64_t gpus() const;
  JobHealth health() const;
};

JobHealth health_of(const JobId& id, const std::optional<Job>& job);  // dead for one that is not there

JobKinds job_kinds_of(Procedure& procedure);

// What a listing can be narrowed to, which spares the API server. Empty is all.
struct Search {
  Names spaces;
  Names kinds;
};

// Every job that is not part of another, with its pods' states. `other_pods` gets the live pods of none.
std::vector<Job> list_jobs(Procedure& procedure, const Search& search = {}, Value::List* other_pods = nullptr);
// With their pods' details; nothing for one that is not there.
std::vector<std::optional<Job>> read_jobs(Procedure& procedure, const std::vector<JobId>& ids);
std::optional<Job> read_job(Procedure& procedure, const JobId& id);
// Another look, in one command. `object` is null once that very job is gone, though its pods may still be ending.
Job look_again(Procedure& procedure, Job job);

// What reaches a cluster and finds jobs in it, followed by the kind's `own`.
std::vector<ParamSpec> job_params(const std::vector<ParamSpec>& own);
std::optional<Error> check_job_params(const Params& params);

}  // namespace migrate::steps::kubernetes
