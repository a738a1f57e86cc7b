#include "orchestrator/engine/log/events.hpp"

#include <utility>

namespace migrate::engine {

template <EventType Alternative>
Payload::Payload(Alternative alternative) : PayloadVariant(std::in_place_type<Alternative>, std::move(alternative)) {}

template Payload::Payload(MigrationOpened);
template Payload::Payload(RosterRecorded);
template Payload::Payload(PhaseDefined);
template Payload::Payload(RunStarted);
template Payload::Payload(RunEnded);
template Payload::Payload(Refused);
template Payload::Payload(AttemptStarted);
template Payload::Payload(AttemptResumed);
template Payload::Payload(CommandStarted);
template Payload::Payload(CommandEnded);
template Payload::Payload(ContactLost);
template Payload::Payload(AttemptEnded);
template Payload::Payload(Skipped);
template Payload::Payload(ExpectationMissed);
template Payload::Payload(Remeasured);
template Payload::Payload(GatePassed);
template Payload::Payload(GateHeld);
template Payload::Payload(GateChecked);
template Payload::Payload(GateReopened);
template Payload::Payload(Attested);
template Payload::Payload(Approved);
template Payload::Payload(Rejected);
template Payload::Payload(Waived);
template Payload::Payload(Resolved);
template Payload::Payload(Redone);
template Payload::Payload(Excluded);
template Payload::Payload(Included);
template Payload::Payload(Amended);
template Payload::Payload(AbortRequested);
template Payload::Payload(RollbackStarted);
template Payload::Payload(RollbackEnded);
template Payload::Payload(Noted);
template Payload::Payload(HostsReleased);
template Payload::Payload(HostsRecorded);
template Payload::Payload(NamesMoved);
template Payload::Payload(CheckOutput);
template Payload::Payload(ItemsListed);
template Payload::Payload(ItemFailed);
template Payload::Payload(ItemLeft);
template Payload::Payload(ItemRetried);
template Payload::Payload(LeftBehind);
template Payload::Payload(Restarted);
template Payload::Payload(Repeated);

Payload::Payload() = default;
Payload::Payload(const Payload&) = default;
Payload::Payload(Payload&&) noexcept = default;
Payload& Payload::operator=(const Payload&) = default;
Payload& Payload::operator=(Payload&&) noexcept = default;
Payload::~Payload() = default;

std::string_view type_of(const Payload& payload) {
  return std::visit([](const auto& held) { return held.kType; }, payload);
}

Decision* decision_in(Payload& payload) {
  return std::visit(
      [](auto& held) -> Decision* {
        if constexpr (requires { held.by; }) return &held.by;
        return nullptr;
      },
      payload);
}

const Decision* decision_in(const Payload& payload) { return decision_in(const_cast<Payload&>(payload)); }

}  // namespace migrate::engine
