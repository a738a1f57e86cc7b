// workload.progress and workload.resumed, with their real script, on files of this machine.

#include <gmock/gmock.h>

#include <random>

#include "base/json.hpp"
#include "steps/workload/log_on_host.hpp"
#include "steps/workload/progress.hpp"
#include "tests/steps/support/corpus.hpp"
#include "tests/steps/support/fail_closed.hpp"
#include "tests/steps/support/local_shell.hpp"
#include "tests/steps/workload/logs.hpp"

namespace migrate::steps::test {
namespace {

using testing::HasSubstr;

Megatron with_loss(double loss) { return {.loss = fmt::format("lm loss: {} | ", loss)}; }

std::string channel(std::string_view host, std::string_view route) {
  return fmt::format(" 3: [default1]:{}:1:2 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[1] [send] via {}\n", host, route);
}

class JobLog : public testing::Test {
 protected:
  JobLog() { shell_.set_env("PATH", "/usr/bin:/bin"); }

  Trial trial(std::string kind, std::string_view more) const {
    Value with = *parse_json(fmt::format("{{{}}}", more));
    if (with["log"].is_null()) with.set("log", shell_.folder() + "/job*.out");
    if (with["wait"].is_null()) with.set("wait", "0s");
    if (!before_.empty() && kind == "workload.resumed") with.set("before", before_);
    return {.kind = std::move(kind), .with = to_json(with), .hosts = "login"};
  }

  Outcome progress(const std::string& log) {
    shell_.write("job.out", log);
    auto outcome = shell_.drive(trial("workload.progress", ""));
    if (outcome.passed()) before_ = std::get<std::string>(outcome.value("record"));
    return outcome;
  }

  Outcome resumed(const std::string& log, std::string_view more = "") {
    shell_.write("job.out", log);
    return shell_.drive(trial("workload.resumed", more));
  }

  // Follows a procedure of one command, which is given the log and `mark`, to its one measurement.
  std::string ask(void (*body)(Procedure&), const std::string& mark = "") {
    const Host host{.name = "login"};
    const HostList hosts{&host};
    const Value with = Value::Map{{"log", shell_.folder() + "/job.out"}, {"mark", mark}};
    const auto params = *Params::bind({{.name = "log"}, {.name = "mark"}}, with, {});
    Results results;
    const Context context{params, hosts, results, {}};
    const Command command = std::get<Round>(Procedure::follow(context, body)).commands.front();
    results.add(command.host, command.key, shell_.run(command));
    return std::get<std::string>(std::get<Done>(Procedure::follow(context, body)).measurements.front().value);
  }

  std::string mark() {
    return ask([](Procedure& procedure) {
      procedure.measure("mark", training::mark_log(procedure, {.paths = {procedure.params().text("log")}})->text);
    });
  }

  std::string first_step_since(const std::string& mark, const std::string& text) {
    shell_.write("job.out", text);
    const auto body = [](Procedure& procedure) {
      const Params& params = procedure.params();
      const auto log = training::read_log_since(procedure, {.paths = {params.text("log")}}, {params.text("mark")}, {});
      if (!log) return procedure.measure("first", log.error().message);
      procedure.measure("first", log->steps.empty() ? "none" : std::to_string(log->steps.front().number));
    };
    return ask(body, mark);
  }

