#include "steps/ib/cabling.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "steps/common/camps.hpp"

namespace migrate::steps::ib {
namespace {

using Type = CablingFault::Type;

std::string port_name(std::string_view node, int port, bool is_adapter) {
  return is_adapter && port == 1 ? std::string(node) : fmt::format("{} port {}", node, port);
}

std::string describe(const PlannedEnd& end) {
  return port_name(end.node, end.port, adapter_name(end.node).has_value());
}

std::string cable_name(const Cable& cable) { return cable.label.empty() ? "the cable" : "cable " + cable.label; }

// Works from the surest explanations to the weakest. A link that has been explained is not reported again.
class Comparison {
 public:
  Comparison(const Fabric& fabric, const NodeNames& names) : fabric_(fabric), names_(names) {}

  CablingFaults run(const CablePlan& plan, const std::function<bool(const Cable&)>& required) {
    std::vector<Planned> open;
    for (const auto& cable : plan) {
      const Planned planned{&cable, resolve(cable.near), resolve(cable.far)};
      for (const auto& end : {planned.near, planned.far})
        if (end) planned_nodes_.insert(end->node);
      if (!accept(planned)) open.push_back(planned);
    }
    if (!ambiguous_.empty()) return ambiguities();
    std::erase_if(open, [&](const Planned& cable) { return presume(cable, required(*cable.cable)); });
    // An adapter has one cable, so it says best where that cable went.
    std::erase_if(open, [&](const Planned& cable) { return follow_adapter(cable); });
    std::erase_if(open, [&](const Planned& cable) { return follow_switch(cable); });
    report_strays();
    std::erase_if(open, [&](const Planned& cable) { return !required(*cable.cable) || blame_stranger(cable); });
    report_missing(open);
    report_extra();
    return std::move(faults_);
  }

 private:
  struct Planned {
    const Cable* cable;
    std::optional<End> near;
    std::optional<End> far;
  };

  // A cable that is right at `anchor` and wrong at its other end.
  struct Stray {
    const Cable* cable;
    End anchor;
    End actual;
    std::optional<End> wanted;
    std::string wanted_name;
  };

  std::string name(End end) const { return ib::describe(fabric_, names_, end); }
  bool is_switch(const End& end) const { return fabric_.nodes.at(end.node).is_switch(); }

  std::optional<End> resolve(const PlannedEnd& end) {
    const auto& found = names_.find(end.node);
    if (found.size() > 1) ambiguous_.insert(end.node);
    return found.size() == 1 ? std::optional(End{found.front(), end.port}) : std::nullopt;
  }

  const Link* open_link(const std::optional<End>& end) const {
    return end && !explained_.contains(*end) ? fabric_.link_at(*end) : nullptr;
  }

  void explain(End end) { explained_.insert({end, fabric_.links.at(end).peer}); }

  CablingFaults ambiguities() const {
    CablingFaults faults;
    for (const auto& node : ambiguous_) {
      const auto& guids = names_.find(node);
      faults.push_back({Type::unnamed, 0,
                        fmt::format("{} nodes are named '{}', such as {} and {}", guids.size(), node,
                                    format_guid(guids[0]), format_guid(guids[1])),
                        "Name them by GUID in the plan, or give each its own node description."});
    }
    return faults;
  }

  bool accept(const Planned& planned) {
    const auto* link = planned.near ? fabric_.link_at(*planned.near) : nullptr;
    if (link == nullptr || link->peer != planned.far) return false;
    explain(*planned.near);
    const auto& wanted = planned.cable->rate;
    if (link->rate.gbps >= wanted.gbps && link->rate.lanes >= wanted.lanes) return true;
    const bool narrow = link->rate.lanes != 0 && link->rate.lanes < (wanted.lanes != 0 ? wanted.lanes : kUsualLanes);
    faults_.push_back({Type::degraded, 1,
                       fmt::format("{} link: {} to {} runs at {}; the plan has {}", narrow ? "narrow" : "slow",
                                   name(*planned.near), name(link->peer), link->rate.spelling, wanted.spelling),
                       narrow ? fmt::format("A lane is dead. Clean and reseat {} at both ends, else replace it.",
                                            cable_name(*planned.cable))
                              : fmt::format("Check that {} is rated for {}, and that both ports allow that speed.",
                                            cable_name(*planned.cable), wanted.spelling)});
    return true;
  }

