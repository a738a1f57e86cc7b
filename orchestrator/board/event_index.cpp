#include "orchestrator/board/event_index.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/assert.hpp"
#include "base/text.hpp"
#include "orchestrator/app/event_filter.hpp"
#include "orchestrator/engine/replay/host_state.hpp"
#include "orchestrator/report/narrate.hpp"

namespace migrate::board {
namespace {

using namespace engine;

template <typename... Types>
bool is_one_of(const Payload& payload) {
  return (std::holds_alternative<Types>(payload) || ...);
}

Detail detail_of(const Payload& payload) {
  if (is_one_of<AttemptStarted, AttemptResumed, CommandStarted, CommandEnded, CheckOutput, HostsRecorded>(payload))
    return Detail::everything;
  if (const auto* ended = std::get_if<AttemptEnded>(&payload))
    return std::ranges::any_of(ended->outcomes, is_bad, &HostsEnded::state) ? Detail::news : Detail::results;
  if (is_one_of<Skipped>(payload)) return Detail::results;
  if (is_one_of<RunStarted, GatePassed, GateHeld, GateReopened, ContactLost, ItemFailed, ItemLeft, RollbackEnded>(
          payload))
    return Detail::news;
  return decision_in(payload) == nullptr ? Detail::milestones : Detail::decisions;
}

std::vector<Quantity> bounds_of(const JudgedCriterion& criterion) {
  std::vector<Quantity> bounds;
  for (const JudgedValue& value : criterion.values) {
    const auto quantity = parse_quantity(value.value);
    if (!quantity) continue;
    if (bounds.empty()) bounds = {*quantity, *quantity};
    const auto number = convert(*quantity, bounds.front().unit);
    if (!number) return {};
    bounds.front().number = std::min(bounds.front().number, *number);
    bounds.back().number = std::max(bounds.back().number, *number);
  }
  return bounds;
}

std::string describe_range(const Quantity& least, const Quantity& most) {
  const std::string from = least.number < most.number ? fmt::format("{:.6g} to ", least.number) : "";
  return std::string(trim(fmt::format("{}{:.6g} {}", from, most.number, most.unit)));
}

const std::vector<Seq>& listed_under(const std::map<std::string, std::vector<Seq>>& lists, const std::string& name) {
  static const std::vector<Seq> none;
  const auto found = lists.find(name);
  return found == lists.end() ? none : found->second;
}

}  // namespace

void EventIndex::note(const Event& event) {
  MIGRATE_ASSERT(event.seq == std::ssize(entries_) + 1);
  const Decision* by = decision_in(event.payload);
  const Detail detail = detail_of(event.payload);
  entries_.push_back({shared(event.step), shared(event.actor), shared(by == nullptr ? "" : by->person), detail});
  if (detail <= Detail::milestones) milestones_.push_back(event.seq);
  for (const std::string& phase : app::phases_of(event)) by_phase_[phase].push_back(event.seq);
  for (const std::string& host : report::hosts_in(event)) {
    std::vector<Seq>& its = by_host_[host];
    if (its.empty() || its.back() != event.seq) its.push_back(event.seq);
  }
  if (const auto* gate = std::get_if<GatePassed>(&event.payload)) note_gate(event, *gate);
  if (const auto* gate = std::get_if<GateHeld>(&event.payload)) note_gate(event, *gate);
  if (const auto* gate = std::get_if<GateChecked>(&event.payload)) note_gate(event, *gate);
}

void EventIndex::note_gate(const Event& event, const GateDecision& gate) {
  const bool by_check = is_one_of<GateChecked>(event.payload);
  for (const JudgedCriterion& criterion : gate.criteria) {
    std::vector<Judged>& trend = trends_[{event.phase, criterion.id}];
    Judged judged{event.time, criterion.verdict, criterion.measured, bounds_of(criterion), by_check};
    if (!judged.bounds.empty()) judged.measured = describe_range(judged.bounds.front(), judged.bounds.back());
    // A gate that waits for people is judged again on the same evidence.
    const bool is_repeated = !by_check && !trend.empty() && trend.back().measured == judged.measured &&
                             trend.back().verdict == judged.verdict;
    if (!is_repeated) trend.push_back(std::move(judged));
  }
}

std::vector<Seq> EventIndex::find(const EventSearch& search, std::size_t most) const {
  std::vector<const std::vector<Seq>*> lists;  // an event has to be in them all
  if (!search.host.empty()) lists.push_back(&listed_under(by_host_, search.host));
  if (!search.phase.empty()) lists.push_back(&listed_under(by_phase_, search.phase));
  if (search.detail <= Detail::milestones) lists.push_back(&milestones_);
  std::ranges::sort(lists, {}, [](const auto* list) { return list->size(); });
  std::vector<Seq> found;
  for (std::size_t place = lists.empty() ? entries_.size() : lists.front()->size(); place > 0 && found.size() < most;
       --place) {
    const Seq seq = lists.empty() ? static_cast<Seq>(place) : (*lists.front())[place - 1];
    const Entry& entry = entries_[static_cast<std::size_t>(seq - 1)];
    if (entry.detail > search.detail || (search.before && seq >= *search.before)) continue;
    if (!search.step.empty() && *entry.step != search.step) continue;
    if (!search.who.empty() && *entry.login != search.who && *entry.person != search.who) continue;
    if (std::ranges::all_of(lists, [&](const auto* list) { return std::ranges::binary_search(*list, seq); }))
      found.push_back(seq);
  }
  return found;
}

std::vector<Judged> EventIndex::trend_of(const std::string& phase, const std::string& criterion) const {
  const auto found = trends_.find({phase, criterion});
  return found == trends_.end() ? std::vector<Judged>{} : found->second;
}

}  // namespace migrate::board
