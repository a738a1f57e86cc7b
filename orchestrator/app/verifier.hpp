#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "orchestrator/app/signatures.hpp"
#include "state/store.hpp"

namespace migrate::app {

// Checks a store's events one by one: the chain, the evidence that they name, their signatures, and the cache.
class Verifier {
 public:
  explicit Verifier(const state::Store& store);
  ~Verifier();

  // What is wrong with the next event. After a fault it goes on from that event, so that each is named once.
  std::vector<std::string> check(const state::StoredEvent& stored);

  const state::Head& last() const { return last_; }
  const std::set<std::string>& evidence() const { return evidence_; }  // named so far
  std::size_t signatures() const { return signatures_; }

 private:
  void check_event(const engine::Event& event, std::vector<std::string>& faults);

  const state::Store& store_;
  state::Head last_;
  engine::State state_;
  bool sound_ = true;
  SignatureCheck signature_check_;
  std::set<std::string> evidence_;
  std::set<std::string> heads_;  // that a signature may name
  std::size_t signatures_ = 0;
  std::string cache_;
  state::Head cache_head_;
};

std::vector<std::string> evidence_named_in(const engine::Event& event);

}  // namespace migrate::app
