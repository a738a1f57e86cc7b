#include "steps/traffic/stages.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "steps/traffic/evidence.hpp"
#include "steps/traffic/pause.hpp"
#include "steps/traffic/weights.hpp"

namespace migrate::steps::traffic {
namespace {

constexpr int kAll = 100;
constexpr int kMostLooks = 20;  // in a stage; each adds a dozen commands to the log

Reading latency_of(const Service& service) {
  return service.latency ? Reading(*service.latency) : Missing{"no request was answered"};
}

class StagedShift {
 public:
  StagedShift(Procedure& procedure, Switchboard& switchboard, const Survey& found, const Service& before)
      : procedure_(procedure),
        params_(procedure.params()),
        switchboard_(switchboard),
        found_(found),
        weights_(found),
        reference_(before) {}

  void take_stage(int percent) {
    percent_ = percent;
    weights_ = switchboard_.advance(weights_, key_of_stage(percent), [&](const Table& table) {
      const Table* at_first = found_.find(table.place);
      return with_share(table, at_first != nullptr ? *at_first : table, percent);
    });
    const double start = need(prometheus_clock(procedure_));
    const Duration soak = params_.duration("soak");
    const auto looks = std::clamp<Duration::rep>(soak / params_.duration("check_every"), 1, kMostLooks);
    for (int look = 1; look <= looks; ++look) {
      if (const auto trouble = pause(procedure_, soak / looks))
        fail({.message = "the soak was cut short: " + trouble->message,
              .remedy = "Check that the step's host is up, and that the step lets a command run for ten minutes."});
      if (look < looks) stop_early_on_errors(start);
    }
    const Window window{start, need(prometheus_clock(procedure_))};
    judge(window);
    if (percent == kAll) count_stragglers(window.second_half());
  }

  const Survey& weights() const { return weights_; }

 private:
  [[noreturn]] void fail(const Finding& finding) {
    procedure_.fail(fmt::format("at {}%, {}", percent_, finding.message), finding.remedy);
  }

  template <typename T>
  T need(Result<T, Finding> result) {
    if (!result) fail(result.error());
    return std::move(*result);
  }

  Limits limits() const {
    return {params_.number("errors_within"), params_.number("max_errors"), params_.number("latency_within"),
            seconds_in(params_.duration("latency_slack"))};
  }

  // With all the traffic on the new side, the old one is known only from the stage before.
  Result<Service, Finding> old_side_in(const Window& window) {
    return percent_ == kAll ? Result<Service, Finding>(reference_) : service_in(procedure_, Side::old_side, window);
  }

  void require_same_weights() {
    Survey now = switchboard_.read("weights");
    if (!now.troubles.empty()) fail({.message = join(now.troubles, "; "), .remedy = switchboard_.remedy()});
    if (const Words changed = differences(now, weights_); !changed.empty()) {
      const bool reloaded = std::ranges::any_of(now.tables(), [&](const Table& table) {
        const Table* before = weights_.find(table.place);
        return before != nullptr && before->version != table.version && table.targets.front().after_reload;
      });
      fail({.message = (reloaded ? "a reload undid the shift: " : "the routing has changed: ") + join(changed, "; "),
            .remedy = "Keep reloads, and whatever else sets these weights, away until the shift is over."});
    }
    weights_ = std::move(now);
  }

  // Evidence may still come, and a cold service is slow at first, so only errors end a stage before its time.
  void stop_early_on_errors(double start) {
    require_same_weights();
    const auto now = prometheus_clock(procedure_);
    if (!now) return;
    const auto on_new = service_in(procedure_, Side::new_side, {start, *now});
    if (!on_new || on_new->error_rate == 0) return;
    const auto on_old = old_side_in({start, *now});
    if (!on_old) return;
    if (const auto miss = miss_on_errors(*on_new, *on_old, limits())) {
      record(*on_new, *on_old);
      fail(*miss);
    }
  }

  void judge(const Window& window) {
    require_same_weights();
    const Service on_new = need(service_in(procedure_, Side::new_side, window));
    reference_ = need(old_side_in(window));
    record(on_new, reference_);
    if (const auto miss = miss_on_errors(on_new, reference_, limits())) fail(*miss);
    if (const auto miss = miss_on_latency(on_new, reference_, limits())) fail(*miss);
  }

  // Sticky sessions and cached addresses outlast any weights. Shifting back would not cure that, so it only warns.
  void count_stragglers(const Window& window) {
    const auto requests = requests_in(procedure_, Side::old_side, window);
    procedure_.measure("stragglers", requests ? Reading(*requests) : Missing{requests.error().message});
    if (!requests || *requests < 1) return;
    procedure_.report(
        Severity::warning,
        fmt::format("the old side still had {:.0f} requests in the last {:.0f} s", *requests, window.length()),
        "Before it is switched off, look for sticky sessions and for clients that go round the router.");
  }

  void record(const Service& on_new, const Service& on_old) {
    const std::string stage = fmt::format("{}%", percent_);
    procedure_.measure("requests", on_new.requests, stage);
    procedure_.measure("error_rate", on_new.error_rate, stage);
    procedure_.measure("latency", latency_of(on_new), stage);
    procedure_.measure("old_error_rate", on_old.error_rate, stage);
    procedure_.measure("old_latency", latency_of(on_old), stage);
  }

  Procedure& procedure_;
  const Params& params_;
  Switchboard& switchboard_;
  const Survey& found_;
  Survey weights_;     // as last read
  Service reference_;  // the old side, as last measured
  int percent_ = 0;
};

}  // namespace

Result<std::vector<int>> stages_of(const Params& params) {
  std::vector<int> stages;
  for (const auto& written : params.list("stages")) {
    std::string_view digits = trim(written);
    if (digits.ends_with('%')) digits.remove_suffix(1);
    const auto percent = parse_integer(trim(digits));
    if (!percent || *percent <= (stages.empty() ? 0 : stages.back()) || *percent > kAll)
      return Error{
          fmt::format("'stages' must be whole percentages that rise from 1 to 100, and {} does not fit", written)};
    stages.push_back(static_cast<int>(*percent));
  }
  if (stages.empty()) return Error{"'stages' is empty"};
  return stages;
}

std::string key_of_stage(int percent) { return fmt::format("shift-to-{}", percent); }

Service old_side_before(Procedure& procedure) {
  const auto now = prometheus_clock(procedure);
  const double soak = seconds_in(procedure.params().duration("soak"));
  const auto service = now ? service_in(procedure, Side::old_side, {*now - soak, *now}) : now.error();
  if (!service) procedure.fail("nothing was shifted, because " + service.error().message, service.error().remedy);
  return *service;
}

Survey go_through_stages(Procedure& procedure, Switchboard& switchboard, const Survey& found, const Service& before) {
  const std::vector<int> stages = *stages_of(procedure.params());
  StagedShift shift(procedure, switchboard, found, before);
  for (const int percent : stages) shift.take_stage(percent);
  return shift.weights();
}

}  // namespace migrate::steps::traffic
