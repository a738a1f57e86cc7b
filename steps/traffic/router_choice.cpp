#include "steps/traffic/router_choice.hpp"

#include <fmt/core.h>

#include "base/pattern.hpp"
#include "steps/kubernetes/qualified_name.hpp"
#include "steps/traffic/command_router.hpp"
#include "steps/traffic/gateway_router.hpp"
#include "steps/traffic/haproxy_router.hpp"

namespace migrate::steps::traffic {
namespace {

std::optional<Error> check_haproxy(const Params& params) {
  static const Pattern name(R"(\A[\w.:-]+\z)");
  static const Pattern address(R"(\A(/.+|[^/\s]+:\d{1,5})\z)");
  if (!name.found_in(params.text("backend"))) return Error{"'backend' must be the name of one backend"};
  static const Pattern servers(R"(\A[\w.:*?-]+\z)");
  for (const char* side : {"old", "new"})
    for (const auto& pattern : params.list(side))
      if (!servers.found_in(pattern))
        return Error{
            fmt::format("'{}' must list servers' names, which may hold * and ?, and '{}' is none", side, pattern)};
  if (params.list("sockets").empty()) return Error{"'sockets' is empty"};
  for (const auto& socket : params.list("sockets"))
    if (!address.found_in(socket)) return Error{fmt::format("'{}' is neither a whole path nor HOST:PORT", socket)};
  return std::nullopt;
}

std::optional<Error> check_route(const Params& params) {
  if (!kubernetes::object_named(kHttpRoutes, params.text("route")))
    return Error{"'route' must be NAMESPACE/NAME, such as serving/chat"};
  if (params.text("context").empty()) return Error{"'route' needs the 'context' of its cluster"};
  return std::nullopt;
}

}  // namespace

std::vector<ParamSpec> router_params() {
  using enum ParamType;
  std::vector<ParamSpec> specs{
      {.name = "backend", .help = "for HAProxy: the backend that has both sides' servers"},
      {.name = "sockets",
       .type = list,
       .help = "its runtime sockets: paths, or HOST:PORT",
       .fallback = "/run/haproxy/admin.sock"},
      {.name = "balancers", .type = hosts, .help = "the hosts that have those sockets; else the step's first"},
      {.name = "route", .help = "for Gateway API: the HTTPRoute that has both sides' backends, as NAMESPACE/NAME"},
      {.name = "get_command", .help = "for any other router: shell text that prints the new side's percentage"},
      {.name = "old",
       .type = list,
       .help = "the old side's servers or backends; may hold * and ?",
       .fallback = "cloud*"},
      {.name = "new", .type = list, .help = "the new side's", .fallback = "colo*"}};
  append(specs, kubernetes::cluster_params(kubernetes::Use::perhaps));
  return specs;
}

std::optional<Error> check_router(const Params& params) {
  int routers = 0;
  for (const char* name : {"backend", "route", "get_command"}) routers += params.has(name) ? 1 : 0;
  if (routers != 1) return Error{"give one of 'backend' (HAProxy), 'route' (Gateway API) and 'get_command'"};
  if (params.has("balancers") && !params.has("backend")) return Error{"'balancers' goes with 'backend'"};
  if (params.list("old").empty() || params.list("new").empty())
    return Error{"'old' and 'new' must each name something"};
  if (params.has("route")) return check_route(params);
  return params.has("backend") ? check_haproxy(params) : std::nullopt;
}

Routers routers_of(const Params& params, const std::string& own_host) {
  const Sides sides{params.list("old"), params.list("new")};
  Routers routers;
  if (params.has("get_command")) {
    routers.push_back(command_router({own_host, params.text("get_command"), params.text("set_command")}));
  } else if (params.has("route")) {
    routers.push_back(gateway_router(params, own_host, sides));
  } else {
    for (const auto& host : params.has("balancers") ? names_of(params.hosts("balancers")) : Names{own_host})
      for (const auto& socket : params.list("sockets"))
        routers.push_back(haproxy_router({host, socket, params.text("backend")}, sides));
  }
  return routers;
}

Names router_programs(const Params& params) {
  if (params.has("route")) return kubernetes::cluster_programs(params);
  return params.has("backend") && !params.has("balancers") ? Names{"python3"} : Names{};
}

Names balancer_programs(const Params&, std::string_view parameter) {
  return parameter == "balancers" ? Names{"python3"} : Names{};
}

}  // namespace migrate::steps::traffic
