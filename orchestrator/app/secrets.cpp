#include "orchestrator/app/secrets.hpp"

#include <fmt/core.h>

#include <cstdlib>

#include "base/masker.hpp"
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

Advice how_to_supply(const Secret& secret) {
  return advice::command(secret.source == Secret::Source::env
                             ? fmt::format("read -rs {0} && export {0}", secret.location)
                             : "ls -l " + shell_quote(secret.location));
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
                    how_to_supply(secret));
    }
  }
  return values;
}

std::vector<UnknownSecret> unknown_secrets(const Runbook& runbook, const engine::Secrets& known) {
  std::vector<UnknownSecret> unknown;
  for (const Secret& secret : runbook.secrets) {
    if (known.contains(secret.name)) continue;
    const auto value = read_secret(secret);
    unknown.push_back({secret.name, value ? "it could not be read" : value.error().message, how_to_supply(secret)});
  }
  return unknown;
}

std::optional<std::string> secret_in(std::string_view text, const engine::Secrets& secrets) {
  for (const auto& [name, value] : secrets) {
    if (Masker({value}).mask(text) != text) return name;
  }
  return std::nullopt;
}

std::map<std::string, Names> entrusted_secrets(const engine::Plan& plan, const engine::Secrets& secrets) {
  std::map<std::string, Names> by_host;
  for (const engine::PhasePlan& phase : plan.phases()) {
    for (const engine::StepPlan& step : phase.steps) {
      for (const auto& [name, value] : secrets) {
        // Hosts that a found list may or may not name get it only with the step itself.
        if (!has(step.secrets, name) || (step.step.item_hosts && step.list_source())) continue;
        for (const std::string& host : step.selection->hosts) {
          if (!has(by_host[host], value)) by_host[host].push_back(value);
        }
      }
    }
  }
  return by_host;
}

}  // namespace migrate::app
