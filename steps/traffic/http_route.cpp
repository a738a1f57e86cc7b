#include "steps/traffic/http_route.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"

namespace migrate::steps::traffic {
namespace {

constexpr int kHeaviest = 1'000'000;
constexpr int kDefaultWeight = 1;

bool is_same_parent(const Value& a, const Value& b, const std::string& own_namespace) {
  const auto namespace_of = [&](const Value& ref) {
    return ref["namespace"].is_null() ? own_namespace : ref["namespace"].text();
  };
  return a["name"] == b["name"] && a["sectionName"] == b["sectionName"] && a["port"] == b["port"] &&
         namespace_of(a) == namespace_of(b);
}

// The API server stores any weights. Only a gateway's conditions for this generation say that it has taken them.
std::string why_unsettled(const Value& route) {
  const auto& parents = route["spec"]["parentRefs"].items();
  if (parents.empty()) return "it is attached to no gateway";
  const auto& reports = route["status"]["parents"].items();
  for (const Value& parent : parents) {
    const std::string gateway = printable(parent["name"].text());
    const auto report = std::ranges::find_if(reports, [&](const Value& one) {
      return is_same_parent(one["parentRef"], parent, route["metadata"]["namespace"].text());
    });
    if (report == reports.end()) return fmt::format("the gateway {} has not reported on it", gateway);
    const auto& conditions = (*report)["conditions"].items();
    for (const char* type : {"Accepted", "ResolvedRefs"}) {
      const auto condition =
          std::ranges::find_if(conditions, [&](const Value& one) { return one["type"].text() == type; });
      if (condition == conditions.end() || (*condition)["observedGeneration"] != route["metadata"]["generation"])
        return fmt::format("the gateway {} has not reported {} for its latest edit", gateway, type);
      if ((*condition)["status"].text() != "True")
        return fmt::format("the gateway {} denies {}: {}", gateway, type, excerpt_of((*condition)["message"].text()));
    }
  }
  return "";
}

// None when the rule serves something else.
Result<std::vector<Target>> targets_of(const Value& rule, const Sides& sides) {
  std::vector<Target> targets;
  Names strangers;
  const auto& backends = rule["backendRefs"].items();
  for (std::size_t position = 0; position < backends.size(); ++position) {
    const Value& backend = backends[position];
    const std::string name = printable(backend["name"].text());
    const auto weight = backend["weight"].is_null() ? kDefaultWeight : parse_integer(backend["weight"].text());
    if (!weight || *weight < 0 || *weight > kHeaviest)
      return Error{fmt::format("the weight of {} cannot be read", name)};
    const auto side = side_of(name, sides);
    if (!side) return side.error();
    if (*side) {
      targets.push_back({.name = name, .side = **side, .weight = static_cast<int>(*weight), .position = position});
    } else if (*weight > 0) {
      strangers.push_back(name);
    }
  }
  if (!targets.empty() && !strangers.empty())
    return Error{fmt::format("the backend {} takes requests, but is named as neither old nor new", strangers.front())};
  return targets;
}

}  // namespace

Result<std::vector<Table>> read_route(const Value& route, const Sides& sides) {
  const auto generation = parse_integer(route["metadata"]["generation"].text());
  if (!generation) return Error{"the answer is not a route"};
  const std::string unsettled = why_unsettled(route);
  std::vector<Table> tables;
  const auto& rules = route["spec"]["rules"].items();
  for (std::size_t position = 0; position < rules.size(); ++position) {
    const std::string place =
        fmt::format("rule {} of the route {}", position + 1, printable(route["metadata"]["name"].text()));
    auto targets = targets_of(rules[position], sides);
    if (!targets) return Error{fmt::format("{}: {}", place, targets.error().message)};
    if (!targets->empty())
      tables.push_back({place, std::move(*targets), std::to_string(*generation), unsettled, position});
  }
  if (tables.empty()) return Error{"none of the route's backends is named as old or new"};
  return tables;
}

Value route_patch(const std::vector<Change>& changes) {
  const auto operation = [](const char* name, std::string path, Value value) {
    return Value(Value::Map{{"op", name}, {"path", std::move(path)}, {"value", std::move(value)}});
  };
  Value patch;
  patch.push(operation("test", "/metadata/generation", Value::spelled_number(changes.front().from.version)));
  for (const Change& change : changes) {
    for (const Target& target : change.to.targets) {
      patch.push(operation("add",
                           fmt::format("/spec/rules/{}/backendRefs/{}/weight", change.to.position, target.position),
                           target.weight));
    }
  }
  return patch;
}

}  // namespace migrate::steps::traffic
