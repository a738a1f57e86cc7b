#include "steps/traffic/verdict.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace migrate::steps::traffic {

std::optional<Finding> miss_on_errors(const Service& on_new, const Service& on_old, const Limits& limits) {
  const double allowed = std::min(on_old.error_rate + limits.errors_within, limits.max_errors);
  if (on_new.error_rate <= allowed) return std::nullopt;
  return Finding{.message = fmt::format("{:.3g}% of the new side's {:.0f} requests failed, against {:.3g}% on the old "
                                        "side; {:.3g}% is allowed",
                                        on_new.error_rate, on_new.requests, on_old.error_rate, allowed),
                 .remedy = "Read the new side's log. `errors_within` and `max_errors` set the limit."};
}

std::optional<Finding> miss_on_latency(const Service& on_new, const Service& on_old, const Limits& limits) {
  if (!on_new.latency || !on_old.latency)
    return Finding{.message = "one side answered no request, so there is no latency to compare",
                   .remedy = "Read both sides' logs."};
  const double allowed = *on_old.latency * (1 + limits.latency_within / 100) + limits.latency_slack;
  if (*on_new.latency <= allowed) return std::nullopt;
  return Finding{
      .message = fmt::format("the new side's latency is {:.4g} s, against {:.4g} s on the old side; {:.4g} s "
                             "is allowed",
                             *on_new.latency, *on_old.latency, allowed),
      .remedy = "Find what slows the new side. `latency_within` and `latency_slack` set the limit."};
}

}  // namespace migrate::steps::traffic
