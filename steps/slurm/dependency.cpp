#include "steps/slurm/dependency.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/lists.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"

namespace migrate::steps::slurm {

bool Condition::fails_at_end(bool has_completed) const {
  return has_completed ? type == "afternotok" : type == "afterok" || type == "aftercorr";
}

bool Dependency::waits_for(std::string_view job) const {
  return std::ranges::find(conditions, job, &Condition::job) != conditions.end();
}

bool Dependency::is_singleton() const {
  return std::ranges::find(conditions, "singleton", &Condition::type) != conditions.end();
}

bool Dependency::can_be_met() const {
  const auto failed = static_cast<std::size_t>(std::ranges::count_if(conditions, &Condition::failed));
  return failed == 0 || (any && failed < conditions.size());
}

Dependency Dependency::redirected(std::string_view job, const std::string& successor) const {
  Dependency changed = *this;
  for (Condition& condition : changed.conditions)
    if (condition.job == job) condition.job = successor;
  return changed;
}

std::string Dependency::text() const {
  Names parts;
  for (const auto& condition : conditions) {
    if (condition.failed) continue;
    std::string& part = parts.emplace_back(condition.type);
    if (!condition.job.empty()) part += ":" + condition.job;
    if (!condition.task.empty()) part += "_" + condition.task;
    if (!condition.minutes.empty()) part += "+" + condition.minutes;
  }
  return join(parts, any ? "?" : ",");
}

Result<Dependency> read_dependency(std::string_view text) {
  static const Pattern condition(R"(\A([a-z_]+)(?::(\d+)(?:_(\d+)|_\*)?(?:\+(\d+))?)?(?:\((\w+)\))?\z)");
  Dependency dependency{.any = contains(text, "?")};
  if (text.empty() || text == "(null)") return dependency;
  for (const auto part : split(text, dependency.any ? '?' : ',')) {
    const auto groups = condition.search(part);
    if (!groups) return Error{fmt::format("the dependency '{}' cannot be read", excerpt_of(text))};
    const Names fields(groups->begin(), groups->end());
    dependency.conditions.push_back({fields[1], fields[2], fields[3], fields[4], fields[5] == "failed"});
  }
  return dependency;
}

}  // namespace migrate::steps::slurm
