#include "tests/simulation/hosts.hpp"

#include "base/result.hpp"

namespace migrate::simulation {
namespace {

using Mode = remote::Launch::Mode;

constexpr Duration kPatience = std::chrono::seconds(30);  // for a link to come back

std::string variable(const remote::Launch& launch, const std::string& name) {
  const auto found = std::ranges::find(launch.env, name, &std::pair<std::string, std::string>::first);
  return found == launch.env.end() ? "" : found->second;
}

// Each account has a spool of its own, and the identity that a link reports names it: "spool of h1@ana".
std::string account_in(const remote::HostIdentity& identity) {
  return identity.spool.substr(identity.spool.find('@') + 1);
}

remote::HostIdentity machine_in(const remote::HostIdentity& identity) {
  return {identity.spool.substr(0, identity.spool.find('@')), identity.boot};
}

remote::Finished ending(How how, std::string reason) { return {.how = how, .reason = std::move(reason)}; }

}  // namespace

void identify(Execution& execution, const remote::Launch& launch) {
  execution.job = variable(launch, "JOB");
  execution.item = variable(launch, "ITEM");
  execution.verb = launch.script.substr(0, launch.script.find(' '));
  execution.revision = launch.script + "/" + variable(launch, "EDITS");
}

Hosts::Hosts(World& world, History& history, OnStart on_start, OnSend on_send)
    : world_(world), history_(history), on_start_(std::move(on_start)), on_send_(std::move(on_send)) {}

void Hosts::take_names(const Book& book) {
  for (auto& [id, machine] : machines_) machine.name.clear();
  for (const auto& id : book.hosts) {
    machines_.try_emplace(id, Machine{.id = id, .identity = {"spool of " + id, "boot of " + id}}).first->second.name =
        book.name_of(id);
  }
}

void Hosts::log_in(const std::string& account) {
  account_ = account;
  may_sudo_ = !world_.dice.chance(world_.weather.no_sudo);
}

remote::HostIdentity Hosts::as_seen_now(const Machine& machine) const {
  return {machine.identity.spool + "@" + account_, machine.identity.boot};
}

bool Hosts::is_closed_to_us(const Claimed& claimed) const {
  if (claimed.execution == nullptr || claimed.account == account_) return false;
  ++world_.tally["takeovers by another account"];
  return !may_sudo_;
}

Hosts::Machine& Hosts::named(const std::string& name) {
  const auto found = std::ranges::find(machines_, name, [](const auto& machine) { return machine.second.name; });
  if (found != machines_.end()) return found->second;
  // No link to it can ever be made.
  return machines_[name] = {.id = name, .name = name, .down_until = Time::max()};
}

Hosts::Job* Hosts::job_of(const remote::Claim& claim) {
  std::list<Job>& jobs = named(claim.host).jobs;
  const auto found = std::ranges::find(jobs, claim, [](const Job& job) { return job.launch.claim; });
  return found == jobs.end() ? nullptr : &*found;
}

void Hosts::send(const remote::Request& request) {
  std::visit(Overloaded{[&](const remote::Connect& connect) { named(connect.host).connect_wanted = true; },
                        [&](const remote::Launch& launch) { named(launch.claim.host).jobs.push_back({launch}); },
                        [&](const remote::Stop& stop) {
                          if (Job* job = job_of(stop.claim)) job->stopping = true;
                        },
                        [&](const remote::Withhold& held) {
                          if (Job* job = job_of(held.claim)) job->withheld = true;
                        }},
             request);
}

std::vector<remote::Notice> Hosts::advance_to(Time time) {
  for (std::optional<Time> next = world_.now; next && *next <= time; next = next_event()) {
    world_.now = *next;
    for (auto& [name, machine] : machines_) settle(machine);
    if (!news_.empty()) return std::exchange(news_, {});
  }
  world_.now = time;
  return {};
}

std::optional<Time> Hosts::next_event() const {
  std::optional<Time> next;
  const auto consider = [&](Time time) { next = std::min(next.value_or(time), time); };
  for (const auto& [name, machine] : machines_) {
    for (const Message& message : machine.messages) consider(message.arrives);
    for (const Claimed& claimed : machine.claims) {
      if (claimed.stage == Claimed::Stage::running) consider(claimed.ends);
    }
    if (machine.gives_up) consider(std::min(*machine.gives_up, machine.down_until));
  }
  return next;
}

bool Hosts::owes_an_answer() const {
  return std::ranges::any_of(machines_, [](const auto& machine) { return !machine.second.jobs.empty(); });
}

bool Hosts::has_a_request_stuck() const {
  return std::ranges::any_of(machines_, [&](const auto& entry) {
    const Machine& machine = entry.second;
    const auto is_unclaimed = [&](const Job& job) {
      return std::ranges::find(machine.claims, job.launch.claim, &Claimed::claim) == machine.claims.end();
    };
    return !machine.linked && std::ranges::any_of(machine.jobs, is_unclaimed);
  });
}

Hosts::Claimed* Hosts::find(Machine& machine, const remote::Claim& claim) {
  const auto found =
      std::ranges::find_if(machine.claims, [&](const Claimed& one) { return one.in_spool && one.claim == claim; });
  return found == machine.claims.end() ? nullptr : &*found;
}

void Hosts::settle(Machine& machine) {
  for (Claimed& claimed : machine.claims) {
    if (claimed.stage != Claimed::Stage::running || claimed.ends > world_.now) continue;
    end(claimed, Claimed::Stage::ended);
    if (claimed.reboots && claimed.execution->succeeded) reboot(machine);
  }
  machine.messages.remove_if([&](const Message& message) {
    if (message.arrives <= world_.now) receive(machine, message);
    return message.arrives <= world_.now;
  });
  tend_link(machine);
  if (machine.linked) machine.jobs.remove_if([&](Job& job) { return tend(machine, job); });
}

void Hosts::tend_link(Machine& machine) {
  if (!machine.connect_wanted && (machine.linked || machine.jobs.empty())) return;
  if (world_.now >= machine.down_until) {
    machine.linked = true;
    news_.emplace_back(remote::Connected{machine.name, as_seen_now(machine)});
  } else {
    machine.gives_up = machine.gives_up.value_or(world_.now + kPatience);
    if (world_.now < *machine.gives_up) return;
    if (machine.connect_wanted) news_.emplace_back(remote::Unreachable{machine.name, "no route"});
    for (const Job& job : std::exchange(machine.jobs, {})) {
      tell(job, ending(job.launch.mode == Mode::fresh && !job.sent ? How::not_started : How::out_of_reach, "no route"));
    }
  }
  machine.connect_wanted = false;
  machine.gives_up.reset();
}

bool Hosts::tend(Machine& machine, Job& job) {
  const remote::Launch& launch = job.launch;
  const bool same_host = launch.identity == as_seen_now(machine);
  if (launch.mode == Mode::fresh && !job.sent && (!same_host || job.stopping || job.withheld)) {
    tell(job, ending(How::not_started, "it was never sent"));
    return true;
  }
  if (!job.arrived) {
    const auto carries_it = [&](const Message& one) { return !one.stray && one.launch.claim == launch.claim; };
    if (std::ranges::any_of(machine.messages, carries_it)) return false;
    const bool may_start = same_host && !job.stopping && !job.withheld && launch.mode != Mode::collect;
    if (may_start) on_send_(*history_.by_claim.at(key_of(launch.claim)));
    machine.messages.push_back({launch, machine.identity, may_start, world_.now + world_.dice.seconds(1)});
    job.sent = true;
    return false;
  }
  Claimed& claimed = *find(machine, launch.claim);
  if (claimed.stage == Claimed::Stage::running) {
    if (!std::exchange(job.seen_running, true) && launch.report_start)
      news_.emplace_back(remote::Started{launch.claim});
    if (!job.stopping) return false;
    if (is_closed_to_us(claimed)) {
      tell(job, ending(How::out_of_reach, "its processes are another account's"));
      return true;
    }
    claimed.answer = {.how = How::stopped, .exit_code = 143};
    end(claimed, Claimed::Stage::ended);
  }
  if (claimed.stage == Claimed::Stage::sealed) {
    // A seal proves something only if the host had forgotten nothing when it was made.
    const bool proves = machine_in(launch.identity) == remote::HostIdentity{machine.identity.spool, claimed.boot};
    tell(job, ending(proves ? How::not_started : How::lost, "the host has no record of it"));
  } else if (claimed.stage == Claimed::Stage::killed) {
    tell(job, ending(How::lost, "it has no exit record"));
  } else if (!claimed.answer.out.empty() && is_closed_to_us(claimed)) {
    tell(job, ending(launch.claim.exclusive ? How::out_of_reach : How::lost, "its output is another account's"));
  } else {
    remote::Finished finished = claimed.answer;
    if (claimed.execution != nullptr) finished.age = world_.now - claimed.ends;
    tell(job, std::move(finished));
  }
  return true;
}

void Hosts::tell(const Job& job, remote::Finished finished) {
  finished.claim = job.launch.claim;
  Execution& execution = *history_.by_claim.at(key_of(finished.claim));
  execution.told = finished.how;
  execution.told_at = ++history_.clock;
  news_.emplace_back(std::move(finished));
}

void Hosts::receive(Machine& machine, const Message& message) {
  const remote::Claim& claim = message.launch.claim;
  if (message.addressee != machine.identity) return;
  for (Job& job : machine.jobs) job.arrived = job.arrived || (!message.stray && job.launch.claim == claim);
  if (find(machine, claim) != nullptr) return;
  int highest_foreign = 0;
  bool busy = false;
  for (const Claimed& rival : machine.claims) {
    if (!rival.in_spool || rival.claim.slot != claim.slot || rival.claim.host != claim.host ||
        rival.execution == nullptr)
      continue;
    if (rival.claim.token != claim.token) highest_foreign = std::max(highest_foreign, rival.claim.attempt);
    busy = busy || rival.stage == Claimed::Stage::running;
  }
  Claimed& claimed = machine.claims.emplace_back(Claimed{.claim = claim, .boot = machine.identity.boot});
  if (!message.may_start) return;
  if (message.stray) ++world_.tally["late requests"];
  claimed.stage = Claimed::Stage::ended;
  if (claim.exclusive && highest_foreign >= claim.attempt) {
    claimed.answer = {.how = How::foreign, .foreign_attempt = highest_foreign, .reason = "a foreign claim"};
  } else if (busy) {
    claimed.answer = ending(How::not_started, "an earlier attempt is still running");
  } else {
    execute(claimed, message.launch);
  }
}

void Hosts::execute(Claimed& claimed, const remote::Launch& launch) {
  Execution& execution = *history_.by_claim.at(key_of(launch.claim));
  identify(execution, launch);
  world_.trace("        host: starts {}", execution.name());
  on_start_(execution);
  execution.started = execution.alive = true;
  claimed.execution = &execution;
  claimed.stage = Claimed::Stage::running;
  claimed.reboots = launch.reboot;
  claimed.account = account_in(launch.identity);
  claimed.ends = world_.now + world_.dice.seconds(world_.dice.chance(10) ? 120 : 10);
  claimed.answer.out = launch.reboot ? "" : std::to_string(kGoodValue);

  const auto serves_it = [&](const Execution& other) {
    return other.serves() && other.alive && other.attempt == execution.attempt &&
           other.forgotten == execution.forgotten;
  };
  const int fault = world_.dice.chance(world_.weather.bad_command) ? world_.dice.below(8) : -1;
  if (execution.serves() || fault == 0) {
    claimed.ends = world_.now + launch.timeout;
    claimed.answer = {.how = How::timed_out, .exit_code = 124};
  } else if (fault == 1 || fault == 2 ||
             (execution.verb == "verify" && std::ranges::none_of(history_.of_job(execution.job), serves_it))) {
    claimed.answer.exit_code = 1;
  } else if (fault == 3) {
    claimed.answer.out_cut = true;
  } else if (fault > 3) {
    claimed.answer.out = world_.dice.pick<std::string>({"", "10", "10", "70"});
  }
}

void Hosts::end(Claimed& claimed, Claimed::Stage stage) {
  Execution& execution = *claimed.execution;
  const remote::Finished& answer = claimed.answer;
  claimed.stage = stage;
  claimed.ends = execution.ended = world_.now;
  execution.alive = false;
  execution.succeeded = stage == Claimed::Stage::ended && answer.how == How::exited && answer.exit_code == 0;
  if (stage == Claimed::Stage::ended && !answer.out.empty() && !answer.out_cut) execution.value = std::stoi(answer.out);
  world_.trace("        host: {} ends {}, with the value {}", execution.name(), execution.succeeded ? "well" : "badly",
               execution.value ? answer.out : "absent");
}

void Hosts::cut(Machine& machine, Duration outage) {
  machine.linked = false;
  machine.down_until = std::max(machine.down_until, world_.now + outage);
  for (Job& job : machine.jobs) job.arrived = false;
  machine.messages.remove_if([&](Message& message) {
    if (std::exchange(message.stray, true)) return false;
    if (world_.dice.chance(50)) message.arrives = world_.now + world_.dice.seconds(kLatestArrivalSeconds);
    return world_.dice.chance(35);
  });
}

void Hosts::reboot(Machine& machine) {
  world_.trace("        host: {} reboots", machine.id);
  machine.identity.boot += "+";
  for (Claimed& claimed : machine.claims) {
    if (claimed.stage != Claimed::Stage::running) continue;
    // A new boot id is all that a `reboot` step asks for.
    if (claimed.reboots) claimed.answer = {};
    end(claimed, claimed.reboots ? Claimed::Stage::ended : Claimed::Stage::killed);
  }
  cut(machine, world_.dice.seconds(20));
}

void Hosts::misbehave() {
  Dice& dice = world_.dice;
  Machine& machine = std::next(machines_.begin(), dice.below(machines_.size()))->second;
  if (dice.chance(world_.weather.cut)) {
    const Duration outage = dice.seconds(dice.chance(50) ? 20 : 200);
    world_.trace("       fault: the link to {} is cut for {}", machine.name, format_duration(outage));
    ++world_.tally["cut links"];
    cut(machine, outage);
  }
  if (dice.chance(world_.weather.reboot)) {
    ++world_.tally["reboots"];
    reboot(machine);
  }
  if (dice.chance(world_.weather.spool_loss)) {
    world_.trace("       fault: {} loses its spool", machine.name);
    ++world_.tally["lost spools"];
    machine.identity.spool += "+";
    for (Claimed& claimed : machine.claims) {
      claimed.in_spool = false;
      if (claimed.execution != nullptr) claimed.execution->untraceable = true;
    }
    cut(machine, {});
  }
}

void Hosts::hang_up() {
  for (auto& [name, machine] : machines_) {
    // What was handed to a live link is on its way.
    if (machine.linked) machine.jobs.remove_if([&, &host = machine](Job& job) { return !job.sent && tend(host, job); });
    machine.jobs.clear();
    machine.connect_wanted = false;
    machine.gives_up.reset();
    cut(machine, {});
  }
  news_.clear();
}

}  // namespace migrate::simulation
