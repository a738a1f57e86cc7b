#include "orchestrator/board/screens/phase_graph.hpp"

#include <fmt/core.h>

#include <map>
#include <set>

#include "base/text.hpp"
#include "orchestrator/report/html.hpp"
#include "orchestrator/report/overview.hpp"
#include "runbooks/model/wave_names.hpp"

namespace migrate::board {
namespace {

using namespace engine;

constexpr int kBoxWidth = 124;
constexpr int kBoxHeight = 76;
constexpr int kGap = 26;
constexpr int kMargin = 3;

// How many phases come before it at most, and where it stands among those of that depth.
struct Slot {
  int depth = 0;
  int lane = 0;
  auto operator<=>(const Slot&) const = default;
};

using Slots = std::map<const PhasePlan*, Slot>;

// Each wave keeps to a lane. Phases without one take what is free.
Slots slots_of(const Plan& plan) {
  Slots slots;
  Names waves;
  for (const PhasePlan& phase : plan.phases()) {
    Slot& slot = slots[&phase];
    for (const PhasePlan* earlier : phase.before) slot.depth = std::max(slot.depth, slots.at(earlier).depth + 1);
    if (phase.phase.wave.empty()) continue;
    if (!has(waves, phase.phase.wave)) waves.push_back(phase.phase.wave);
    slot.lane = static_cast<int>(std::ranges::find(waves, phase.phase.wave) - waves.begin());
  }
  std::set<Slot> taken;
  for (const bool in_a_wave : {true, false}) {
    for (const PhasePlan& phase : plan.phases()) {
      if (phase.phase.wave.empty() == in_a_wave) continue;
      while (!taken.insert(slots.at(&phase)).second) ++slots.at(&phase).lane;
    }
  }
  return slots;
}

// Those that it follows, and not by way of another.
std::vector<const PhasePlan*> directly_before(const PhasePlan& phase) {
  std::vector<const PhasePlan*> direct = phase.before;
  std::erase_if(direct, [&](const PhasePlan* one) {
    return std::ranges::any_of(phase.before, [&](const PhasePlan* other) { return has(other->before, one); });
  });
  return direct;
}

// Lines are worked out along the flow and across it, so that one layout serves both directions.
class Drawing {
 public:
  Drawing(const View& view, const Names& times, const Names& critical, bool runs_down)
      : view_(view), times_(times), critical_(critical), runs_down_(runs_down), slots_(slots_of(view.plan())) {}

  Markup svg() const {
    Markup lines;
    Markup boxes;
    Slot last;
    std::size_t index = 0;
    for (const PhasePlan& phase : view_.plan().phases()) {
      for (const PhasePlan* earlier : directly_before(phase)) lines += line(*earlier, phase, "path.edge");
      for (const PhasePlan* earlier : phase.waits_for) lines += line(*earlier, phase, "path.edge.waits");
      boxes += box(phase, times_.at(index++));
      last = {std::max(last.depth, slots_.at(&phase).depth), std::max(last.lane, slots_.at(&phase).lane)};
    }
    const auto [width, height] = point(start_of(last) + length() + kMargin, side_of(last) + breadth() + kGap / 2);
    return element(runs_down_ ? "svg.graph.down" : "svg.graph.across",
                   {{"viewBox", fmt::format("0 0 {} {}", width, height)},
                    {"width", std::to_string(runs_down_ ? width : width * 3 / 2)},
                    {"role", "group"},
                    {"aria-label", "The phases, in order"}},
                   lines + boxes);
  }

 private:
  int length() const { return runs_down_ ? kBoxHeight : kBoxWidth; }
  int breadth() const { return runs_down_ ? kBoxWidth : kBoxHeight; }
  int start_of(const Slot& slot) const { return kMargin + slot.depth * (length() + kGap); }
  int side_of(const Slot& slot) const { return kMargin + slot.lane * (breadth() + kGap); }
  std::pair<int, int> point(int along, int across) const {
    return runs_down_ ? std::pair(across, along) : std::pair(along, across);
  }
  std::string at(int along, int across) const {
    return fmt::format("{} {} ", point(along, across).first, point(along, across).second);
  }

  // The critical path goes through both, one right after the other.
  bool is_critical(const PhasePlan& from, const PhasePlan& to) const {
    const auto first = std::ranges::find(critical_, from.id());
    return first != critical_.end() && first + 1 != critical_.end() && *(first + 1) == to.id();
  }

  Markup line(const PhasePlan& from, const PhasePlan& to, const std::string& look) const {
    const Slot& one = slots_.at(&from);
    const Slot& other = slots_.at(&to);
    const int leaves = start_of(one) + length();
    const int arrives = start_of(other);
    const int from_middle = side_of(one) + breadth() / 2;
    const int to_middle = side_of(other) + breadth() / 2;
    std::string way = "M" + at(leaves, from_middle);
    if (other.depth == one.depth + 1) {
      way += "C" + at(arrives, from_middle) + at(leaves, to_middle) + at(arrives, to_middle);
    } else {
      // Between the lanes, so that it crosses no box.
      const int gutter = side_of(one) + breadth() + kGap / 2 - 1;
      way += "L" + at(leaves + kGap / 3, from_middle) + at(leaves + kGap / 3, gutter) + at(arrives - kGap / 3, gutter) +
             at(arrives - kGap / 3, to_middle) + at(arrives, to_middle);
    }
    return element(is_critical(from, to) ? look + ".critical" : look, {{"d", way}}, {});
  }

  Markup box(const PhasePlan& phase, const std::string& time) const {
    constexpr std::size_t kMostLetters = 13;
    const auto [x, y] = point(start_of(slots_.at(&phase)), side_of(slots_.at(&phase)));
    const report::Cell state = report::shown_state(view_.status_of(phase));
    const bool is_on_path = has(critical_, phase.id());
    const bool has_name = !phase.phase.name.empty();
    const Names lines{shortened(without_wave(has_name ? phase.phase.name : phase.id()), kMostLetters),
                      shortened(has_name ? phase.id() : phase.phase.wave, kMostLetters + 2),
                      (is_on_path ? "◆ " : "") + state.text, time};
    Markup content = element(
        "rect", {{"width", std::to_string(kBoxWidth)}, {"height", std::to_string(kBoxHeight)}, {"rx", "6"}}, {});
    for (std::size_t index = 0; index < lines.size(); ++index)
      content += element(fmt::format("text.line{}", index), {{"x", "9"}, {"y", std::to_string(19 + 16 * index)}},
                         lines[index]);
    Names earlier;
    for (const PhasePlan* one : directly_before(phase)) earlier.push_back(one->id());
    const std::string label = fmt::format("{} {}: {}{}; {}{}", phase.id(), phase.phase.title, state.text,
                                          is_on_path ? ", on the critical path" : "", time,
                                          earlier.empty() ? "" : "; after " + join(earlier, ", "));
    return element(fmt::format("a.{}{}", report::class_of(state.style), is_on_path ? ".critical" : ""),
                   {{"href", address_of("gate", {{"phase", phase.id()}})},
                    {"transform", fmt::format("translate({} {})", x, y)},
                    {"aria-label", label}},
                   element("title", phase.phase.title) + content);
  }

  const View& view_;
  const Names& times_;
  const Names& critical_;
  bool runs_down_;
  Slots slots_;
};

}  // namespace

Markup phase_graph(const View& view, const Names& times, const Names& critical) {
  return element("div.wide", Drawing(view, times, critical, false).svg() + Drawing(view, times, critical, true).svg());
}

}  // namespace migrate::board
