#include "steps/workload/training_log.hpp"

#include <gmock/gmock.h>

#include <cmath>

#include "base/json.hpp"
#include "tests/steps/support/corpus.hpp"
#include "tests/steps/workload/logs.hpp"

namespace migrate::steps::test {
namespace {

using testing::HasSubstr;
using training::read_training_log;

std::string error_in(const std::string& log) { return parse_as("training-log", log).error; }

void expect_run(const std::string& log, double first, double last, double seconds, const Value& options = {}) {
  SCOPED_TRACE(printable(log.substr(0, 400)));
  const auto parsed = parse_as("training-log", log, options);
  EXPECT_EQ(parsed.error, "");
  EXPECT_EQ(number(parsed.value("first_step")), first);
  EXPECT_EQ(number(parsed.value("last_step")), last);
  EXPECT_NEAR(number(parsed.value("step_time_s")), seconds, seconds / 100);
}

TEST(TrainingLog, ReadsEachTrainersLines) {
  const auto megatron = [](int step, int milliseconds) {
    return Megatron{.time = fmt::format("elapsed time per iteration (ms): {}.0", milliseconds)}(step);
  };
  const auto titan_at = [](std::string_view clock, int step) {
    return fmt::format("[titan] 2027-01-{} - root - INFO - step: {}  loss: 3.1  tps: 3,500  mfu: 1%\n", clock, step);
  };
  const std::vector<std::tuple<std::string, double, double, double>> cases{
      {"n1:" + megatron(1, 9000) + megatron(2, 500) + "n2:" + megatron(2, 700) + megatron(3, 400), 3, 0.5, 128},
      {R"(DLLL {"step": 0, "data": {"global_step": 0.0, "train_step_timing in s": 4.0, "epoch": 0}})", 1, 4, 0.25},
      {"Training epoch 0, iteration 8/99 | global_step: 8 | reduced_train_loss: 2.2 | train_step_timing in s: 2.5 | x",
       1, 2.5, 0.4},
      {"Epoch 0: [global_step=1.000, train_step_timing in s=1.000]\rEpoch 0: [global_step=2.000, train_step_timing in "
       "s=3.000]",
       2, 2, 0.5},
      {"steps: 10 loss: 2.3000 iter time (s): 0.512 samples/sec: 62.500\n", 1, 0.512, 62.5},
      // Every tenth step, from two ranks, across midnight.
      {titan_at("01 23:59:58,080", 10) + titan_at("01 23:59:58,095", 10) + titan_at("02 00:00:03,080", 20), 2, 0.5,
       3500}};
  for (const auto& [log, steps, seconds, throughput] : cases) {
    const auto parsed = parse_as("training-log", log);
    EXPECT_EQ(number(parsed.value("steps")), steps) << log << parsed.error;
    EXPECT_DOUBLE_EQ(number(parsed.value("step_time_s")), seconds) << log;
    EXPECT_DOUBLE_EQ(number(parsed.value("throughput")), throughput) << log;
  }
}

TEST(TrainingLog, ReadsMegatronsForks) {
  for (const char* time :
       {"elapsed time per iteration (s): 12.50", "elapsed time per iteration (sec): 12.5",
        "elapsed time per iteration (ms): 1.25e+04", "elapsed time per iteration (ms): 12,500.0",
        "elapsed time per iteration: 12.5 s", "elapsed time per iteration: 12500ms",
        "iteration time: 12.500 s | remaining time: 3 s", "elapsed time (s): 99 | step time (s): 12.5"})
    expect_run(for_steps(1, 3, Megatron{.time = time}), 1, 3, 12.5);
  for (const char* line :
       {"[INFO] -  iteration=   7/  900 | elapsed_time_per_iteration_ms=12500.0 | lm loss=2.1 | loss_scale=1.0 |\n",
        "[INFO|DP=0|PP=0|TP=0]: iteration: 7 / 15 | elapsed_time_per_iteration_ms: 12.5K | lm_loss: 2.1 | lr: 0.1\n",
        " samples/sec: 5.1 | iteration 7/ 900 | elapsed time per iteration (ms): 12500.0 | lm_loss: 2.1E+00 |\n",
        " iteration 7/900 | lm loss: 2.1 | elapsed time per iteration (ms):12500.0\n",
        " iteration 7/900 | elapsed time per iteration (ms): 12500.0| lm loss: 2.1|\n"}) {
    expect_run(line, 7, 7, 12.5);
    EXPECT_EQ(parse_as("training-log", line).value("loss"), Reading(2.1)) << line;
  }
  EXPECT_THAT(error_in(Megatron{.time = "elapsed time per iteration: 12.5"}(1)), HasSubstr("has a duration"));
}

TEST(TrainingLog, ReadsANumberThatEndsItsLine) {
  expect_run(for_steps(0, 4, [](int step) { return nemo(step); }), 0, 4, 0.5);
}

TEST(TrainingLog, ReadsThroughEveryLaunchersLabels) {
  const auto pattern = *parse_json(R"({"pattern": "^it (\\d+) took (\\S+) s"})");
  for (const char* label : {" 0: ", "P1 12: ", "[default0]:", " 3: [rank7]:", "[1,0]<stdout>:", "[0]<stderr>:", "[0] ",
                            "[prterun-a-1@1,0][gpu01:77]<stderr>: ", "gpu-01.site: ", "10.0.0.1: ",
                            "\x1b[36m(worker, rank=0, pid=38)\x1b[0m ", "\x1b[32mtrain/0\x1b[0m [default0]:"}) {
    for (const auto& line : std::vector<std::function<std::string(int)>>{
             Megatron{}, [](int step) { return nemo(step); }, [](int step) { return titan(step); },
             [](int step) { return huggingface(step); }, [](int step) { return lightning(step); }}) {
      std::string log = for_steps(1, 5, line);
      expect_run(labelled(log, label), 1, 5, 0.5);
      // torchrun --tee makes a line of each drawing of a bar.
      std::ranges::replace(log, '\r', '\n');
      expect_run(labelled(log, label), 1, 5, 0.5);
    }
    expect_run(labelled("it 1 took 0.5 s\nit 2 took 0.5 s\n", label), 1, 2, 0.5, pattern);
  }
}

TEST(TrainingLog, TakesAPatternAWarmUpAndAForm) {
  const auto options = *parse_json(R"({"pattern": "^it (\\d+) took (\\d+)ms", "unit": "ms", "warmup": 2})");
  const auto parsed = parse_as("training-log", "it 1 took 900ms\nit 2 took 800ms\nit 3 took 250ms\n", options);
  EXPECT_EQ(parsed.value("step_time_s"), Reading(0.25));
  EXPECT_THAT(parse_as("training-log", "it 1 took 9ms, loss nan\n", options).error, HasSubstr("loss at step 1 is not"));
  EXPECT_THAT(parse_as("training-log", "", Value().set("pattern", "it (.)")).error, HasSubstr("two groups"));
  expect_run(Megatron{}(1) + nemo(7), 7, 7, 0.5, Value().set("form", "nemo"));
  EXPECT_THAT(parse_as("training-log", nemo(7), Value().set("form", "x")).error, HasSubstr("use one of any, megatron"));
}

TEST(TrainingLog, NeverMisreadsALineThatIsCutOff) {
  EXPECT_THAT(error_in(""), HasSubstr("no training steps"));
  EXPECT_THAT(error_in(titan(1)), HasSubstr("has a duration"));
  for (const auto& [start, line] : std::vector<std::pair<std::string, std::string>>{{Megatron{}(1), Megatron{}(2)},
                                                                                    {nemo(1), nemo(2)},
                                                                                    {titan(1) + titan(2), titan(3)},
                                                                                    {huggingface(1), huggingface(2)},
                                                                                    {lightning(1), lightning(2)}}) {
    for (std::size_t size = 0; size < line.size(); ++size)
      EXPECT_EQ(parse_as("training-log", start + line.substr(0, size)).value("step_time_s"), Reading(0.5))
          << printable(line.substr(0, size));
  }
}

TEST(Divergence, FailsInEveryForm) {
  const std::string start = for_steps(1, 3, Megatron{});
  const std::vector<std::pair<std::string, std::string>> cases{
      {start + Megatron{.loss = "lm loss: NAN | "}(4), "the loss at step 4 is not a number"},
      {start + Megatron{.loss = "lm loss: -INF | "}(4), "the loss at step 4 is infinite"},
      {start + Megatron{.loss = "lm loss: 2.1 | z_loss: nan | "}(4), "the loss at step 4 is not a number"},
      {start + Megatron{.loss = ""}(4) + Megatron{}(5), "the loss at step 4 has vanished"},
      {start + Megatron{.loss = "load_balancing_loss: 1.0 | "}(4), "the loss at step 4 has vanished"},
      {start + Megatron{.loss = "lm loss: 0.000000E+00 | "}(4), "the loss at step 4 has vanished"},
      {Megatron{.loss = ""}(4), "the loss at step 4 has vanished"},
      {start + " iteration 4/9 | elapsed time per iteration (ms): 500.0 |\n", "the loss at step 4 has vanished"},
      {start + Megatron{.loss = "", .norm = "nan"}(4), "has vanished, and the gradient norm at step 4 is not a number"},
      {start + Megatron{.norm = "nan"}(4), "the gradient norm at step 4 is not a number"},
      {start + Megatron{.norm = "inf"}(4), "the gradient norm at step 4 is infinite"},
      {start + Megatron{.nans = 2}(4), "the count of NaN iterations at step 4 is 2"},
      {start + Megatron{.loss = "", .skipped = 1}(4), "the loss at step 4 has vanished"},
      {start + for_steps(4, 9, Megatron{.loss = "", .scale = "4096.0", .skipped = 1}), "every later step was skipped"},
      {start + "[rank5]: RuntimeError: Unexpected result nan (message='found NaN in local forward loss calculation')\n",
       "a rank reports"},
      {start + "17: step 3 loss=tensor(nan, device='cuda:1')\n", "a rank reports"},
      {nemo(0) + nemo(1, "reduced_train_loss: nan | "), "the loss at step 1 is not a number"},
      {nemo(0) + nemo(1, ""), "the loss at step 1 has vanished"},
      {R"(DLLL {"data": {"global_step": 3.0, "grad_norm": Infinity, "train_step_timing in s": 4.0}})", "is infinite"},
      {titan(1) + titan(2, "3.1", "nan"), "the gradient norm at step 2 is not a number"},
      {titan(1) + titan(2, "-1.00000") + titan(2, "nan"), "the loss at step 2 is not a number"},
      {titan(1) + titan(2) + titan(2, "nan"), "the loss at step 2 is not a number"},
      {huggingface(1) + huggingface(2, "nan"), "the loss at step 2 is not a number"},
      {huggingface(1) + huggingface(2, "2.1", "nan"), "the gradient norm at step 2 is not a number"},
      {huggingface(1) + huggingface(2, "0"), "the loss at step 2 has vanished"},
      {huggingface(1, "2.1", "nan") + huggingface(2, "0", "nan") + huggingface(3),
       "the gradient norm at step 1 is not"},
      {huggingface(1, "2.1", "nan") + huggingface(2) + "3: found NaN in local grad norm\n", "a rank reports"},
      {"{'loss': 0.0, 'grad_norm': nan, 'epoch': 0.1}\n", "the gradient norm is not a number"},
      {huggingface(1) + "{'grad_norm': 0.5, 'epoch': 0.1}\n", "the loss at step 1 has vanished"},
      {" iteration=1/9 | elapsed_time_per_iteration_ms=5.0 | lm loss=2.1 | number_of_nan_iterations=  1 |\n",
       "count of NaN"},
      {lightning(1) + lightning(2, "nan.0"), "the loss at step 2 is not a number"},
      {lightning(1) + lightning(2, "inf.0"), "the loss at step 2 is infinite"},
      {"steps: 10 loss: nan iter time (s): 0.512 samples/sec: 62.500\n", "the loss at step 10 is not a number"}};
  for (const auto& [log, sign] : cases) EXPECT_THAT(error_in(log), HasSubstr(sign)) << printable(log);
}

TEST(Divergence, IsNotSeenInASoundRun) {
  const Megatron overflow{.loss = "", .scale = "65536.0", .norm = "inf", .skipped = 1};
  for (const std::string& log :
       {for_steps(1, 9, overflow) + Megatron{}(10) + overflow(11),
        "  check_for_nan_in_loss_and_grad .... True\nbest_loss=inf max_grad_norm: inf\nloss: nanotron\n" +
            Megatron{}(1),
        titan(1, "-1.00000") + titan(1) + titan(2, "-1.00000") + titan(2),
        Megatron{.loss = "", .scale = "65536.0", .norm = "nan", .skipped = 1}(1) + Megatron{}(2),
        huggingface(1, "2.1", "nan") + huggingface(2, "2.1", "inf") + huggingface(3),
        huggingface(1, "0.0002") + huggingface(2, "0") + "{'eval_loss': 'nan', 'epoch': '1'}\n",
        "{'loss': 'cross_entropy', 'max_grad_norm': 1.0}\n" + huggingface(1), huggingface(1, "0', 'reward': '0.5"),
        lightning(1) + lightning(2, "0.000, best_loss=inf.0")})
    EXPECT_EQ(error_in(log), "") << printable(log);
}

TEST(ProgressBars, TellTheTrainingBarFromOthers) {
  const std::string loading =
      bar("Loading checkpoint shards: ", 3, 4, 90, 0.03) + "\n" + bar("Map: ", 7, 9, 1, 7) + "\n";
  const std::string nested = "\n" + bar("", 40, 50, 0, 90) + "\x1b[A";
  const std::string evaluation = "\n" + bar("", 49, 50, 1, 90) + bar("", 50, 50, 1, 90) + "\n";
  expect_run(loading + evaluation + huggingface(1) + nested + huggingface(2) + evaluation, 1, 2, 0.5);
  expect_run(bar("Sanity Checking DataLoader 0: ", 2, 2, 0, 90) + lightning(199) +
                 bar("Validation DataLoader 0: ", 5, 9, 0, 90) + lightning(201),
             199, 201, 0.5);
}

TEST(ProgressBars, AnUntitledBarAloneProvesLittle) {
  const std::string running = bar("", 7, 9, 3, 2);
  const training::LogReader of_huggingface{.form = training::LogForm::huggingface};
  EXPECT_FALSE(read_training_log(running, {}).shows_training());
  EXPECT_TRUE(read_training_log(running, of_huggingface).shows_training());
  EXPECT_FALSE(read_training_log(bar("", 9, 9, 4, 2), of_huggingface).shows_training());
  EXPECT_FALSE(read_training_log(bar("", 0, 9, 0, 0), of_huggingface).shows_training());
}

TEST(ProgressBars, ReadBothUnitsOfTheRate) {
  expect_run(bar("", 1, 9, 1, 0.8) + bar("", 2, 9, 2, 1.25) + bar("", 3, 9, 3, 0.8), 1, 3, 1.25);
}

TEST(ProgressBars, DoNotTakeAResumesJumpForSpeed) {
  // Steps of 2 s, resumed at step 5000. tqdm's moving average, then Lightning's overall one.
  std::string moving = bar("", 0, 9000, 0, 0);
  std::string overall = bar("Epoch 0: ", 0, 9000, 0, 0);
  for (int done = 1; done <= 30; ++done) {
    const double weight = 0.3 * std::pow(0.7, done - 1) / (1 - std::pow(0.7, done));
    moving += bar("", 5000 + done, 9000, 2 * done, (1 + 5000 * weight) / 2);
    overall += bar("Epoch 0: ", 5000 + done, 9000, 2 * done, (5000.0 + done) / (2 * done));
  }
  expect_run(moving, 5001, 5030, 2);
  expect_run(overall, 5001, 5030, 2);
  // The log's end alone, long after the jump.
  expect_run(
      for_steps(500, 800,
                [](int done) { return bar("Epoch 0: ", 5000 + done, 9000, 2 * done, (5000.0 + done) / (2 * done)); }),
      5500, 5800, 2);
}

TEST(ProgressBars, DateOnlyTheLossesThatWereNotBuffered) {
  const auto losses =
      read_training_log(huggingface(1) + bar("", 90, 9000, 45, 2) + "{'loss': 2}\n{'loss': 3}\n", {}).losses;
  ASSERT_EQ(losses.size(), 3);
  EXPECT_EQ(losses[0].step, 1);
  EXPECT_FALSE(losses[1].step || losses[2].step);
}

// The fixtures are the output of Transformers 5.9 and Lightning 2.6 on a toy model whose steps sleep for 0.15 s.
TEST(ProgressBars, ReadWhatTheRealTrainersDraw) {
  const auto captured = [](std::string_view name) {
    return read_file(fmt::format("tests/steps/workload/fixtures/{}.log", name));
  };
  expect_run(captured("huggingface-resumed"), 21, 60, 0.155);
  std::vector<std::int64_t> steps_of_losses;
  for (const auto& loss : read_training_log(captured("huggingface-resumed"), {}).losses)
    steps_of_losses.push_back(loss.step.value_or(0));
  ASSERT_EQ(steps_of_losses.size(), 20);
  for (std::size_t i = 0; i < steps_of_losses.size(); ++i) EXPECT_EQ(steps_of_losses[i], 22 + 2 * i);
  expect_run(captured("huggingface-torchrun"), 1, 7, 0.165);
  expect_run(captured("lightning-resumed"), 49, 65, 0.158);
  EXPECT_EQ(error_in(captured("huggingface-diverged")), "the gradient norm at step 4 is not a number");
  EXPECT_EQ(error_in(captured("lightning-diverged")), "the loss at step 4 is not a number");
}

TEST(TrainingLog, ReadsRealLogs) {
  if (!have_corpus()) GTEST_SKIP() << "there is no ../shared/corpus";
  const std::map<std::string, std::tuple<double, std::string, double>> expected{
      {"training/megatron-deepspeed.log", {5, "step_time_s", 75.2496}},
      {"training/nemo-dllogger.log", {50, "step_time_s", 25.4092}},
      {"training/torchtitan-100-steps.log", {100, "throughput", 3539}},
      {"training/torchtitan-resume.log", {20, "throughput", 3544}}};
  for (const auto& file : corpus_files("training")) {
    const auto parsed = parse_as("training-log", file.text);
    const auto& [steps, metric, value] = expected.at(file.name);
    EXPECT_EQ(number(parsed.value("steps")), steps) << file.name << parsed.error;
    EXPECT_NEAR(number(parsed.value(metric)), value, 0.0001) << file.name;
    EXPECT_EQ(read_training_log(file.text, {}).losses.size(), steps) << file.name;
  }
}

}  // namespace
}  // namespace migrate::steps::test
