#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "tests/steps/support/corpus.hpp"
#include "tests/steps/support/fail_closed.hpp"

namespace migrate::steps::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Trial shift(std::string_view more = "{}") {
  Value with = *parse_json(R"({"url": "http://prometheus", "backend": "chat", "balancers": "lb[1-2]",
                               "soak": "2m", "stages": [10, 100], "apply_wait": "0s"})");
  const Value changes = *parse_json(more);
  for (const auto& [name, value] : changes.entries()) with.set(name, value);
  return {.kind = "traffic.shift", .with = to_json(with)};
}

// Simulates an HAProxy on each host, and a Prometheus whose clock moves with the pauses.
struct SimulatedSite {
  struct Balancer {
    int cloud = 7;
    int colo = 0;
    int pid = 1;
  };
  std::map<std::string, Balancer> balancers{{"lb1", {}}, {"lb2", {}}};
  // By the start of a command's key. Each is what stands in an answer's list of series.
  std::map<std::string, std::string> series{{"old-requests", one("1000")}, {"old-errors", one("1")},
                                            {"old-latency", one("0.1")},   {"new-requests", one("200")},
                                            {"new-errors", one("0")},      {"new-latency", one("0.11")}};
  std::function<void(const Command&)> before = [](const Command&) {};
  std::vector<int> shares;  // lb1's, after each change
  double clock = 1000;

  static std::string one(std::string_view value) {
    return fmt::format(R"({{"metric": {{}}, "value": [1, "{}"]}})", value);
  }

  CommandResult haproxy(const Command& command) {
    Balancer& balancer = balancers.at(command.host);
    if (command.effect == Effect::read)
      return printed(to_json(Value().set(
          "answer", fmt::format("Pid: {}\n\n# be_id srv_name srv_op_state srv_admin_state srv_uweight srv_iweight\n"
                                "1 cloud 2 0 {} 7\n1 colo 2 0 {} 0\n\n# pxname,svname,bck\n\n",
                                balancer.pid, balancer.cloud, balancer.colo))));
    const std::string lines = env_of(command, "COMMANDS");
    for (const auto line : split_lines(lines)) {
      const auto words = split_words(line);
      (words.at(2) == "chat/cloud" ? balancer.cloud : balancer.colo) = static_cast<int>(*parse_integer(words.at(4)));
      EXPECT_GT(balancer.cloud + balancer.colo, 0) << "for a moment no server takes requests";
    }
    if (command.host == "lb1") shares.push_back(100 * balancer.colo / (balancer.cloud + balancer.colo));
    return printed(R"({"answer": ""})");
  }

  CommandResult answer(const Command& command) {
    before(command);
    if (balancers.contains(command.host)) return haproxy(command);
    clock += parse_number(env_of(command, "PAUSE_SECONDS")).value_or(0);
    if (command.key.starts_with("pause")) return printed_sections({{"sleep", printed("")}});
    const std::string key = command.key.substr(0, command.key.rfind('-'));
    return printed_sections(
        {{"get",
          printed(fmt::format(R"({{"status": "success", "data": {{"resultType": "vector", "result": [{}]}}}}{})",
                              key == "clock" ? one(format_number(clock)) : series.at(key), "\n@@status 200 0.01\n"))}});
  }

  Outcome run(const Trial& trial = shift()) {
    return drive(trial, [this](const Command& command) { return answer(command); });
  }
  Outcome undo(const std::vector<Results>& forward, const Trial& trial = shift()) {
    return drive_undo(trial, forward, one_by_one([this](const Command& command) { return answer(command); }));
  }
  bool is_as_at_first(const std::string& host) const {
    return balancers.at(host).cloud == 7 && balancers.at(host).colo == 0;
  }
};

TEST(TrafficShift, TakesEveryBalancerThroughTheStagesAndMeasuresEach) {
  SimulatedSite site;
  const auto outcome = site.run();
  EXPECT_EQ(outcome.errors(), "");
  EXPECT_THAT(site.shares, ElementsAre(10, 100));
  EXPECT_EQ(site.balancers["lb2"].cloud, 0);
  EXPECT_EQ(site.clock, 1240);
  EXPECT_EQ(outcome.value("latency", "10%"), Reading(0.11));
  EXPECT_EQ(outcome.value("old_error_rate", "100%"), Reading(0.1));
  EXPECT_THAT(outcome.findings(Severity::warning), HasSubstr("the old side still had 1000 requests"));
}

