#include "orchestrator/app/history.hpp"

#include <fmt/core.h>

#include "orchestrator/app/signatures.hpp"

namespace migrate::app {

using namespace engine;

report::History replay_history(const EventLog& log, State& state) {
  report::History history{log.head().hash};
  SignatureCheck signatures;
  log.each_event([&](const Event& event) {
    if (const auto fault = signatures.fault_in(state, event)) {
      history.forgeries.push_back({Exit::state,
                                   fmt::format("event {} of the audit log is not genuine: {}", event.seq, *fault),
                                   {advice::verify_log()}});
    }
    history.note(event);
    state.apply(event);
  });
  return history;
}

}  // namespace migrate::app