  // The planned port leads to an adapter that may be the planned one, under another description. One that is described
  // as its host's is taken for it. One without a name is too, but only while its cable is not required.
  bool presume(const Planned& planned, bool required) {
    const bool near_unknown = !planned.near;
    const auto& unknown = near_unknown ? planned.cable->near : planned.cable->far;
    const auto* link = open_link(near_unknown ? planned.far : planned.near);
    const auto wanted = adapter_name(unknown.node);
    if ((planned.near && planned.far) || !wanted || link == nullptr || planned_nodes_.contains(link->peer.node))
      return false;
    const auto found = names_.adapter(link->peer.node);
    const bool numbered =
        found && to_lower(found->device).starts_with("hca-") && to_lower(found->host) == to_lower(wanted->host);
    if (!numbered && (required || !fabric_.nodes.at(link->peer.node).is_unnamed())) return false;
    Planned completed = planned;
    (near_unknown ? completed.near : completed.far) = End{link->peer.node, unknown.port};
    if (!accept(completed)) return false;
    faults_.push_back({Type::presumed, 1, unknown.node, ""});
    return true;
  }

  // Takes the link at `anchor` for this cable, unless it leads to a node that the plan does not know.
  bool follow(const Planned& planned, bool from_near) {
    const auto& anchor = from_near ? planned.near : planned.far;
    const auto* link = open_link(anchor);
    if (link == nullptr || !planned_nodes_.contains(link->peer.node)) return false;
    strays_.push_back({planned.cable, *anchor, link->peer, from_near ? planned.far : planned.near,
                       describe(from_near ? planned.cable->far : planned.cable->near)});
    explain(*anchor);
    return true;
  }

  bool follow_adapter(const Planned& planned) {
    return (planned.near && !is_switch(*planned.near) && follow(planned, true)) ||
           (planned.far && !is_switch(*planned.far) && follow(planned, false));
  }

  bool follow_switch(const Planned& planned) {
    if (!planned.near || !planned.far || !is_switch(*planned.near) || !is_switch(*planned.far)) return false;
    return follow(planned, true) || follow(planned, false);
  }

  void report_strays() {
    std::map<End, const Stray*> by_actual;
    for (const auto& stray : strays_) by_actual[stray.actual] = &stray;
    for (const auto& stray : strays_) {
      const auto is = fmt::format("{} is on {}, not {}", name(stray.anchor), name(stray.actual), stray.wanted_name);
      const auto move = fmt::format("{} of {} from {} to {}", cable_name(*stray.cable), name(stray.anchor),
                                    name(stray.actual), stray.wanted_name);
      const auto other = stray.wanted ? by_actual.find(*stray.wanted) : by_actual.end();
      if (other == by_actual.end() || other->second->wanted != stray.actual) {
        faults_.push_back({Type::misplaced, 1, "misplaced cable: " + is, fmt::format("Move {}.", move)});
      } else if (const auto& partner = *other->second; &stray < &partner) {
        faults_.push_back({Type::misplaced, 2,
                           fmt::format("swapped cables: {}; {} is on {}, not {}", is, name(partner.anchor),
                                       name(partner.actual), partner.wanted_name),
                           fmt::format("Move {}, and {} of {} the other way.", move, cable_name(*partner.cable),
                                       name(partner.anchor))});
      }
    }
  }

  // The port has a link, but to a node that the plan does not know.
  bool blame_stranger(const Planned& planned) {
    const bool at_near = open_link(planned.near) != nullptr;
    const auto& end = at_near ? planned.near : planned.far;
    const auto* link = open_link(end);
    if (link == nullptr || planned_nodes_.contains(link->peer.node)) return false;
    faults_.push_back(
        {Type::misplaced, 1,
         fmt::format("{} leads to '{}' ({}), which is not in the plan; the plan has {} there", name(*end),
                     printable(fabric_.nodes.at(link->peer.node).description), format_guid(link->peer.node),
                     describe(at_near ? planned.cable->far : planned.cable->near)),
         "If that is the same node, make ibstat work on its host, set its description (rdma-ndd does), or put its GUID "
         "in the `plan`. Else "
         "move the cable."});
    explain(*end);
    return true;
  }