TEST(TrafficShift, ShiftsBackOnAMissOrOnMissingEvidence) {
  const auto one = SimulatedSite::one;
  for (const auto& [key, series, reason] : std::vector<std::tuple<std::string, std::string, std::string>>{
           {"new-errors", one("2"), "1% of the new side's 200 requests failed"},
           {"new-latency", one("0.13"), "latency is 0.13 s"},
           {"new-requests", one("99"), "too few"},
           {"new-requests", "", "matched no series"},
           {"new-errors", "", "matched no series"},
           {"new-errors", one("-1"), "below zero"},
           {"new-errors", one("0") + "," + one("50"), "gives 2 series"},
           {"new-latency", one("NaN"), "gave 'NaN'"},
           {"old-latency", one("+Inf"), "gave '+Inf'"},
           {"old-requests", one("0"), "too few"}}) {
    SimulatedSite site;
    site.before = [&, &key = key, &series = series](const Command& command) {
      if (command.key.starts_with("pause")) site.series[key] = series;
    };
    const auto outcome = site.run();
    EXPECT_THAT(outcome.errors(),
                testing::AllOf(HasSubstr("at 10%"), HasSubstr(reason), HasSubstr("go to the old side")));
    EXPECT_THAT(site.shares, ElementsAre(10, 0)) << reason;
    EXPECT_TRUE(site.is_as_at_first("lb2"));
    EXPECT_TRUE(std::holds_alternative<Missing>(outcome.value("share")));
  }
}

TEST(TrafficShift, ErrorsEndAStageAtTheFirstLook) {
  SimulatedSite site;
  site.series["new-errors"] = SimulatedSite::one("100");
  EXPECT_FALSE(site.run().passed());
  EXPECT_EQ(site.clock, 1060);
}

TEST(TrafficShift, GoodNumbersFromEarlyInAStageAreNotEnough) {
  SimulatedSite site;
  site.before = [&](const Command& command) {
    site.series["new-requests"] = contains(env_of(command, "REQUEST"), "[120s]") ? SimulatedSite::one("200") : "";
  };
  EXPECT_THAT(site.run().errors(), HasSubstr("the new side shows no request in the last 60 s"));
}

TEST(TrafficShift, MovesNothingUntilTheOldSideIsMeasured) {
  SimulatedSite site;
  site.series["old-requests"] = "";
  const auto outcome = site.run();
  EXPECT_THAT(outcome.errors(), HasSubstr("nothing was shifted"));
  EXPECT_EQ(site.undo({outcome.results}).errors(), "");
  EXPECT_THAT(site.shares, IsEmpty());
}

TEST(TrafficShift, NoticesAReloadOfOneBalancerAndShiftsTheOtherBack) {
  SimulatedSite site;
  site.before = [&](const Command& command) {
    if (command.key == "pause-4") site.balancers["lb2"] = {.pid = 2};
  };
  EXPECT_THAT(site.run().errors(), HasSubstr("at 100%, a reload undid the shift"));
  EXPECT_THAT(site.shares, ElementsAre(10, 100, 0));
}

TEST(TrafficShift, BelievesOnlyTheWeightsThatItReadsBack) {
  SimulatedSite site;
  site.before = [&](const Command&) { site.balancers["lb2"] = {}; };
  EXPECT_THAT(site.run().errors(), HasSubstr("on lb2 has the weights cloud 7, colo 0, not cloud 90, colo 10"));
  EXPECT_TRUE(site.is_as_at_first("lb1"));
}

