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
  std::function<void(Draft& draft)> sign;
  bool beside_a_run = false;  // another process holds the run lock
};

// Where a person's decision is checked and recorded. Whatever refuses throws a Failure.
class Desk {
 public:
  Desk(const Plan& plan, Journal& journal, const Caller& caller) : plan_(plan), journal_(journal), caller_(caller) {}

  const Plan& plan() const { return plan_; }
  Journal& journal() const { return journal_; }
  const State& state() const { return journal_.state(); }
  Situation situation() const { return {plan_, state(), journal_.now()}; }
  const Caller& caller() const { return caller_; }

  // Refuses while an amendment is due, and otherwise puts the files on record.
  void catch_up() const;

  // The caller, as an owner on record of one of `layers`. `to` says what they mean to do.
  Decision owner_of(const Names& layers, const std::string& to) const;
  Decision any_owner(const std::string& to) const;

  void record(Draft decision) const;  // signed, if it has to be

 private:
  const Plan& plan_;
  Journal& journal_;
  const Caller& caller_;
};

[[noreturn]] void refuse(std::string message, std::string next);

// The text that a decision's signature covers.
std::string statement_of(const MigrationOpened& migration, const Draft& decision);

}  // namespace migrate::engine
