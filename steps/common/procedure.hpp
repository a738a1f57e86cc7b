#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "steps/framework/kind.hpp"

namespace migrate::steps {

using Words = std::vector<std::string>;

// Lets a kind with many rounds be written as one straight function, which is run from its top for every answer.
// Calls whose results are on record return them; the first that has none ends the run, and is the answer.
class Procedure {
 public:
  static Next follow(const Context& context, void (*body)(Procedure&));

  const Params& params() const { return context_.params; }
  const Context& context() const { return context_; }
  const std::string& host() const { return context_.hosts.front()->name; }
  Time now() const { return now_; }  // when the latest command or wait ended

  // Each use of a key gets a number: "state" is first "state-1". The host defaults to the step's first.
  // Give a change a key of its own, because a host files its claims by key.
  std::vector<const CommandResult*> run_all(std::vector<Command> commands);
  const CommandResult& run(Command command) { return *run_all({std::move(command)}).front(); }
  // Runs one program and gives its output; its failure is the step's.
  std::string run_tool(std::string key, Effect effect, const Words& words, const std::string& remedy,
                       std::string host = "");

  void wait(Duration duration);
  // Waits before the next poll, longer each time. False, without waiting, once the deadline has passed.
  bool wait_until(Time deadline);

  // Measurements concern all the step's hosts; the subject defaults to the first.
  void measure(std::string metric, Reading value, std::string subject = "", std::string basis = "");
  void report(Severity severity, std::string message, std::string remedy = "");
  Done& done() { return done_; }
  void stop_if_failed();
  [[noreturn]] void fail(std::string message, std::string remedy);

  // Runs `part`. If that fails the step, the failure stands but the procedure goes on, so that it can clear up.
  void outlive_failure_of(const std::function<void()>& part);

  template <typename T>
  T need(Result<T> result, const std::string& remedy) {
    if (!result) fail(result.error().message, remedy);
    return std::move(*result);
  }

 private:
  explicit Procedure(const Context& context) : context_(context), now_(context.started) {}
  std::string numbered(const std::string& host, const std::string& key);

  const Context& context_;
  Time now_;
  Time polled_for_;
  int polls_ = 0;
  std::map<std::string, int> uses_;
  Done done_;
};

template <void (*Body)(Procedure&)>
Next follow(const Context& context) {
  return Procedure::follow(context, Body);
}

std::string quoted(const Words& words);  // for a script's `eval "set -- $WORDS"`

// The one section of a sectioned script's output.
Result<std::string> sole_output(const CommandResult& result, std::string_view tool);

// The texts in a tree of lists and maps, such as `${{ all.ID.METRIC }}` gives.
Words leaves_of(const Value& tree);

// "a, b, c and 4 more".
std::string first_few(const std::vector<std::string>& items);

}  // namespace migrate::steps
