#pragma once

#include <map>
#include <optional>
#include <vector>

#include "orchestrator/engine/gate/references.hpp"

namespace migrate::app {

// The runbook's secrets that can be read. It is a Failure if one of the `needed` steps uses one that cannot.
engine::Secrets read_secrets(const Runbook& runbook, const std::vector<const engine::StepPlan*>& needed = {});

// A declared secret that this process cannot read, and so cannot mask.
struct UnknownSecret {
  std::string name;
  std::string why;
  Advice cure;
};
std::vector<UnknownSecret> unknown_secrets(const Runbook& runbook, const engine::Secrets& known);

// The name of a secret that the text holds, in any form that is masked.
std::optional<std::string> secret_in(std::string_view text, const engine::Secrets& secrets);

// By host: the values of the secrets that some step gives it.
std::map<std::string, Names> entrusted_secrets(const engine::Plan& plan, const engine::Secrets& secrets);

}  // namespace migrate::app