  LocalShell shell_;
  std::string before_;
};

TEST_F(JobLog, EveryTrainerIsComparedWithItselfAcrossTheMove) {
  for (const auto& line : std::vector<std::function<std::string(int)>>{
           Megatron{}, [](int step) { return nemo(step); }, [](int step) { return titan(step); },
           [](int step) { return huggingface(step); }, [](int step) { return lightning(step); }}) {
    SCOPED_TRACE(printable(line(1)));
    EXPECT_EQ(progress(for_steps(1, 700, line)).value("last_step"), Reading(700.0));
    const auto outcome = resumed(for_steps(701, 1500, line), R"("resumes_from": 700, "step_time_within": 1)");
    EXPECT_EQ(outcome.errors() + outcome.findings(Severity::warning), "");
    EXPECT_EQ(outcome.value("first_step"), Reading(701.0));
    EXPECT_EQ(outcome.value("last_step"), Reading(1500.0));
    EXPECT_GT(number(outcome.value("loss")), 1);
    EXPECT_EQ(outcome.value("loss"), outcome.value("loss_before"));
    EXPECT_EQ(outcome.value("step_time_s"), Reading(0.5));
    EXPECT_EQ(outcome.value("transport"), Reading("not logged"));
  }
}

TEST_F(JobLog, ALongLogComesBackShortAndHidesNothing) {
  const auto chatter = for_steps(1, 70000, [](int) { return channel("gpu01", "NET/IB/0/GDRDMA"); });
  const auto around = [&](const std::string& line) {
    return for_steps(21, 1999, Megatron{}) + line + for_steps(2001, 4000, Megatron{});
  };
  const auto outcome = resumed(chatter + around(Megatron{}(2000)), R"("resumes_from": 20)");
  EXPECT_EQ(outcome.errors(), "");
  EXPECT_EQ(outcome.value("transport"), Reading("gdrdma"));
  EXPECT_LT(outcome.results.find("login", "log-1")->out.size(), 200'000);
  for (const Megatron& fault : {Megatron{.loss = ""}, with_loss(0), Megatron{.norm = "nan"}, Megatron{.nans = 1}})
    EXPECT_THAT(resumed(around(fault(2000))).errors(), HasSubstr("at step 2000"));
  EXPECT_THAT(resumed(around("9: found NaN in local grad norm for bucket #0\n")).errors(), HasSubstr("a rank reports"));
  EXPECT_EQ(progress(for_steps(1, 9, Megatron{}) + chatter).value("last_step"), Reading(9.0));
}

TEST_F(JobLog, ReadsEveryRanksFileAndBothStreams) {
  shell_.write("job-7.out", for_steps(1, 8, [](int step) { return titan(step, step == 6 ? "nan" : "3.1"); }));
  EXPECT_THAT(resumed(for_steps(1, 8, [](int step) { return titan(step); })).errors(), HasSubstr("loss at step 6"));
  shell_.write("job-7.out", for_steps(21, 30, [](int step) { return bar("", step, 99, step, 1); }));
  const auto outcome = resumed("{'loss': 2.5}\n{'loss': 2.0}\n{'loss': 1.5}\n", R"("resumes_from": 20)");
  EXPECT_EQ(outcome.errors(), "");
  EXPECT_EQ(outcome.value("loss"), Reading(2.0));
}

TEST_F(JobLog, AMarkSkipsTheOldRunUnlessTheFileWasEmptied) {
  const auto old_run = for_steps(1, 20, Megatron{});
  shell_.write("job.out", old_run);
  const auto since = mark();
  EXPECT_EQ(first_step_since(since, old_run), "none");
  EXPECT_EQ(first_step_since(since, old_run + for_steps(21, 30, Megatron{})), "21");
  EXPECT_EQ(first_step_since(since, for_steps(21, 30, Megatron{})), "21");
  EXPECT_EQ(first_step_since(since, for_steps(21, 90, Megatron{})), "21");
  EXPECT_THAT(first_step_since("12", old_run), HasSubstr("is not a mark"));
}

TEST_F(JobLog, TheJobMustBeginAtItsCheckpoint) {
  const auto* from = R"("resumes_from": 100)";
  EXPECT_THAT(resumed(Megatron{}(1), from).errors(), HasSubstr("that is at step 100, and the job began at step 1 "));
  EXPECT_THAT(resumed(for_steps(151, 160, Megatron{}), from).errors(), HasSubstr("the log begins at step 151"));
  EXPECT_EQ(resumed(for_steps(3, 12, [](int n) { return Megatron{}(50 * n); }), from).errors(), "");
  const auto accumulating = for_steps(401, 410, [](int step) { return lightning(step); });
  EXPECT_THAT(resumed(accumulating, from).errors(), HasSubstr("`batches_per_step`"));
  EXPECT_EQ(resumed(accumulating, R"("resumes_from": 100, "batches_per_step": 4)").errors(), "");
  const auto endless =
      for_steps(1, 9, [](int n) { return fmt::format("\rEpoch 3: |  | {}/? [00:01<00:00, 2.00it/s]", n); });
  EXPECT_THAT(resumed(endless, from).errors(), HasSubstr("Set `batches_per_epoch`"));
  EXPECT_EQ(resumed(endless, R"("resumes_from": 300, "batches_per_epoch": 100)").errors(), "");
  // Only 40 steps are left, so the bar shows that total.
  progress(for_steps(1, 310, [](int step) { return lightning(step); }));
  const auto last_epoch = for_steps(11, 20, [](int n) { return bar("Epoch 3: ", n, 40, n, 1, ", loss=2.1"); });
  EXPECT_EQ(resumed(last_epoch, R"("resumes_from": 310)").errors(), "");
}

TEST_F(JobLog, LightningNamesNoEpochWhenItResumesWithinOne) {
  const auto frame = [](int batch) {
    return fmt::format("\rTraining: |          | {}/? [00:01<00:00, 2.00it/s, v_num=1, loss=2.1]", batch);
  };
  const auto log = "Training: |          | 0/? [00:00<?, ?it/s]" + for_steps(11, 20, frame);
  EXPECT_EQ(resumed(log, R"("resumes_from": 10)").value("first_step"), Reading(11.0));
  EXPECT_THAT(resumed(log, R"("resumes_from": 310)").findings(Severity::warning), HasSubstr("does not name"));
  const auto next_epoch = log + bar("Epoch 4: ", 1, 100, 1, 1, ", loss=2.1");
  EXPECT_EQ(resumed(next_epoch, R"("resumes_from": 310)").value("first_step"), Reading(311.0));
  progress(for_steps(1, 310, [](int step) { return lightning(step); }));
  EXPECT_EQ(resumed(log, R"("resumes_from": 310)").value("first_step"), Reading(311.0));
  EXPECT_THAT(resumed(log, R"("resumes_from": 350)").errors(), HasSubstr("the log begins at step 311"));
}

TEST_F(JobLog, TheLossMustGoOnFromWhereItWas) {
  progress(for_steps(1, 200, with_loss(4)) + for_steps(201, 399, with_loss(2)) + with_loss(50)(400));
  EXPECT_EQ(resumed(for_steps(401, 410, with_loss(2.19))).errors(), "");
  EXPECT_THAT(resumed(for_steps(401, 410, with_loss(2.21))).errors(), HasSubstr("the loss is 2.21, and was 2 "));
  EXPECT_EQ(resumed(for_steps(401, 410, with_loss(2.21)), R"("loss_within": "20 %")").errors(), "");
  EXPECT_THAT(resumed(for_steps(401, 410, with_loss(1))).findings(Severity::warning), HasSubstr("the loss is 1,"));
  // From an older checkpoint.
  EXPECT_EQ(resumed(for_steps(121, 130, with_loss(4))).errors(), "");
  progress(for_steps(1, 99, [](int step) { return with_loss(1 + step % 3)(step); }));
  EXPECT_EQ(resumed(for_steps(100, 110, with_loss(3))).errors(), "");
  const auto bars_alone = for_steps(100, 110, [](int step) { return bar("Epoch 0: ", step, 999, step, 1); });
  EXPECT_THAT(resumed(bars_alone).errors(), HasSubstr("but no loss"));
}

// Scattered losses, as with small batches. The first five alone raise a false alarm in up to a tenth of such moves.
TEST(Losses, AreRarelyTakenForHigherByChanceAndAreWhenTheyAre) {
  using Verdict = training::LossComparison::Verdict;
  constexpr int kMoves = 20'000;
  std::mt19937 random(1);
  std::normal_distribution<double> normal;
  const std::vector<std::function<double()>> shapes{
      [&] { return 2 + 0.4 * normal(random); }, [&] { return std::exp(normal(random)); },
      [&] { return (random() % 3 == 0 ? 3 : 1) + 0.05 * normal(random); }};
  for (const auto& draw : shapes) {
    const auto losses = [&](double raised_by) {
      std::vector<training::Loss> all(training::kLossesCompared);
      for (auto& loss : all) loss.value = draw() + raised_by;
      return all;
    };
    int false_alarms = 0;
    int missed = 0;
    for (int move = 0; move < kMoves; ++move) {
      const auto before = losses(0);
      false_alarms += training::compare_losses(before, losses(0), 10).verdict == Verdict::higher ? 1 : 0;
      missed += training::compare_losses(before, losses(10), 10).verdict == Verdict::higher ? 0 : 1;
    }
    EXPECT_LT(false_alarms, kMoves / 2000);
    EXPECT_LT(missed, kMoves / 100);
  }
}

TEST_F(JobLog, ADoubtfulLossOrAnOverflowWaitsForMoreLines) {
  const auto verdict = [&](const std::string& first, const std::string& later) {
    shell_.write("job.out", first);
    Trial waiting = trial("workload.resumed", R"("wait": "10s")");
    waiting.on_wait = [&](const Wait&) { shell_.write("job.out", first + later); };
    return shell_.drive(waiting).errors();
  };
  const auto sound = [](int step) { return huggingface(step); };
  const auto overflowing = for_steps(1, 9, sound) + huggingface(10, "2.1", "nan");
  EXPECT_EQ(verdict(overflowing, sound(11)), "");
  EXPECT_THAT(verdict(overflowing, ""), HasSubstr("the gradient norm at step 10 is not a number"));
  EXPECT_THAT(verdict(overflowing, huggingface(11, "0", "nan")), HasSubstr("has diverged"));

  progress(for_steps(1, 20, [](int step) { return with_loss(step % 4 == 0 ? 3 : 2)(step); }));
  const auto unlucky = for_steps(21, 24, with_loss(3)) + for_steps(25, 28, with_loss(2));
  EXPECT_THAT(verdict(unlucky, ""), HasSubstr("It may be chance"));
  EXPECT_EQ(verdict(unlucky, for_steps(29, 40, with_loss(2))), "");
}

TEST_F(JobLog, EachTaskOfAnArrayIsJudgedByItsOwnCheckpointAndLosses) {
  const std::string files = fmt::format(R"({{"2": ["{0}/job-2.out"], "5": ["{0}/job-5.out"]}})", shell_.folder());
  const auto with = fmt::format(R"("log": "{}/job-2.out", "task_logs": {})", shell_.folder(), to_json(files));
  shell_.write("job-2.out", for_steps(1, 20, with_loss(4)));
  shell_.write("job-5.out", for_steps(1, 90, with_loss(2)));
  before_ = std::get<std::string>(shell_.drive(trial("workload.progress", with)).value("record"));
  shell_.write("job-2.out", for_steps(21, 30, with_loss(4)));
  const auto with_task_5 = [&](const std::string& log) {
    shell_.write("job-5.out", log);
    return shell_.drive(trial("workload.resumed", with + R"(, "resumes_from": "0:7,2:20,5:90")"));
  };
  const auto sound = with_task_5(for_steps(91, 99, with_loss(2)));
  EXPECT_EQ(sound.errors() + sound.findings(Severity::warning), "");
  EXPECT_EQ(sound.value("first_step", "task 5"), Reading(91.0));
  EXPECT_THAT(with_task_5(for_steps(21, 30, with_loss(2))).errors(), HasSubstr("task 5: the job did not resume"));
  EXPECT_THAT(with_task_5(for_steps(91, 99, with_loss(4))).errors(), HasSubstr("task 5: the loss is 4, and was 2"));
  for (const char* steps : {"1,2", "2:1,2:2", "a:1", "-1", "1.5"})
    EXPECT_THAT(refusal_of(trial("workload.resumed", fmt::format(R"("resumes_from": "{}")", steps))),
                HasSubstr("'resumes_from' must be a step"));
}

TEST_F(JobLog, HuggingFaceWithoutItsBarIsPlacedByItsEpoch) {
  // Epochs of 70,000 steps, as Transformers 5 prints them and as version 4 did.
  for (const char* form : {"{{'loss': '2.1', 'epoch': '{:.4g}'}}\n", "{{'loss': 2.1, 'epoch': {:.2f}}}\n"}) {
    const auto from = [&](int step, int saved) {
      const auto line = [&](int n) { return fmt::format(fmt::runtime(form), (step + n) / 70'000.0); };
      return resumed(for_steps(1, 9, line), fmt::format(R"("resumes_from": "{}@{}")", saved, saved / 70'000.0));
    };
    const auto sound = from(100'222, 100'222);
    EXPECT_EQ(sound.errors(), "");
    EXPECT_NEAR(number(sound.value("first_step")), 100'223, 350);
    EXPECT_THAT(sound.findings(Severity::warning), HasSubstr("no step time"));
    EXPECT_THAT(from(90'000, 100'222).errors(), HasSubstr("did not resume"));
    EXPECT_THAT(from(0, 100'222).errors(), HasSubstr("did not resume"));
    EXPECT_FALSE(from(0, 100).passed());
  }
}

TEST_F(JobLog, ALogThatIsNotRequiredMayShowTooLittleButNothingWrong) {
  const std::string optional = R"("required": false, "resumes_from": 20)";
  const auto unseen = shell_.drive(trial("workload.progress", R"("required": false)"));
  EXPECT_EQ(unseen.errors(), "");
  EXPECT_THAT(unseen.findings(Severity::warning), HasSubstr("there is no log at"));
  before_ = std::get<std::string>(unseen.value("record"));
  EXPECT_EQ(resumed(Megatron{}(21), optional).errors() + resumed("", optional).errors(), "");
  EXPECT_THAT(resumed(Megatron{}(1), optional).errors(), HasSubstr("did not resume"));
  EXPECT_THAT(resumed(Megatron{.norm = "nan"}(21), optional).errors(), HasSubstr("has diverged"));
}

TEST_F(JobLog, StepTimeIsJudgedOnlyWhenAsked) {
  const auto slower = for_steps(21, 30, Megatron{.time = "elapsed time per iteration (s): 0.625"});
  EXPECT_THAT(resumed(slower, R"("step_time_within": 10)").errors(), HasSubstr("no step time from before"));
  progress(for_steps(1, 20, Megatron{}));
  EXPECT_EQ(resumed(slower).errors(), "");
  EXPECT_EQ(resumed(slower).value("step_time_change"), Reading(25.0));
  EXPECT_THAT(resumed(slower, R"("step_time_within": 10)").errors(), HasSubstr("25.0% more than the 0.5 s"));
}

TEST_F(JobLog, NamesTheHostsWhoseTransportIsWorse) {
  const auto rest = channel("gpu01", "NET/IB/0/GDRDMA") + for_steps(1, 9, Megatron{});
  const auto sockets = channel("gpu02", "NET/Socket/0") + channel("gpu03", "NET/Socket/0") + rest;
  EXPECT_THAT(resumed(sockets).errors(), HasSubstr("gpu[02-03]: NCCL fell back to TCP sockets"));
  EXPECT_EQ(resumed(sockets, R"("transport": "any")").errors(), "");
  const auto staged = channel("gpu02", "NET/IB/0/GDRDMA") + channel("gpu02", "NET/IB/1") + rest;
  EXPECT_EQ(resumed(staged).value("transport"), Reading("rdma"));
  EXPECT_THAT(resumed(staged, R"("transport": "gdrdma")").errors(), HasSubstr("gpu02: NCCL copies through host"));
  const auto libfabric = "gpu01:1:2 [0] NCCL INFO NET/OFI Selected Provider is tcp (found 1 nics)\n" + rest;
  EXPECT_EQ(resumed(libfabric).value("transport"), Reading("socket"));
}

TEST_F(JobLog, ReadsTheTransportOfRealJobs) {
  if (!have_corpus()) GTEST_SKIP() << "there is no ../shared/corpus";
  for (const auto& file : corpus_files("nccl-debug")) {
    const auto* expected = contains(file.shows, "Socket")   ? "socket"
                           : contains(file.shows, "GDRDMA") ? "gdrdma"
                                                            : "rdma";
    EXPECT_EQ(resumed(file.text + "\n" + for_steps(1, 9, Megatron{})).value("transport"), Reading(expected))
        << file.name;
  }
}

TEST_F(JobLog, TakesAPatternThatPythonCannotCompile) {
  const auto log = for_steps(1, 900, [](int step) { return fmt::format("0: it {} took 250ms, loss 2.5\n", step); });
  for (const char* digit : {"\\\\d", "[[:digit:]]", "\\\\pN"}) {
    const auto outcome = resumed(log, fmt::format(R"("pattern": "^it ({0}+) took ({0}+)ms", "unit": "ms")", digit));
    EXPECT_EQ(outcome.value("step_time_s"), Reading(0.25)) << digit << outcome.errors();
    EXPECT_EQ(outcome.value("loss"), Reading(2.5)) << digit;
  }
}

TEST_F(JobLog, TakesItsFormFromTheTrainersProfile) {
  const auto log = for_steps(1, 9, Megatron{}) + for_steps(11, 19, [](int n) { return fmt::format("it {} 2 s\n", n); });
  EXPECT_THAT(resumed(log, R"("trainer": "lightning")").errors(), HasSubstr("no training step"));
  const auto* own =
      R"("trainer": "own", "trainers": {"own": {"extends": "periodic", "log": {"pattern": "it (.+) (.) s"}}})";
  EXPECT_EQ(resumed(log, own).value("first_step"), Reading(11.0));
}

TEST_F(JobLog, WaitsForStepsAndNeverPassesWithoutThem) {
  Trial waiting = trial("workload.resumed", R"("wait": "1h")");
  int steps = 0;
  waiting.on_wait = [&](const Wait&) { shell_.write("job.out", for_steps(1, steps += 4, Megatron{})); };
  EXPECT_THAT(shell_.drive(trial("workload.resumed", "")).errors(), HasSubstr("there is no log at"));
  EXPECT_EQ(shell_.drive(waiting).value("last_step"), Reading(8.0));
  EXPECT_THAT(resumed(for_steps(1, 6, Megatron{})).errors(), HasSubstr("4 timed steps after the warm-up, and 5"));
  expect_fails_closed(trial("workload.resumed", ""), replay(resumed(for_steps(1, 9, Megatron{}))));
  expect_fails_closed(trial("workload.progress", ""), replay(progress(Megatron{}(1))));
}

TEST_F(JobLog, AJobThatHasDivergedIsFoundBeforeItsMove) {
  const auto spoiled = Megatron{}(1) + Megatron{.norm = "nan"}(2);
  EXPECT_THAT(progress(spoiled).errors(), HasSubstr("diverged before its move"));
  EXPECT_THAT(progress(spoiled + Megatron{}(3)).findings(Severity::warning), HasSubstr("later losses are sound"));
  EXPECT_THAT(progress("Starting\n").errors(), HasSubstr("no training step"));
}

}  // namespace
}  // namespace migrate::steps::test
