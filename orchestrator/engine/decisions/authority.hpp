#pragma once

#include <functional>
#include <string>
#include <vector>

#include "orchestrator/engine/readiness/edits.hpp"

namespace migrate::engine {

// Who is asking, and why.
struct Caller {
  std::string login;  // the operating system's
  std::string as;     // a person's name; empty to go by the login
  std::string reason;
  std::vector<Attachment> files;
  // Fills in the `head` and `signature` of a decision whose `key` is set.
  std::function<void(EventDraft& draft)> sign;
  bool beside_a_run = false;  // another process holds the lock of the whole migration
  Names busy;                 // the phases that other processes have locked
};

// Rule 9: finds out who the caller is on record, checks that they may decide, and records their decision.
// Whatever refuses throws a Failure.
class Authority {
 public:
  Authority(const Plan& plan, Recorder& recorder, const Caller& caller)
      : plan_(plan), recorder_(recorder), caller_(caller) {}

  const Plan& plan() const { return plan_; }
  Recorder& recorder() const { return recorder_; }
  const State& state() const { return recorder_.state(); }
  Situation situation() const { return {plan_, state(), recorder_.now()}; }
  const Caller& caller() const { return caller_; }

  Review review(const Identities& identities = {}) const;  // of all but the busy phases

  // Records the edits that need no amendment, and refuses if any does.
  void record_free_edits() const;

  // The caller, as an owner on record of one of `layers`. `to` says what they mean to do.
  Decision owner_of(const Names& layers, const std::string& to) const;
  Decision any_owner(const std::string& to) const;

  void record(EventDraft decision) const;  // signed, if it has to be

 private:
  const Plan& plan_;
  Recorder& recorder_;
  const Caller& caller_;
};

[[noreturn]] void refuse(std::string message, std::vector<Advice> next, Cause cause = Cause::other);
void refuse_if_any(std::vector<Obstacle> obstacles);

// Anyone can add a layer and own it, which must give them no power over what was on record before. Each refuses unless
// `person` owns the layer concerned, or was an owner already when it went on record.
void require_seniority(const State& state, const std::string& person, const std::string& layer, Seq recorded);
void require_seniority_over(const State& state, const std::string& person, const Names& phases);

}  // namespace migrate::engine
