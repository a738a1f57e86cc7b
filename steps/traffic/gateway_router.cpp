#include "steps/traffic/gateway_router.hpp"

#include <fmt/core.h>

#include "base/json.hpp"
#include "steps/kubernetes/qualified_name.hpp"
#include "steps/traffic/http_route.hpp"

namespace migrate::steps::traffic {
namespace {

using namespace std::chrono_literals;

class GatewayRouter final : public Router {
 public:
  GatewayRouter(const Params& params, std::string host, Sides sides)
      : params_(params),
        route_(*kubernetes::object_named(kHttpRoutes, params.text("route"))),
        host_(std::move(host)),
        sides_(std::move(sides)) {}

  std::string identity() const override { return fmt::format("{} in {}", route_.text(), params_.text("context")); }

  // Filters are left out, since their headers may hold secrets.
  Command read_command() const override {
    return calling(
        kubernetes::getting(route_, {"metadata.name", "metadata.namespace", "metadata.generation", "spec.parentRefs",
                                     "spec.rules.backendRefs.name", "spec.rules.backendRefs.weight", "status"}));
  }

  Result<std::vector<Table>> tables_in(const CommandResult& result) const override {
    const auto reply = reply_in(result, "read");
    if (!reply) return reply.error();
    return read_route(reply->objects.size() == 1 ? reply->objects.front() : Value(), sides_);
  }

  Command write_command(const std::vector<Change>& changes) const override {
    return calling({.words = {"patch", "--type=json", "--patch=" + to_json(route_patch(changes)),
                              "--namespace=" + route_.space, "--", route_.resource, route_.name}});
  }

  std::optional<Error> refusal_in(const CommandResult& result) const override {
    const auto reply = reply_in(result, "patch");
    return reply ? std::nullopt : std::optional(reply.error());
  }

  std::string remedy() const override {
    return "Check `route`, `context`, `old` and `new`, and the log of the gateway's controller. The account must be "
           "allowed to get and patch the route.";
  }

 private:
  Command calling(const kubernetes::Call& call) const {
    Command command = kubernetes::kubectl_command(params_, Effect::read, {call});
    command.host = host_;
    command.timeout = 5min;
    return command;
  }

  Result<kubernetes::Reply> reply_in(const CommandResult& result, std::string_view verb) const {
    const auto replies = kubernetes::replies_in(result);
    if (replies && replies->front().ok()) return replies->front();
    return Error{fmt::format("cannot {} {}: {}", verb, identity(),
                             replies ? replies->front().complaint : replies.error().message)};
  }

  const Params& params_;
  kubernetes::ObjectName route_;
  std::string host_;
  Sides sides_;
};

}  // namespace

std::unique_ptr<Router> gateway_router(const Params& params, std::string host, Sides sides) {
  return std::make_unique<GatewayRouter>(params, std::move(host), std::move(sides));
}

}  // namespace migrate::steps::traffic
