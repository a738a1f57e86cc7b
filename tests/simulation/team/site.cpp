#include "tests/simulation/team/site.hpp"

#include <utility>

namespace migrate::simulation::team {
namespace {

using How = remote::Finished::How;

std::string variable(const remote::Launch& launch, const std::string& name) {
  const auto found = std::ranges::find(launch.env, name, &std::pair<std::string, std::string>::first);
  return found == launch.env.end() ? "" : found->second;
}

void cut_short(Execution& execution, How how) {
  execution.alive = execution.succeeded = false;
  execution.how = how;
}

}  // namespace

Execution* Site::find(const remote::Claim& claim) {
  const auto found = std::ranges::find(executions_, claim, &Execution::claim);
  return found == executions_.end() ? nullptr : &*found;
}

void Site::send(int controller, const remote::Request& request) {
  if (const auto* connect = std::get_if<remote::Connect>(&request)) {
    news_[controller].push_back(is_down(connect->host)
                                    ? remote::Notice(remote::Unreachable{connect->host, "no route"})
                                    : remote::Connected{connect->host, {"spool", "boot of " + connect->host}});
  } else if (const auto* wanted = std::get_if<remote::Launch>(&request)) {
    launch(controller, *wanted);
  } else if (const auto* stop = std::get_if<remote::Stop>(&request)) {
    Execution* execution = find(stop->claim);
    if (execution != nullptr && execution->alive && !is_down(stop->claim.host)) cut_short(*execution, How::stopped);
  }
  settle();
}

void Site::launch(int controller, const remote::Launch& launch) {
  const remote::Claim& claim = launch.claim;
  if (Execution* known = find(claim)) return watches_.push_back({controller, known});
  const auto refuse = [&](How how) {
    news_[controller].emplace_back(remote::Finished{.claim = claim, .how = how, .reason = "refused"});
  };
  if (is_down(claim.host))
    return refuse(launch.mode == remote::Launch::Mode::fresh ? How::not_started : How::out_of_reach);
  if (launch.mode == remote::Launch::Mode::collect) return refuse(How::not_started);
  for (const Execution& rival : executions_) {
    if (rival.claim.host != claim.host || rival.claim.slot != claim.slot) continue;
    // No log is ever restored here, so nothing has a reason to meet another's claim.
    if (claim.exclusive && rival.claim.attempt >= claim.attempt)
      throw Violation{"claims", rival.name() + " holds the slot of a new attempt"};
    if (rival.alive) return refuse(How::not_started);
  }
  watches_.push_back({controller, &execute(launch)});
}

Execution& Site::execute(const remote::Launch& launch) {
  Dice& dice = world_.dice;
  Execution& execution =
      executions_.emplace_back(Execution{.place = script_.place_of(variable(launch, "STEP")),
                                         .item = variable(launch, "ITEM"),
                                         .host = launch.claim.host,
                                         .taken = variable(launch, "TAKEN"),
                                         .undoes = launch.script == "undo",
                                         .succeeded = !dice.chance(world_.weather.bad_command),
                                         .output = fmt::format("output{}", executions_.size()),
                                         .ends = world_.now + dice.seconds(dice.chance(10) ? 120 : 10),
                                         .claim = launch.claim,
                                         .number = executions_.size()});
  if (execution.place.step->id.starts_with("find")) {
    execution.output.clear();
    for (const auto& job : kJobs) execution.output += dice.chance(60) ? job + "\n" : "";
  }
  world_.trace("        host: starts {}, to end {}", execution.name(), execution.succeeded ? "well" : "badly");
  on_start_(execution);
  return execution;
}

std::vector<remote::Notice> Site::news_for(int controller) { return std::exchange(news_[controller], {}); }

void Site::hang_up(int controller) {
  watches_.remove_if([&](const Watch& watch) { return watch.controller == controller; });
  news_.erase(controller);
}

std::optional<Time> Site::next_event() const {
  std::optional<Time> next;
  for (const Watch& watch : watches_) next = std::min(next.value_or(Time::max()), watch.execution->ends);
  return next;
}

void Site::settle() {
  for (Execution& execution : executions_) execution.alive = execution.alive && execution.ends > world_.now;
  watches_.remove_if([&](const Watch& watch) {
    Execution& execution = *watch.execution;
    execution.out_of_sight = is_down(execution.host);
    if (execution.alive && !execution.out_of_sight) return false;
    news_[watch.controller].emplace_back(
        execution.out_of_sight
            ? remote::Finished{.claim = execution.claim, .how = How::out_of_reach, .reason = "no route"}
            : remote::Finished{execution.claim, execution.how, execution.succeeded ? 0 : 1, execution.output});
    return true;
  });
}

void Site::stop(const std::function<bool(const Execution&)>& which) {
  for (Execution& execution : executions_) {
    if (execution.alive && which(execution)) cut_short(execution, How::lost);
  }
  settle();
}

void Site::misbehave() {
  Dice& dice = world_.dice;
  const std::string host = dice.chance(30) ? kLogin : dice.pick(kNodes);
  if (dice.chance(world_.weather.cut)) {
    world_.trace("       fault: {} is out of reach", host);
    down_until_[host] = world_.now + dice.seconds(60);
    settle();
  }
  if (dice.chance(world_.weather.reboot)) {
    world_.trace("       fault: {} reboots", host);
    stop([&](const Execution& execution) { return execution.host == host; });
  }
}

}  // namespace migrate::simulation::team
