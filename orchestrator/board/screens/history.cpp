#include "orchestrator/board/screens/history.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "orchestrator/report/gate_section.hpp"

namespace migrate::board {
namespace {

using namespace engine;

constexpr std::size_t kEventsOnAPage = 50;

Detail detail_named(const std::string& name) {
  if (name == "decisions") return Detail::decisions;
  if (name == "results") return Detail::results;
  return name == "everything" ? Detail::everything : Detail::milestones;
}

Markup time_of(const Event& event) { return element("time", format_time(event.time)); }

Markup downloads(const Event& event) {
  Markup links;
  const Decision* by = decision_in(event.payload);
  for (const Attachment& file : by == nullptr ? std::vector<Attachment>{} : by->files) {
    const std::string address = "file?" + query_text({{"event", std::to_string(event.seq)}, {"hash", file.evidence}});
    links += element("p", element("a", {{"href", address}, {"download", ""}}, "Download " + file.name));
  }
  return links;
}

std::string told(const Event& event) {
  const std::string text = report::narrate_in_full(event);
  return contains(text.substr(0, text.find('\n')), event.phase) ? text : event.phase + ": " + text;
}

// A long account, such as a gate's with all its criteria, is folded under its first line.
Markup account_of(const Event& event) {
  constexpr std::size_t kMostLines = 3;
  const std::string text = shortened(told(event), 16 << 10);
  const auto lines = split_lines(text);
  if (lines.size() <= kMostLines) return text + downloads(event);
  return element("details", {{"data-key", std::to_string(event.seq)}},
                 element("summary", std::string(lines.front())) + text.substr(lines.front().size() + 1)) +
         downloads(event);
}

Markup history_filters(const View& view, std::string_view screen, const Fields& query) {
  static const Choices details{{"", "Decisions, runs and failures"},
                               {"decisions", "Only people's decisions"},
                               {"results", "Also each host's result"},
                               {"everything", "Everything"}};
  Markup fields = choice("Show", "show", details, query);
  if (const PhasePlan* phase = view.plan().find_phase(query["phase"])) {
    Choices steps{{"", "Any"}};
    for (const StepPlan& step : phase->steps) steps.emplace_back(step.id(), step.id());
    fields += choice("Step", "step", steps, query);
  }
  return filters(screen, {{"phase", query["phase"]}},
                 fields + text_field("Host", "host", query) + text_field("Person or login", "who", query) +
                     submit_button("Filter"));
}

}  // namespace

Markup history(const View& view, std::string_view screen, const Fields& query) {
  const EventSearch search{detail_named(query["show"]),
                           query["phase"],
                           query["step"],
                           std::string(trim(query["host"])),
                           std::string(trim(query["who"])),
                           parse_integer(query["before"])};
  std::vector<Seq> found = view.index.find(search, kEventsOnAPage + 1);
  Markup pages;
  if (search.before) pages += link_to(screen, Fields(query).set("before", ""), "Newest events") + " ";
  if (found.size() > kEventsOnAPage) {
    found.pop_back();
    pages += link_to(screen, Fields(query).set("before", std::to_string(found.back())), "Older events");
  }
  std::vector<MarkupRow> rows;
  for (const Seq seq : found) {
    const Event& event = view.events.at(seq);
    const std::string type = fmt::format("{}{}", type_of(event.payload), event.lane == Lane::live ? "" : " (aside)");
    rows.push_back({std::to_string(seq), time_of(event), event.actor, type, account_of(event)});
  }
  const Markup events = table({"Event", "Time", "Login", "Type", "What happened"}, rows);
  const std::string head =
      fmt::format("The log has {}, and its head is {}.", count_of(static_cast<std::size_t>(view.state().seq), "event"),
                  view.workspace.log().head().hash);
  return history_filters(view, screen, query) +
         element("div.events", events.empty() ? element("p.faint", "No event matches.") : events) +
         element("p.pages", pages) + element("p.faint.small", head);
}

Markup latest_events(const View& view, std::size_t count) {
  Markup lines;
  for (const Seq seq : view.index.find({Detail::news}, count)) {
    const Event& event = view.events.at(seq);
    const std::string text = told(event);
    lines += element("li", time_of(event) + " " + shortened(text.substr(0, text.find('\n')), 200));
  }
  return lines.empty() ? lines : element("ul.latest", lines);
}

}  // namespace migrate::board
