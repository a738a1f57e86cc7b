#include "steps/common/procedure.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "steps/common/first_error.hpp"
#include "steps/common/sections.hpp"
#include "steps/common/tool.hpp"

namespace migrate::steps {
namespace {

using namespace std::chrono_literals;

// Carries the answer out of the body.
struct Answer {
  Next next;
};

}  // namespace

Next Procedure::follow(const Context& context, void (*body)(Procedure&)) {
  Procedure procedure(context);
  try {
    body(procedure);
  } catch (Answer& answer) {
    return std::move(answer.next);
  }
  return std::move(procedure.done_);
}

std::string Procedure::numbered(const std::string& host, const std::string& key) {
  return fmt::format("{}-{}", key, ++uses_[host + "\n" + key]);
}

std::vector<const CommandResult*> Procedure::run_all(std::vector<Command> commands) {
  std::vector<const CommandResult*> results;
  Round pending;
  for (auto& command : commands) {
    if (command.host.empty()) command.host = host();
    command.key = numbered(command.host, command.key);
    const auto* result = context_.results.find(command.host, command.key);
    if (result == nullptr) {
      pending.commands.push_back(std::move(command));
    } else {
      results.push_back(result);
      now_ = std::max(now_, result->ended);
    }
  }
  if (!pending.commands.empty()) throw Answer{std::move(pending)};
  return results;
}

std::string Procedure::run_tool(std::string key, Effect effect, const Words& words, const std::string& remedy,
                                std::string host) {
  const std::string tool = key;
  Command command = tool_command(std::move(key), effect, words, std::move(host));
  command.timeout = 5min;
  return need(sole_output(run(std::move(command)), tool), remedy);
}

void Procedure::wait(Duration duration) {
  std::string key = numbered("", "wait");
  if (!context_.results.waited(key)) throw Answer{Wait{std::move(key), duration}};
  now_ += duration;
}

bool Procedure::wait_until(Time deadline) {
  if (now_ >= deadline) return false;
  polls_ = deadline == polled_for_ ? polls_ + 1 : 1;
  polled_for_ = deadline;
  wait(std::min<Duration>({250ms + polls_ * polls_ * 50ms, 30s, deadline - now_}));
  return true;
}

void Procedure::measure(std::string metric, Reading value, std::string subject, std::string basis) {
  if (subject.empty()) subject = host();
  done_.measurements.push_back({.metric = std::move(metric),
                                .subject = std::move(subject),
                                .value = std::move(value),
                                .basis = std::move(basis)});
}

void Procedure::report(Severity severity, std::string message, std::string remedy) {
  done_.findings.push_back({severity, "", std::move(message), std::move(remedy)});
}

void Procedure::stop_if_failed() {
  if (first_error(done_.findings) != nullptr) throw Answer{std::move(done_)};
}

void Procedure::fail(std::string message, std::string remedy) {
  report(Severity::error, std::move(message), std::move(remedy));
  throw Answer{std::move(done_)};
}

void Procedure::outlive_failure_of(const std::function<void()>& part) {
  try {
    part();
  } catch (Answer& answer) {
    auto* failure = std::get_if<Done>(&answer.next);
    if (failure == nullptr) throw;
    done_ = std::move(*failure);
  }
}

Words leaves_of(const Value& tree) {
  Words leaves;
  if (tree.is_scalar()) leaves.push_back(tree.text());
  for (const Value& item : tree.items()) append(leaves, leaves_of(item));
  for (const auto& [key, entry] : tree.entries()) append(leaves, leaves_of(entry));
  return leaves;
}

std::string quoted(const Words& words) {
  Words safe;
  for (const auto& word : words) safe.push_back(shell_quote(word));
  return join(safe, " ");
}

Result<std::string> sole_output(const CommandResult& result, std::string_view tool) {
  const auto sections = Sections::read(result, tool);
  if (!sections) return sections.error();
  const auto output = sections->output(sections->all().empty() ? "" : sections->all().front().name, tool);
  if (!output) return output.error();
  return std::string(*output);
}

std::string first_few(const std::vector<std::string>& items) {
  constexpr std::size_t kShown = 5;
  if (items.size() <= kShown) return join(items, ", ");
  return fmt::format("{} and {} more", join({items.begin(), items.begin() + kShown}, ", "), items.size() - kShown);
}

}  // namespace migrate::steps
