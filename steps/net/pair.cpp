#include "steps/net/pair.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "steps/common/numbers.hpp"
#include "steps/common/sections.hpp"
#include "steps/net/client.sh.hpp"
#include "steps/net/server.sh.hpp"

namespace migrate::steps {
namespace {

constexpr Duration kTimeToSetUp = std::chrono::minutes(2);

}  // namespace

void ToolPair::add_to(Round& round) const {
  if (!server_host.empty()) {
    round.commands.push_back({.key = key + "-server",
                              .host = server_host,
                              .script = std::string(embedded::steps_net_server_sh),
                              .env = {{"TOOL_WORDS", join(server, "\n")}},
                              .service = true});
  }
  round.commands.push_back({.key = key + "-client",
                            .host = client_host,
                            .script = sectioned(embedded::steps_net_client_sh),
                            .env = {{"TOOL_WORDS", join(client, "\n")},
                                    {"TOOL_NOT_LISTENING", not_listening},
                                    {"TOOL_WAIT_SECONDS", whole_seconds(connect_wait)}},
                            .timeout = connect_wait + duration + kTimeToSetUp});
}

bool ToolPair::has_run(const Results& results) const { return results.find(client_host, key + "-client") != nullptr; }

Result<CommandResult> ToolPair::client_result(const Results& results) const {
  const auto sections = Sections::read(*results.find(client_host, key + "-client"), client.front());
  const CommandResult* ended = sections ? sections->find("client") : nullptr;
  // A server that never started explains its client's failure; one that fails later usually follows from it.
  const bool client_explains = ended != nullptr && !ended->ok() && !contains(ended->out, not_listening);
  const CommandResult* served = server_host.empty() ? nullptr : results.find(server_host, key + "-server");
  if (served != nullptr && served->status != CommandResult::Status::stopped && !client_explains) {
    if (const auto trouble = trouble_with(*served, server.front()))
      return Error{fmt::format("on {}, the server: {}", server_host, *trouble)};
  }
  if (ended != nullptr) return *ended;
  return Error{fmt::format("on {}: {}", client_host, sections ? "the client was not run" : sections.error().message)};
}

ParamSpec connect_wait_param() {
  return {"connect_wait", ParamType::duration, "How long a client keeps trying to reach its server", false, "30s"};
}

}  // namespace migrate::steps
