#include "orchestrator/app/history.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "orchestrator/engine/decisions/repeat.hpp"

namespace migrate::app {

using namespace engine;

RoundBounds find_round(const State& state, const std::string& name) {
  constexpr std::size_t kShortestHead = 8;
  Names labels{kFirstRound};
  Seq first = 0;
  for (const Round& next : state.rounds) {
    if (name == labels.back() || (name.size() >= kShortestHead && next.previous_head.starts_with(name))) {
      return {first, next.began - 1, next.previous_head};
    }
    labels.push_back(next.label);
    first = next.began;
  }
  if (name == labels.back()) return {first};
  throw Failure(Exit::usage, fmt::format("there is no round '{}'; the rounds are {}", name, join(labels, ", ")),
                advice::status());
}

void HistoryReader::note(const State& before, const Event& event) {
  if (const auto fault = signatures_.fault_in(before, event)) {
    history_.forgeries.push_back({Exit::state,
                                  fmt::format("event {} of the audit log is not genuine: {}", event.seq, *fault),
                                  {advice::verify_log()}});
  }
  history_.note(event);
}

report::History replay_history(const EventLog& log, State& state, const RoundBounds& round) {
  HistoryReader reader;
  log.each_event([&](const Event& event) {
    if (round.last != 0 && event.seq > round.last) return;
    reader.note(state, event);
    state.apply(event);
  });
  report::History history = reader.history();
  history.head = round.last == 0 ? log.head().hash : round.head;
  return history;
}

}  // namespace migrate::app
