#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "orchestrator/engine/log/events.hpp"

namespace migrate::board {

// How much of the log to show. Each takes in those before it.
enum class Detail { decisions, news, milestones, results, everything };

struct EventSearch {
  Detail detail = Detail::milestones;
  // Each of these is empty for any.
  std::string phase;
  std::string step;
  std::string host;
  std::string who;  // a login or a person
  std::optional<engine::Seq> before;
};

// A criterion as one run or check judged it.
struct Judged {
  Time time;
  engine::Verdict verdict = engine::Verdict::missing;
  std::string measured;
  std::vector<Quantity> bounds;  // the least and the greatest value; none where they are not numbers of one unit
  bool by_check = false;
};

// Enough of each event to find it again without reading the whole log, as a live page would many times a second.
class EventIndex {
 public:
  void note(const engine::Event& event);  // each in turn, from the first

  std::vector<engine::Seq> find(const EventSearch& search, std::size_t most) const;  // the newest first
  std::vector<Judged> trend_of(const std::string& phase, const std::string& criterion) const;

 private:
  using Name = const std::string*;

  struct Entry {
    Name step;
    Name login;
    Name person;
    Detail detail;
  };

  Name shared(const std::string& name) { return &*names_.insert(name).first; }
  void note_gate(const engine::Event& event, const engine::GateDecision& gate);

  std::set<std::string> names_;
  std::vector<Entry> entries_;
  std::vector<engine::Seq> milestones_;
  std::map<std::string, std::vector<engine::Seq>> by_phase_;
  std::map<std::string, std::vector<engine::Seq>> by_host_;
  std::map<std::pair<std::string, std::string>, std::vector<Judged>> trends_;
};

}  // namespace migrate::board
