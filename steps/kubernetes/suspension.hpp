#pragma once

#include <string>

#include "steps/kubernetes/job.hpp"

// Stops and starts a job through the field that the table gives for it.
namespace migrate::steps::kubernetes {

// The object whose field stops a job: the job itself, or its queue's object for it.
struct Switch {
  ObjectName address;
  Value object;
  SuspendField field;

  bool is_off() const { return field.is_set_in(object); }
};

Switch find_switch(Procedure& procedure, const Job& job);

// A Job that is created again starts all its completions from the first. Fails the step unless its owner accepts that.
void refuse_repeating_completions(Procedure& procedure, const Job& job);
ParamSpec repeat_completed_param();

// `mark` says that migrate did it. It is never on the job for a shorter time than the suspension.
void suspend_job(Procedure& procedure, const Job& job, const std::string& mark);
void lift_suspension(Procedure& procedure, const Job& job);
// Call it before a job is let run. Fails the step if kubernetes.depart has marked it.
void refuse_moved_job(Procedure& procedure, const Job& job);

// A job is marked as suspended while its pods still save. Fails the step unless they have ended by then.
Job await_pods_ended(Procedure& procedure, const Job& job, Time deadline);
// Fails the step if the job has a live pod, or could get one.
void require_stopped(Procedure& procedure, const Job& job);

// Deletes it, and waits until it and its pods are gone.
void delete_job(Procedure& procedure, const Job& job, Time deadline);

}  // namespace migrate::steps::kubernetes
