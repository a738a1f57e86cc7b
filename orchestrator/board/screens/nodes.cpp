#include "orchestrator/board/screens/nodes.hpp"

#include <fmt/core.h>

#include <map>

#include "base/text.hpp"
#include "orchestrator/board/screens/node_colours.hpp"
#include "steps/common/host_names.hpp"

namespace migrate::board {
namespace {

using namespace engine;

constexpr std::size_t kNodesWithoutRackTogether = 32;

struct Rack {
  std::string name;
  std::vector<std::size_t> nodes;  // places in the inventory
};

// In the inventory's order. Nodes for which it names no rack come last, in handfuls.
std::vector<Rack> racks_of(const Plan& plan, const std::vector<const Host*>& hosts) {
  const std::string variable = rack_variable(plan);
  std::vector<Rack> racks;
  std::vector<Rack> loose;
  std::map<std::string, std::size_t> places;
  for (std::size_t index = 0; index < hosts.size(); ++index) {
    if (const std::string name = steps::text_variable(*hosts[index], variable).value_or(""); !name.empty()) {
      const auto [place, is_new] = places.try_emplace(name, racks.size());
      (is_new ? racks.emplace_back(Rack{name}) : racks[place->second]).nodes.push_back(index);
    } else {
      if (loose.empty() || loose.back().nodes.size() == kNodesWithoutRackTogether) loose.emplace_back();
      loose.back().nodes.push_back(index);
    }
  }
  for (Rack& handful : loose) {
    handful.name = loose.size() == 1 ? "no rack" : hosts[handful.nodes.front()]->name + "…";
    racks.push_back(std::move(handful));
  }
  return racks;
}

Markup swatch(const NodeColour& colour) {
  return element("span.node." + colour.css_class, {{"aria-hidden", "true"}}, colour.sign);
}

// Those that were measured on, or of, several hosts.
Choices metric_choices(const View& view) {
  Choices choices{{"", "State"}};
  for (const PhasePlan& phase : view.plan().phases()) {
    for (const StepPlan& step : phase.steps) {
      const StepRecord& record = view.state().step(step.id());
      const bool has_several_hosts =
          step.selection != nullptr && (step.selection->hosts.size() > 1 || !view.plan().parameter_hosts(step).empty());
      if (record.outcomes.empty() || !has_several_hosts) continue;
      std::set<std::string> metrics;
      for (const Outcome* outcome : {&record.outcomes.front(), &record.outcomes.back()}) {
        for (const steps::Measurement& measurement : outcome->measurements) metrics.insert(measurement.metric);
      }
      for (const std::string& metric : metrics)
        choices.emplace_back(step.id() + "." + metric, step.id() + "." + metric);
    }
  }
  return choices;
}

NodeColours colours_for(const View& view, const Names& hosts, const Fields& query) {
  const std::string& metric = query["metric"];
  const std::string step = metric.substr(0, metric.rfind('.'));
  if (step != metric && view.plan().find_step(step) != nullptr)
    return colours_by_metric(view, hosts, {step, metric.substr(step.size() + 1)});
  return colours_by_state(view, hosts, view.plan().find_phase(query["phase"]));
}

Markup controls(const View& view, const Fields& query) {
  Markup fields = choice("Colour by", "metric", metric_choices(view), query);
  if (query["metric"].empty()) {
    Choices phases{{"", "All that have begun"}};
    for (const PhasePlan& phase : view.plan().phases()) phases.emplace_back(phase.id(), phase.id());
    fields += choice("Phase", "phase", phases, query);
  }
  return element("div.controls", filters("nodes", {{"rack", query["rack"]}}, fields) +
                                     filters("node", {}, text_field("Go to node", "host", {})));
}

Markup legend(const NodeColours& colours) {
  Markup entries;
  for (const auto& [colour, nodes] : colours.legend) {
    const std::string key = colour.css_class.starts_with("band") ? colour.sign + ": " : "";
    entries += element("li", swatch(colour) + element("span.unseen", key) + " " + colour.words + " " +
                                 report::Cell(count_of(nodes, "node"), report::Style::faint));
  }
  return element("ul.key", entries);
}

// Among thousands, the few that need a look must not have to be hunted for.
Markup needing_attention(const Names& hosts, const NodeColours& colours) {
  constexpr std::size_t kMostLinks = 12;
  constexpr std::size_t kMostLines = 8;
  std::map<std::string, Names> alike;
  for (std::size_t index = 0; index < hosts.size(); ++index) {
    if (colours.by_host[index].needs_attention) alike[colours.by_host[index].words].push_back(hosts[index]);
  }
  Markup lines;
  std::size_t shown = 0;
  for (const auto& [words, nodes] : alike) {
    if (++shown > kMostLines) break;
    Markup line = element("b", words + ":");
    for (const std::string& node : std::span(nodes).first(std::min(nodes.size(), kMostLinks)))
      line += " " + node_link(node);
    if (nodes.size() > kMostLinks) line += fmt::format(" and {} more", nodes.size() - kMostLinks);
    lines += element("li", line);
  }
  if (alike.size() > kMostLines) lines += element("li", fmt::format("and {} more kinds", alike.size() - kMostLines));
  return lines.empty() ? lines : element("ul.obstacles", {{"aria-label", "Nodes that need attention"}}, lines);
}

// The keyboard and a screen reader stop at each rack, not at each of thousands of nodes. A rack's link lists its own.
Markup rack_tile(const Rack& rack, const Names& hosts, const NodeColours& colours, Fields query, bool with_names) {
  Markup cells;
  std::map<std::string, std::size_t> counts;
  for (const std::size_t index : rack.nodes) {
    const NodeColour& colour = colours.by_host[index];
    ++counts[colour.css_class.starts_with("band") ? "in band " + colour.sign : colour.css_class];
    cells += element("a.node." + colour.css_class,
                     {{"href", address_of("node", {{"host", hosts[index]}})},
                      {"title", hosts[index] + ": " + colour.words},
                      {"tabindex", "-1"}},
                     with_names ? colour.sign + " " + hosts[index] : colour.sign);
  }
  Names summary;
  for (const auto& [what, nodes] : counts) summary.push_back(fmt::format("{} {}", nodes, what));
  const Markup name = element("a",
                              {{"href", address_of("nodes", query.set("rack", rack.name))},
                               {"aria-label", rack.name + ": " + join(summary, ", ")}},
                              rack.name);
  return element("div.rack", name + element("div", {{"aria-hidden", "true"}}, cells));
}

Markup rack_list(const Rack& rack, const Names& hosts, const NodeColours& colours) {
  std::vector<MarkupRow> rows;
  rows.reserve(rack.nodes.size());
  for (const std::size_t index : rack.nodes)
    rows.push_back({node_link(hosts[index]), swatch(colours.by_host[index]) + " " + colours.by_host[index].words});
  return table({"Node", "Shows"}, rows);
}

}  // namespace

std::string rack_variable(const Plan& plan) {
  for (const Phase& phase : plan.runbook().phases) {
    for (const Step& step : phase.steps) {
      const auto* uses = std::get_if<UsesAction>(&step.action);
      if (uses == nullptr) continue;
      for (const auto& [name, setting] : uses->with) {
        const auto* value = std::get_if<Value>(&setting.node);
        if (name == "rack_variable" && value != nullptr && !value->text().empty()) return value->text();
      }
    }
  }
  return "rack";
}

Markup nodes_screen(const View& view, const Fields& query) {
  const auto all = view.plan().inventory().select("all");
  if (!all) return element("h1", "Nodes") + element("p.faint", "The inventory has no hosts.");
  const Names hosts = names_of(*all);
  const NodeColours colours = colours_for(view, hosts, query);
  const std::vector<Rack> racks = racks_of(view.plan(), *all);
  if (const auto one = std::ranges::find(racks, query["rack"], &Rack::name); one != racks.end()) {
    return element("h1", "Nodes in " + one->name) +
           element("p", link_to("nodes", Fields(query).set("rack", ""), "All racks")) + controls(view, query) +
           rack_list(*one, hosts, colours);
  }
  const bool are_few = hosts.size() <= 128;
  Markup tiles;
  for (const Rack& rack : racks) tiles += rack_tile(rack, hosts, colours, query, are_few);
  return element("h1", "Nodes") + controls(view, query) + legend(colours) + needing_attention(hosts, colours) +
         element(are_few                ? "div.racks.few"
                 : hosts.size() <= 1100 ? "div.racks"
                                        : "div.racks.many",
                 tiles);
}

}  // namespace migrate::board
