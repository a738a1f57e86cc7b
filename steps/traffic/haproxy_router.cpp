#include "steps/traffic/haproxy_router.hpp"

#include <fmt/core.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "steps/traffic/haproxy.py.hpp"
#include "steps/traffic/haproxy_state.hpp"

namespace migrate::steps::traffic {
namespace {

using namespace std::chrono_literals;

class HaproxyRouter final : public Router {
 public:
  HaproxyRouter(HaproxyBackend backend, Sides sides) : backend_(std::move(backend)), sides_(std::move(sides)) {}

  std::string identity() const override { return backend_.name + " " + backend_.socket; }

  Command read_command() const override { return saying({haproxy_question(backend_.name)}); }

  Result<std::vector<Table>> tables_in(const CommandResult& result) const override {
    const auto answer = answer_in(result);
    auto table = answer ? read_haproxy_state(*answer, sides_) : answer.error();
    if (!table) return Error{fmt::format("{}: {}", place(), table.error().message)};
    table->place = place();
    return std::vector{std::move(*table)};
  }

  // Weights change one by one. Those that rise go first, so that they are never all 0, and the old side's first of
  // all, so that a small share is not overshot.
  Command write_command(const std::vector<Change>& changes) const override {
    const auto& [from, to] = changes.front();
    Names lines;
    for (const bool rising : {true, false}) {
      const Side first = rising ? Side::old_side : Side::new_side;
      for (const Side side : {first, other_than(first)}) {
        for (std::size_t index = 0; index < to.targets.size(); ++index) {
          const Target& target = to.targets[index];
          const int before = from.targets[index].weight;
          if (target.side == side && target.weight != before && (target.weight > before) == rising)
            lines.push_back(fmt::format("set server {}/{} weight {}", backend_.name, target.name, target.weight));
        }
      }
    }
    return saying(lines);
  }

  std::optional<Error> refusal_in(const CommandResult& result) const override {
    const auto answer = answer_in(result);
    if (!answer) return Error{fmt::format("{}: {}", place(), answer.error().message)};
    if (answer->empty()) return std::nullopt;
    return Error{fmt::format("{} refused a weight: {}", place(), excerpt_of(*answer))};
  }

  std::string remedy() const override {
    return "Check `sockets`, `backend`, `old` and `new`. The socket needs 'level admin', and may need `sudo`. The "
           "backend must balance by a method that takes weights at run time, such as roundrobin.";
  }

 private:
  std::string place() const { return fmt::format("{} at {} on {}", backend_.name, backend_.socket, backend_.host); }

  Command saying(const Names& lines) const {
    return {.host = backend_.host,
            .script = std::string(embedded::steps_traffic_haproxy_py),
            .env = {{"SOCKET", backend_.socket}, {"COMMANDS", join(lines, "\n")}},
            .timeout = 2min};
  }

  static Result<std::string> answer_in(const CommandResult& result) {
    if (auto trouble = trouble_with(result, "python3")) return Error{std::move(*trouble)};
    const auto printed = parse_json(result.out);
    if (!printed || !(*printed)["answer"].is_scalar()) return Error{"its answer is cut off"};
    return (*printed)["answer"].text();
  }

  HaproxyBackend backend_;
  Sides sides_;
};

}  // namespace

std::unique_ptr<Router> haproxy_router(HaproxyBackend backend, Sides sides) {
  return std::make_unique<HaproxyRouter>(std::move(backend), std::move(sides));
}

}  // namespace migrate::steps::traffic
