#pragma once

#include "base/enum_names.hpp"
#include "orchestrator/engine/log/events.hpp"

// How the enumerators in events are spelled: in the log, in JSON and on the screen. Stored spellings never change.
namespace migrate {

template <>
inline constexpr auto kEnumNames<engine::HostState> = std::to_array<Named<engine::HostState>>({
    {engine::HostState::pending, "pending"},
    {engine::HostState::running, "running"},
    {engine::HostState::ok, "ok"},
    {engine::HostState::failed, "failed"},
    {engine::HostState::unreachable, "unreachable"},
    {engine::HostState::unknown, "unknown"},
    {engine::HostState::skipped, "skipped"},
    {engine::HostState::excluded, "excluded"},
    {engine::HostState::undone, "undone"},
});

template <>
inline constexpr auto kEnumNames<engine::Verdict> = std::to_array<Named<engine::Verdict>>({
    {engine::Verdict::pass, "pass"},
    {engine::Verdict::warn, "warn"},
    {engine::Verdict::fail, "fail"},
    {engine::Verdict::missing, "missing"},
    {engine::Verdict::stale, "stale"},
    {engine::Verdict::waived, "waived"},
    {engine::Verdict::not_applicable, "not_applicable"},
});

template <>
inline constexpr auto kEnumNames<engine::RunMode> = std::to_array<Named<engine::RunMode>>({
    {engine::RunMode::run, "run"},
    {engine::RunMode::check, "check"},
    {engine::RunMode::rollback, "rollback"},
    {engine::RunMode::abort, "abort"},
    {engine::RunMode::exec, "exec"},
});

template <>
inline constexpr auto kEnumNames<engine::Resolution> = std::to_array<Named<engine::Resolution>>({
    {engine::Resolution::ok, "ok"},
    {engine::Resolution::failed, "failed"},
    {engine::Resolution::retry, "retry"},
});

template <>
inline constexpr auto kEnumNames<engine::Lane> = std::to_array<Named<engine::Lane>>({
    {engine::Lane::live, "live"},
    {engine::Lane::ad_hoc, "aside"},
});

template <>
inline constexpr auto kEnumNames<Better> = std::to_array<Named<Better>>({
    {Better::unknown, ""},
    {Better::higher, "higher"},
    {Better::lower, "lower"},
});

template <>
inline constexpr auto kEnumNames<steps::Severity> = std::to_array<Named<steps::Severity>>({
    {steps::Severity::note, "note"},
    {steps::Severity::warning, "warning"},
    {steps::Severity::error, "error"},
});

template <>
inline constexpr auto kEnumNames<remote::Finished::How> = std::to_array<Named<remote::Finished::How>>({
    {remote::Finished::How::exited, "exited"},
    {remote::Finished::How::timed_out, "timed_out"},
    {remote::Finished::How::stopped, "stopped"},
    {remote::Finished::How::not_started, "not_started"},
    {remote::Finished::How::lost, "lost"},
    {remote::Finished::How::foreign, "foreign"},
    {remote::Finished::How::out_of_reach, "out_of_reach"},
});

}  // namespace migrate
