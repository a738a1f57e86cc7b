#include "steps/checkpoint/watch.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/steps/checkpoint/samples.hpp"

namespace migrate::steps::test {
namespace {

using checkpoint::Sighting;
using checkpoint::Watch;
using testing::ElementsAre;
using testing::HasSubstr;

class CheckpointWatch : public testing::Test {
 protected:
  // Begins to watch `job`, and looks once after each of the changes. A look is "step N", or else the lack.
  Words looks(const std::string& trainer, const Words& changes, Sighting (Watch::*look)() = &Watch::new_complete) {
    static std::function<void(Procedure&)> body;
    Words seen;
    body = [&](Procedure& procedure) {
      seen.clear();
      under_way_.clear();
      Watch watch(procedure, shell().folder() + "/job", *trainers::find_profile(trainer, {}));
      hazard_ = watch.hazard().value_or("");
      while (seen.size() < changes.size()) {
        procedure.wait(Duration(1));
        const Sighting sighting = (watch.*look)();
        under_way_ += sighting.under_way ? "y" : "n";
        seen.push_back(sighting.complete ? fmt::format("step {}", sighting.complete->step.value_or(-1))
                                         : sighting.lack);
      }
    };
    const Params params;
    const Host host{.name = "login"};
    const HostList hosts{&host};
    Results results;
    while (true) {
      const Next next = Procedure::follow({params, hosts, results, {}}, [](Procedure& procedure) { body(procedure); });
      if (const auto* wait = std::get_if<Wait>(&next)) {
        must_run("cd job; " + changes.at(seen.size()));
        results.add("", wait->key, {});
      } else if (const auto* round = std::get_if<Round>(&next)) {
        const Command& command = round->commands.front();
        readings_ += command.key.starts_with("structure") ? 1 : 0;
        results.add(command.host, command.key, shell().run(command));
      } else {
        return seen;
      }
    }
  }

  int readings_ = 0;
  std::string under_way_;  // y or n for each look
  std::string hazard_;
};

TEST_F(CheckpointWatch, FollowsASaveToItsTrackerAndReadsTheIndexOnce) {
  copy_job("megatron", "rm -r iter_0000020; echo 10 >latest_checkpointed_iteration.txt");
  EXPECT_THAT(
      looks("megatron", {"", "mkdir iter_0000020",
                         "cp ../jobs/megatron/iter_0000020/*.distcp ../jobs/megatron/iter_0000020/.m* iter_0000020",
                         "echo {} >iter_0000020/metadata.json", "echo 20 >latest_checkpointed_iteration.txt", "", ""}),
      ElementsAre(HasSubstr("iter_0000010, is from before the signal"), HasSubstr("no checkpoint files yet"),
                  HasSubstr("still says '10'"), HasSubstr("still says '10'"), "step 20", "step 20", "step 20"));
  EXPECT_EQ(under_way_, "nyyynnn");
  EXPECT_EQ(readings_, 1);
}

TEST_F(CheckpointWatch, ReadsADamagedOneAgainOnlyOnceItHasChanged) {
  copy_job("lightning", "mkdir logs; mv hpc_* logs");
  EXPECT_THAT(looks("lightning", {"touch logs/*", "head -c 99 logs/hpc_ckpt_2.ckpt >hpc_ckpt_1.ckpt", "",
                                  "cp logs/hpc_ckpt_2.ckpt hpc_ckpt_1.ckpt"}),
              ElementsAre(HasSubstr("nothing matches"), HasSubstr("is cut off"), HasSubstr("is cut off"), "step 20"));
  EXPECT_EQ(readings_, 2);
}

TEST_F(CheckpointWatch, AnOverwrittenCheckpointIsNewOnlyWhenAllOfItIs) {
  copy_job("ranks");
  EXPECT_THAT(looks("custom", {"touch step-20/rank0.pt", "touch step-20/rank1.pt"}),
              ElementsAre(HasSubstr("some that are from before the signal"), "step 20"));
}

TEST_F(CheckpointWatch, APeriodicSaveIsNotCompleteBetweenItsFiles) {
  copy_job("huggingface", "mv checkpoint-10 step-10");
  EXPECT_THAT(looks("periodic", {"mkdir step-20; cp checkpoint-20/model* step-20", "cp checkpoint-20/* step-20"}),
              ElementsAre(HasSubstr("it has no optimiser state yet"), "step 20"));
}

TEST_F(CheckpointWatch, ADateInTheFutureHidesNoSave) {
  copy_job("custom", "touch -d '1 year' step-10.pt");
  EXPECT_THAT(looks("custom", {"", "touch step-20.pt"}), ElementsAre(HasSubstr("before the signal"), "step 20"));
}

TEST_F(CheckpointWatch, TheLatestCompleteOneMayBeOld) {
  copy_job("torchtitan");
  EXPECT_THAT(looks("torchtitan", {"", "rm step-20/.metadata", "rm step-10/*"}, &Watch::latest_complete),
              ElementsAre("step 20", "step 10", HasSubstr("step-20 is incomplete")));
}

TEST_F(CheckpointWatch, TellsBeforehandOfAStaleOneThatWouldOutrankTheSave) {
  copy_job("huggingface");
  looks("huggingface", {});
  EXPECT_EQ(hazard_, "");
  copy_job("huggingface", "touch checkpoint-10/*");
  looks("huggingface", {});
  EXPECT_THAT(hazard_, HasSubstr("checkpoint-20 is older than"));
}

}  // namespace
}  // namespace migrate::steps::test