TEST(TrafficShift, SaysSoWhenItCouldNotShiftBack) {
  SimulatedSite site;
  site.series["new-errors"] = SimulatedSite::one("100");
  site.before = [&](const Command& command) {
    if (site.clock > 1000 && command.host == "lb2") site.balancers["lb2"] = {.cloud = 90, .colo = 10};
  };
  const std::string errors = site.run().errors();
  EXPECT_THAT(errors, HasSubstr("the new side may still have requests"));
  EXPECT_THAT(errors, testing::Not(HasSubstr("All requests go")));
  EXPECT_TRUE(site.is_as_at_first("lb1"));
}

TEST(TrafficShift, PassesOnNoCommandThatFailed) {
  const Trial trial = shift(R"({"stages": [10], "check_every": "2m"})");
  const auto healthy = SimulatedSite().run(trial);
  expect_fails_closed(trial, replay(healthy));
  expect_sections_fail_closed(trial, replay(healthy));
}

TEST(TrafficShiftUndo, RestoresWhatTheFirstAttemptFound) {
  SimulatedSite site;
  const auto first = site.run(shift(R"({"stages": [50]})"));
  const auto second = site.run();
  EXPECT_THAT(second.findings(Severity::warning), HasSubstr("more than 10% already"));
  EXPECT_EQ(site.undo({first.results, second.results}).errors(), "");
  EXPECT_TRUE(site.is_as_at_first("lb1") && site.is_as_at_first("lb2"));
}

TEST(TrafficShiftUndo, FindsItsBalancerAfterAnotherIsExcludedAndNeverPassesOnOthers) {
  SimulatedSite site;
  const auto forward = site.run();
  EXPECT_THAT(site.undo({forward.results}, shift(R"({"backend": "search"})")).errors(), HasSubstr("other routers"));
  EXPECT_EQ(site.undo({forward.results}, shift(R"({"balancers": "lb2"})")).errors(), "");
  EXPECT_TRUE(site.is_as_at_first("lb2"));
}

TEST(TrafficCheck, NeedsAllOnTheNewSideNowAndAfterAReload) {
  SimulatedSite site;
  const auto check = [&](std::string_view more) {
    return site.run({.kind = "traffic.check", .with = fmt::format(R"({{"backend": "chat"{}}})", more), .hosts = "lb1"});
  };
  site.balancers["lb1"] = {.cloud = 1, .colo = 99};
  EXPECT_THAT(check("").errors(), HasSubstr("sends requests to the old side"));
  site.balancers["lb1"] = {.cloud = 0, .colo = 0};
  EXPECT_THAT(check("").errors(), HasSubstr("no new server"));
  site.balancers["lb1"] = {.cloud = 0, .colo = 1};
  EXPECT_THAT(check("").errors(), HasSubstr("a reload would give"));
  EXPECT_EQ(check(R"(, "lasting": false)").errors(), "");
}

TEST(TrafficShift, RefusesSettingsThatCouldNotBeJudged) {
  for (const auto& [settings, refusal] : std::vector<std::pair<std::string, std::string>>{
           {R"({"stages": [10, 10]})", "percentages that rise"},
           {R"({"stages": [0.5]})", "0.5 does not fit"},
           {R"({"stages": []})", "is empty"},
           {R"({"backend": "chat; shutdown"})", "the name of one backend"},
           {R"({"old": "cloud 1"})", "servers' names"},
           {R"({"route": "chat"})", "give one of"},
           {R"({"sockets": "admin.sock"})", "neither a whole path"},
           {R"({"latency": "up"})", "uses $side and $window"},
           {R"({"errors": "$side $window"})", "go together"},
           {R"({"new_label": "cloud"})", "must differ"},
           {R"({"min_requests": 0})", "1 or more"},
           {R"({"token": "a", "user": "b", "password": "c"})", "only one of"},
           {R"({"token": "a\nb"})", "one line"},
           {R"({"password_file": "/p"})", "'user' goes with"},
           {R"({"backend": null, "balancers": null, "get_command": "a", "set_command": "b"})", "'requests' must be"}})
    EXPECT_THAT(refusal_of(shift(settings)), HasSubstr(refusal));
  EXPECT_EQ(refusal_of(shift(R"({"stages": ["1%", " 100 %"]})")), "");
}

}  // namespace
}  // namespace migrate::steps::test