  // The cables of a switch that is not there at all make one fault.
  void report_missing(const std::vector<Planned>& open) {
    std::map<std::string, std::size_t> cables_of;
    for (const auto& planned : open) {
      if (!planned.near && !adapter_name(planned.cable->near.node)) ++cables_of[planned.cable->near.node];
      if (!planned.far && !adapter_name(planned.cable->far.node)) ++cables_of[planned.cable->far.node];
    }
    std::erase_if(cables_of, [](const auto& entry) { return entry.second < 2; });
    std::map<std::string, std::size_t> blamed;
    for (const auto& planned : open) {
      const auto& cable = *planned.cable;
      if (cables_of.contains(cable.near.node) || cables_of.contains(cable.far.node)) {
        ++blamed[cables_of.contains(cable.near.node) ? cable.near.node : cable.far.node];
        continue;
      }
      faults_.push_back(
          {Type::missing, 1, fmt::format("missing link: {} to {}", describe(cable.near), describe(cable.far)),
           fmt::format("Plug {} (line {} of the plan) into both ports, and check that both ends have power.",
                       cable_name(cable), cable.line)});
    }
    for (const auto& [node, cables] : cables_of) {
      faults_.push_back({Type::missing, blamed[node],
                         fmt::format("switch {} is missing or does not answer; the plan gives it {}", node,
                                     count_of(cables, "cable")),
                         "Check its power and its uplinks, and reset it if its links are lit."});
    }
  }

  void report_extra() {
    for (const auto& end : fabric_.cables()) {
      if (explained_.contains(end)) continue;
      faults_.push_back(
          {Type::extra, 1,
           fmt::format("extra link: {} to {} is not in the plan", name(end), name(fabric_.links.at(end).peer)),
           "Unplug it, or add it to the `plan`. To accept such links, set `allow_extra: true`."});
    }
  }

  const Fabric& fabric_;
  const NodeNames& names_;
  std::set<Guid> planned_nodes_;
  std::set<std::string> ambiguous_;
  std::set<End> explained_;
  std::vector<Stray> strays_;
  CablingFaults faults_;
};

using AdaptersByRail = std::map<std::string, std::vector<End>>;

// The rail that most of a leaf's adapters belong to; empty in a tie.
std::string rail_of(const AdaptersByRail& leaf) {
  const auto* largest = largest_camp(leaf);
  return largest != nullptr ? largest->first : "";
}

// A host with one adapter, such as a subnet manager or a storage server, is on no rail.
std::map<Guid, AdaptersByRail> rails_by_leaf(const Fabric& fabric, const NodeNames& names,
                                             const std::vector<std::string>& rails) {
  std::map<std::string, std::vector<std::pair<std::string, End>>> by_host;
  for (const auto& end : fabric.cables()) {
    const auto adapter = names.adapter(end.node);
    if (adapter && has(rails, adapter->device)) by_host[adapter->host].emplace_back(adapter->device, end);
  }
  std::map<Guid, AdaptersByRail> leaves;
  for (const auto& [host, adapters] : by_host) {
    if (adapters.size() < 2) continue;
    for (const auto& [device, end] : adapters) leaves[fabric.links.at(end).peer.node][device].push_back(end);
  }
  return leaves;
}

}  // namespace

std::string describe(const Fabric& fabric, const NodeNames& names, End end) {
  return port_name(names.of(end.node), end.port, !fabric.nodes.at(end.node).is_switch());
}

CablingFaults compare_with_plan(const Fabric& fabric, const NodeNames& names, const CablePlan& plan,
                                const std::function<bool(const Cable&)>& required) {
  auto faults = Comparison(fabric, names).run(plan, required);
  std::ranges::stable_sort(faults, {}, &CablingFault::type);
  return faults;
}

CablingFaults misaligned_rails(const Fabric& fabric, const NodeNames& names, const std::vector<std::string>& rails) {
  const auto leaves = rails_by_leaf(fabric, names, rails);
  std::map<std::string, std::vector<std::string>> leaves_of_rail;
  std::set<std::string> seen;
  for (const auto& [leaf, carried] : leaves) leaves_of_rail[rail_of(carried)].push_back(names.of(leaf));
  CablingFaults faults;
  for (const auto& [leaf, carried] : leaves) {
    const auto rail = rail_of(carried);
    for (const auto& [device, adapters] : carried) {
      seen.insert(device);
      if (device == rail) continue;
      const auto& homes = leaves_of_rail[device];
      for (const auto& end : adapters) {
        faults.push_back({Type::misaligned, 1,
                          fmt::format("wrong rail: {} is on {}, which carries {}", describe(fabric, names, end),
                                      describe(fabric, names, fabric.links.at(end).peer),
                                      rail.empty() ? "several rails" : "rail " + rail),
                          fmt::format("Move its cable to a leaf of rail {}{}.", device,
                                      homes.empty() ? "" : ": " + fold_nodes(homes))});
      }
    }
  }
  for (const auto& rail : rails) {
    if (seen.contains(rail)) continue;
    faults.push_back({Type::unnamed, 0,
                      fmt::format("rail {0} is empty: no host with several adapters describes one as 'HOST {0}'", rail),
                      "Spell `rails` as ibnetdiscover shows the adapters, and run rdma-ndd on the hosts."});
  }
  return faults;
}

}  // namespace migrate::steps::ib
