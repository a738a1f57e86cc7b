#include "orchestrator/engine/replay/item_spans.hpp"

#include <cmath>

namespace migrate::engine {
namespace {

ItemSpan* span_not_undone(StepRecord& step, const std::string& item) {
  const auto found = step.spans.find(item);
  return found == step.spans.end() || found->second.back().undone != Time{} ? nullptr : &found->second.back();
}

}  // namespace

void open_span(StepRecord& step, const std::string& item, Time now) {
  const ItemSpan* open = span_not_undone(step, item);
  if (!item.empty() && (open == nullptr || open->voided != Time{})) step.spans[item].push_back({.began = now});
}

void note_when_stopped(StepRecord& step, const std::string& item, const std::vector<steps::Measurement>& measured) {
  constexpr double kLatest = 1e11;  // seconds; anything beyond is no date
  ItemSpan* span = span_not_undone(step, item);
  const auto stopped = std::ranges::find(measured, "stopped_at", &steps::Measurement::metric);
  if (span == nullptr || span->stopped != Time{} || stopped == measured.end()) return;
  const auto* seconds = std::get_if<double>(&stopped->value);
  if (seconds != nullptr && *seconds > 0 && *seconds < kLatest)
    span->stopped = Time(Duration(std::llround(*seconds * 1000)));
}

void note_if_done(StepRecord& step, const std::string& item) {
  ItemSpan* span = span_not_undone(step, item);
  const std::vector<HostProgress>& hosts = row_of(step, item).cells;
  if (span != nullptr && span->done == Time{} && hosts.size() == 1 && hosts.front().state() == HostState::ok)
    span->done = hosts.front().measured;
}

void void_span(StepRecord& step, const std::string& item, Time now) {
  if (ItemSpan* span = span_not_undone(step, item); span != nullptr && span->voided == Time{}) span->voided = now;
}

void close_span_if_undone(StepRecord& step, const std::string& item, Time now) {
  ItemSpan* span = span_not_undone(step, item);
  if (span != nullptr && std::ranges::none_of(row_of(step, item), &HostStateMachine::changed)) span->undone = now;
}

}  // namespace migrate::engine
