#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/json.hpp"
#include "tests/steps/support/corpus.hpp"
#include "tests/steps/support/fail_closed.hpp"

namespace migrate::steps::test {
namespace {

using testing::HasSubstr;

std::string megatron(int step, int milliseconds) {
  return fmt::format(
      " iteration {:5}/ 900 | elapsed time per iteration (ms): {}.0 | global batch size: 64 | lm loss: 2.1E+00 |\n",
      step, milliseconds);
}

const std::string kBenchmark = R"("nodes": "gpu[1-2]", "model": "m", "input": "i", "warmup": 2, "min_steps": 3)";
const Trial kLive{.kind = "workload.benchmark", .with = "{" + kBenchmark + R"(, "script": "/b.sh"})", .hosts = "login"};

// Steps 1 to 5 are seen at 100 to 140 seconds. The GPUs idle before step 3 and after step 5.
Responder running(std::string ending, int steps = 5) {
  return [ending = std::move(ending), steps](const Command& command) {
    std::string out;
    if (command.service) {
      const auto* busy = command.host == "gpu2" ? "0, 60, 0x0000000000000040" : "0, 98, 0x0000000000000004";
      for (int time = 85; time < 160; time += 10)
        out += fmt::format("at {}\n{}\n", time, time > 110 && time < 140 ? busy : "0, 0, 0x0000000000000001");
      return CommandResult{.status = CommandResult::Status::stopped, .out = out};
    }
    for (int step = 1; step <= steps; ++step)
      out += fmt::format("{} {}", 90 + 10 * step, megatron(step, step < 3 ? 9000 : 100 * step));
    return printed(out + ending);
  };
}

TEST(WorkloadBenchmark, JudgesOnlyTheStepsAndSamplesAfterTheWarmUp) {
  const auto outcome = drive(kLive, running("end COMPLETED 2\n"));
  EXPECT_EQ(outcome.errors(), "");
  EXPECT_EQ(outcome.value("step_time_s"), Reading(0.4));
  EXPECT_EQ(outcome.done.measurements.front().basis, "m on i, 2 nodes");
  EXPECT_EQ(outcome.value("window"), Reading("steps 3 to 5, 1970-01-01T00:02:00Z to 1970-01-01T00:02:20Z"));
  EXPECT_EQ(outcome.value("gpu_utilisation", "gpu1"), Reading(98.0));
  EXPECT_EQ(outcome.value("throttled", "gpu1"), Reading(0.0));
  EXPECT_EQ(outcome.value("throttled", "gpu2"), Reading(100.0));
  EXPECT_THAT(outcome.findings(Severity::warning), HasSubstr("gpu2: GPUs were slowed by heat"));
}

TEST(WorkloadBenchmark, RunsOnTheNodesThatItSamples) {
  Trial trial = kLive;
  trial.vars["gpu2"] = R"({"slurm_name": "node9"})";
  const auto outcome = drive(trial, running("end COMPLETED 2\n"));
  EXPECT_THAT(env_of(outcome.commands.front(), "SBATCH"), HasSubstr("--nodelist=gpu1,node9"));
}

TEST(WorkloadBenchmark, ASamplerThatHungIsNoEvidence) {
  const auto outcome = drive(kLive, [](const Command& command) {
    auto result = running("end COMPLETED 2\n")(command);
    if (command.host == "gpu2") result.out = "at 85\n0, 99, 0x0000000000000000\n";
    return result;
  });
  EXPECT_THAT(outcome.errors(), HasSubstr("gpu2 has no GPU samples"));
}

TEST(WorkloadBenchmark, FailsClosed) {
  EXPECT_THAT(drive(kLive, running("end TIMEOUT 2\n")).errors(), HasSubstr("ended TIMEOUT"));
  EXPECT_THAT(drive(kLive, running("end COMPLETED 1\n")).errors(), HasSubstr("ran on 1 nodes, not 2"));
  EXPECT_THAT(drive(kLive, running("end COMPLETED 2\n", 4)).errors(), HasSubstr("only 2 timed steps"));
  expect_fails_closed(kLive, running("end COMPLETED 2\n"));
}

TEST(WorkloadBenchmark, ImportsASavedRunOnTheSameBasis) {
  Value with = *parse_json("{" + kBenchmark + "}");
  with.set("log", megatron(1, 900) + megatron(2, 900) + megatron(3, 300) + megatron(4, 400) + megatron(5, 500));
  const auto import = [&] { return drive({.kind = "workload.benchmark", .with = to_json(with)}, running("")); };
  EXPECT_TRUE(import().commands.empty());
  EXPECT_EQ(import().done.measurements.front(), drive(kLive, running("end COMPLETED 2\n")).done.measurements.front());
  EXPECT_TRUE(std::holds_alternative<Missing>(import().value("gpu_utilisation")));
  with.set("gpu_samples", "index, utilization.gpu [%], x\n0, 90 %, 0x0000000000000000\n1, 96 %, 0x0000000000000000\n");
  EXPECT_EQ(import().value("gpu_utilisation"), Reading(93.0));
}

Responder serving(std::string_view body, int status = 200) {
  return [out = fmt::format("{}\n@@status {} 0.25\n", body, status)](const Command&) {
    return printed_sections({{"get", printed(out)}});
  };
}

TEST(HttpCheck, JudgesStatusAndBody) {
  const Trial trial{.kind = "http.check", .with = R"({"url": "http://service/", "matches": ["^ready$"]})"};
  EXPECT_EQ(drive(trial, serving("ready")).value("seconds"), Reading(0.25));
  EXPECT_THAT(drive(trial, serving("ready", 503)).errors(), HasSubstr("answered 503, not 200"));
  EXPECT_THAT(drive(trial, serving("not ready")).errors(), HasSubstr("does not match '^ready$'"));
  EXPECT_THAT(refusal_of({.kind = "http.check", .with = R"({"url": "service"})"}), HasSubstr("must begin with http"));
  expect_fails_closed(trial, serving("ready"));
  expect_sections_fail_closed(trial, serving("ready"));
}

Responder vector_of(std::string_view series) {
  return serving(fmt::format(R"({{"status": "success", "data": {{"resultType": "vector", "result": [{}]}}}})", series));
}

TEST(PrometheusQuery, GivesEachSeriesAndNeverPassesOnSilence) {
  const auto asking = [](std::string_view more) {
    return Trial{.kind = "prometheus.query",
                 .with = fmt::format(R"({{"url": "http://service", "query": "up"{}}})", more)};
  };
  const auto answer = vector_of(R"({"metric": {"instance": "gpu1.site:9400"}, "value": [1, "8"]},
                                   {"metric": {"instance": "gpu20:9400"}, "value": [1, "NaN"]})");
  const auto outcome = drive(asking(""), answer);
  EXPECT_EQ(outcome.value("value", "instance=gpu1.site:9400"), Reading(8.0));
  EXPECT_EQ(outcome.value("value", "instance=gpu20:9400"), Reading(Missing{"Prometheus gave 'NaN'"}));
  EXPECT_THAT(drive(asking(R"(, "nodes": "gpu[1-2]")"), answer).errors(), HasSubstr("the label instance of gpu2 "));
  Trial by_address = asking(R"(, "nodes": "gpu[1-2]")");
  by_address.vars["gpu2"] = R"({"ansible_host": "other", "ansible_ssh_host": "gpu20"})";
  EXPECT_EQ(drive(by_address, answer).errors(), "");
  EXPECT_THAT(drive(asking(""), vector_of("")).errors(), HasSubstr("matched no series"));
  const auto lenient = asking(R"(, "allow_empty": true)");
  EXPECT_EQ(drive(lenient, vector_of("")).errors(), "");
  EXPECT_THAT(drive(lenient, serving(R"({"status": "error", "error": "parse error"})", 400)).errors(),
              HasSubstr("parse error"));
  EXPECT_THAT(drive(lenient, serving("<html>Log in</html>")).errors(), HasSubstr("Log in"));
  EXPECT_THAT(drive(lenient, serving(R"({"status": "success", "warnings": ["store down"]})")).errors(),
              HasSubstr("partial"));
  const char* partial = R"({"status": "success", "isPartial": true, "data": {"resultType": "vector", "result": []}})";
  EXPECT_THAT(drive(lenient, serving(partial)).errors(), HasSubstr("partial"));
  expect_fails_closed(lenient, answer);
  expect_sections_fail_closed(lenient, answer);
}

}  // namespace
}  // namespace migrate::steps::test
