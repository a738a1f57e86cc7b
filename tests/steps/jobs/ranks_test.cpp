// Which processes get a signal. tests/lab/test_stopping.py does the same with real ones.
#include "steps/slurm/ranks.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/text.hpp"

namespace migrate::steps::slurm {
namespace {

using testing::HasSubstr;

constexpr std::uint32_t bit(Signal signal) { return 1U << (static_cast<unsigned>(signal) - 1); }

constexpr std::uint32_t kTerm = bit(Signal::term);
constexpr std::uint32_t kLoader = kTerm | bit(Signal::bus) | bit(Signal::segv) | bit(Signal::fpe);
constexpr std::uint32_t kFaultHandler =
    bit(Signal::bus) | bit(Signal::segv) | bit(Signal::fpe) | bit(Signal::ill) | bit(Signal::abrt);
const char* const kSpawned = "from multiprocessing.spawn import spawn_main; spawn_main(tracker_fd=5)";
const char* const kForkServer = "from multiprocessing.forkserver import main; main(3, 4)";

// What is left out of `more` is as for a Python process on n1 that was busy.
Process python(std::int64_t pid, std::int64_t parent, const std::string& program, std::uint32_t caught,
               Process more = {}) {
  const auto or_else = [](std::string& field, const std::string& fallback) {
    field = field.empty() ? fallback : field;
  };
  or_else(more.node, "n1");
  or_else(more.step, "0");
  or_else(more.name, "python3");
  or_else(more.executable, "/usr/bin/python3.11");
  or_else(more.command_line_sum, program);
  more.pid = more.start_time = pid;
  more.parent = parent;
  more.program = program;
  more.caught = caught | bit(Signal::interrupt);
  return more;
}

Process binary(std::int64_t pid, std::int64_t parent, const std::string& name, std::uint32_t caught) {
  return python(pid, parent, name, caught, {.name = name, .executable = "/usr/bin/" + name});
}

// The targets' pids, or why there are none.
std::string chosen(const std::vector<Process>& processes, const Targeting& targeting = {.signal = Signal::term}) {
  const auto choice = choose_targets(processes, targeting);
  if (const auto* refusal = std::get_if<Refusal>(&choice)) return refusal->why;
  std::vector<std::string> pids;
  for (const Process& target : std::get<Targets>(choice)) pids.push_back(std::to_string(target.pid));
  return join(pids, " ");
}

TEST(Ranks, LaunchersArePassedByHoweverTheyWereStarted) {
  for (const char* launcher :
       {"/env/bin/torchrun", "torch.distributed.run", "/env/lib/torch/distributed/launch.py",
        "deepspeed.launcher.launch", "accelerate.commands.launch", "from torch.distributed.run import main; main()"}) {
    EXPECT_EQ(chosen({binary(2, 1, "bash", kTerm), python(3, 2, launcher, kTerm), python(4, 3, "train.py", kTerm)}),
              "4");
    EXPECT_THAT(chosen({python(3, 1, launcher, kTerm), python(4, 3, "train.py", 0)}),
                HasSubstr("(train.py) has a handler"));
    EXPECT_THAT(chosen({python(3, 1, launcher, kTerm)}), HasSubstr("none of its processes is a trainer"));
  }
}

TEST(Ranks, AnUnknownLauncherIsToldByWhatItDoes) {
  const Process launcher = python(3, 1, "launch.py", kTerm);
  EXPECT_EQ(chosen({launcher, python(4, 3, "train.py", kTerm, {.rank = "0/0"})}), "4");
  EXPECT_EQ(chosen({launcher, python(4, 3, "train.py", kTerm, {.threads = "pt_nccl_watchdg,python3,"})}), "4");
  EXPECT_EQ(chosen({python(3, 1, "launch.py", kTerm, {.blocked_in = "do_wait"}), python(4, 3, "train.py", kTerm)}),
            "4");
  const auto agent = kTerm | bit(Signal::hup) | bit(Signal::quit);
  EXPECT_THAT(chosen({python(3, 1, "launch.py", agent), python(4, 3, kSpawned, 0)}), HasSubstr("has a handler"));
}

TEST(Ranks, AWrapperThatPollsIsPassedByOrRefused) {
  const Process trainer = python(4, 3, "train.py", kTerm | bit(Signal::usr1));
  const Process wrapper = python(3, 1, "launch.py", kTerm);
  EXPECT_EQ(chosen({wrapper, trainer}, {.signal = Signal::usr1}), "4");
  EXPECT_THAT(chosen({wrapper, trainer}), HasSubstr("or the processes that it started"));
  EXPECT_THAT(chosen({wrapper, python(4, 3, "train.py", 0)}), HasSubstr("or the processes that it started"));
  EXPECT_EQ(chosen({python(3, 1, "train.py", kTerm), python(4, 3, "train.py", kTerm, {.rank = "0/0"})}), "4");
}

TEST(Ranks, ADataLoaderIsNeverSignalled) {
  for (const std::uint32_t both : {0U, kFaultHandler}) {
    const auto trainer = [&](std::uint32_t caught) {
      return python(2, 1, "train.py", caught | both | bit(Signal::chld));
    };
    const std::vector<std::vector<Process>> workers{
        {python(3, 2, "train.py", kLoader | both)},
        {python(3, 2, kSpawned, kLoader | both)},
        {python(3, 2, kForkServer, kTerm), python(4, 3, kForkServer, kLoader | both)},
        {python(3, 1, "train.py", kLoader | both, {.name = "pt_data_worker"})}};
    for (auto processes : workers) {
      processes.push_back(trainer(kTerm));
      EXPECT_EQ(chosen(processes), "2");
      processes.back() = trainer(0);
      EXPECT_THAT(chosen(processes), HasSubstr("has a handler"));
    }
  }
}

TEST(Ranks, SpawnedRanksAreReachedAndTheirParentIsNot) {
  const Process waiting = python(2, 1, "train.py", kTerm, {.blocked_in = "poll_schedule_timeout.constprop.0"});
  const Process tracker = python(3, 2, "from multiprocessing.resource_tracker import main;main(4)", 0);
  EXPECT_EQ(chosen({waiting, tracker, python(4, 2, kSpawned, kTerm | kFaultHandler), python(5, 2, kSpawned, kTerm)}),
            "4 5");
  EXPECT_EQ(chosen({waiting, python(4, 2, "train.py", kTerm), python(5, 2, "train.py", kTerm)}), "4 5");
  // A parent that polls is told from its ranks by their loaders or threads.
  const Process polling = python(2, 1, "train.py", kTerm);
  EXPECT_EQ(chosen({polling, python(4, 2, kSpawned, kTerm), python(5, 4, kSpawned, kLoader)}), "4");
  EXPECT_THAT(chosen({polling, python(4, 2, kSpawned, kTerm)}), HasSubstr("or the processes that it started"));
}

TEST(Ranks, ARankThatStartsTheOthersIsOneToo) {
  EXPECT_EQ(chosen({python(2, 1, "train.py", kTerm), python(3, 2, "/home/ana/train.py", kTerm, {.rank = "/1"})}),
            "2 3");
}

TEST(Ranks, HelpersAndBystandersAreLeftAlone) {
  const Process rank = python(2, 1, "train.py", kTerm, {.threads = "pt_gloo_runloop,"});
  const Process saver = python(3, 2, kSpawned, kTerm, {.threads = "pt_gloo_runloop,"});
  EXPECT_EQ(chosen({rank, saver, binary(4, 2, "wandb-core", kTerm), python(5, 1, "monitor.py", kTerm)}), "2");
  EXPECT_EQ(chosen({python(2, 1, "train.py", kTerm), python(3, 2, "train.py", kTerm), binary(4, 1, "nvidia-smi", kTerm),
                    python(5, 1, "debug.py", kTerm, {.step = "extern"})}),
            "2");
}

TEST(Ranks, WhatCannotBeToldIsRefusedUntilTheUserSays) {
  const std::vector<Process> two{python(2, 1, "train.py", kTerm), python(3, 1, "monitor.py", kTerm)};
  EXPECT_EQ(chosen(two), "any of monitor.py, train.py may be the trainer");
  EXPECT_EQ(chosen(two, {.signal = Signal::term, .programs = Pattern("train")}), "2");
  EXPECT_THAT(chosen({two.front()}, {.signal = Signal::interrupt}), HasSubstr("Python always catches SIGINT"));
}

TEST(Ranks, NoneIsChosenUnlessAllCatchTheSignal) {
  const std::vector<Process> mixed{python(2, 1, "train.py", kTerm), python(2, 1, "train.py", 0, {.node = "n2"})};
  EXPECT_EQ(chosen(mixed), "1 of its 2 ranks, on n2, cannot catch it");
  EXPECT_EQ(chosen(mixed, {.signal = Signal::term, .skip_deaf_ranks = true}), "2");
  EXPECT_EQ(chosen({python(2, 1, "train.py", kTerm, {.world_size = 2})}), "only 1 of its 2 ranks were found");
}

TEST(Processes, EveryNodeMustAnswerInFull) {
  const std::string line =
      "process\tn1\t0\t20\t10\t999\t00004002\t\tpython3,\t1/0\t0\t2\t1 2\tpython3\t/bin/python3\tt.py\n";
  const auto read = read_processes("from a task prolog\n" + line + "end\tn1\n", 1);
  ASSERT_TRUE(read);
  EXPECT_TRUE(read->front().catches(Signal::term));
  EXPECT_FALSE(read->front().catches(Signal::usr1));
  EXPECT_EQ(read->front().world_size, 2);
  EXPECT_FALSE(read_processes(line, 1));
  EXPECT_FALSE(read_processes(line + "end\tn1\n", 2));
  EXPECT_FALSE(read_processes(line.substr(0, 30) + "\nend\tn1\n", 1));
}

}  // namespace
}  // namespace migrate::steps::slurm
