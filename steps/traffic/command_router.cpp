#include "steps/traffic/command_router.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/text.hpp"
#include "steps/common/procedure.hpp"
#include "steps/common/sections.hpp"
#include "steps/traffic/site_command.sh.hpp"

namespace migrate::steps::traffic {
namespace {

using namespace std::chrono_literals;

class CommandRouter final : public Router {
 public:
  explicit CommandRouter(SiteCommands commands) : commands_(std::move(commands)) {}

  std::string identity() const override { return "site"; }

  Command read_command() const override { return running({{"COMMAND", commands_.get}}); }

  Result<std::vector<Table>> tables_in(const CommandResult& result) const override {
    const auto output = sole_output(result, "get_command");
    if (!output) return output.error();
    const auto number = parse_number(trim(*output));
    if (!number || *number < 0 || *number > 100 || *number != std::floor(*number))
      return Error{fmt::format("get_command printed '{}', not a whole number from 0 to 100", excerpt_of(*output, 80))};
    const int percent = static_cast<int>(*number);
    return std::vector{Table{.place = "the site's router",
                             .targets = {{.name = "old", .side = Side::old_side, .weight = 100 - percent},
                                         {.name = "new", .side = Side::new_side, .weight = percent}}}};
  }

  Command write_command(const std::vector<Change>& changes) const override {
    return running({{"COMMAND", commands_.set}, {"PERCENT", format_number(*new_share(changes.front().to))}});
  }

  std::optional<Error> refusal_in(const CommandResult& result) const override {
    const auto output = sole_output(result, "set_command");
    return output ? std::nullopt : std::optional(output.error());
  }

  std::string remedy() const override {
    return "`set_command` must give the new side $PERCENT of the requests, and `get_command` print that number.";
  }

 private:
  Command running(Variables env) const {
    return {.host = commands_.host,
            .script = sectioned(embedded::steps_traffic_site_command_sh),
            .env = std::move(env),
            .timeout = 10min};
  }

  SiteCommands commands_;
};

}  // namespace

std::unique_ptr<Router> command_router(SiteCommands commands) {
  return std::make_unique<CommandRouter>(std::move(commands));
}

}  // namespace migrate::steps::traffic
