#include "orchestrator/app/secrets.hpp"

#include <fmt/core.h>

#include <cstdlib>

#include "base/text.hpp"
#include "orchestrator/app/system.hpp"

namespace migrate::app {
namespace {

Result<std::string> read_secret(const Secret& secret) {
  std::string value;
  if (secret.source == Secret::Source::file) {
    try {
      value = read_file(secret.location);
    } catch (const Failure& failure) {
      return Error{failure.what()};
    }
    while (value.ends_with('\n') || value.ends_with('\r')) value.pop_back();
  } else if (const char* set = std::getenv(secret.location.c_str())) {
    value = set;
  }
  if (!value.empty()) return value;
  return Error{secret.source == Secret::Source::env
                   ? fmt::format("the environment variable {} is not set", secret.location)
                   : secret.location + " is empty"};
}

}  // namespace

engine::Secrets read_secrets(const Runbook& runbook, const std::vector<const engine::StepPlan*>& needed) {
  engine::Secrets values;
  for (const Secret& secret : runbook.secrets) {
    const auto value = read_secret(secret);
    if (value) values[secret.name] = *value;
    for (const engine::StepPlan* step : needed) {
      if (value || !has(step->secrets, secret.name)) continue;
      throw Failure(Exit::blocked,
                    fmt::format("step {} needs the secret {}, but {}", step->id(), secret.name, value.error().message),
                    advice::command(secret.source == Secret::Source::env
                                        ? fmt::format("read -rs {0} && export {0}", secret.location)
                                        : "ls -l " + shell_quote(secret.location)));
    }
  }
  return values;
}

}  // namespace migrate::app
