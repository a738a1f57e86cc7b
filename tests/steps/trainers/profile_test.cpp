#include "steps/trainers/profile.hpp"

#include <gmock/gmock.h>

#include <filesystem>

#include "base/lists.hpp"
#include "base/yaml_parser.hpp"
#include "steps/trainers/recognition.hpp"
#include "tests/steps/support/drive.hpp"

namespace migrate::steps::trainers {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Value yaml(const std::string& text) {
  Diagnostics diagnostics;
  return value_of(parse_yaml(std::make_shared<const SourceFile>(SourceFile{"", text}), diagnostics).value());
}

std::string refusal_of(const std::string& trainers) {
  const auto profiles = all_profiles(yaml(trainers));
  return profiles ? "" : profiles.error().message;
}

// "TRAINER FOLDER", with ? for what is not told.
std::string told_by(const std::string& script, const std::string& trainers = "{}") {
  const auto told = recognise(script, *all_profiles(yaml(trainers)));
  return told ? told->trainer + " " + told->folder.value_or("?") : "?";
}

TEST(TrainerProfile, EveryFileIsShipped) {
  Names files;
  for (const auto& file : std::filesystem::directory_iterator("steps/trainers"))
    if (file.path().extension() == ".yaml") files.push_back(file.path().stem());
  EXPECT_THAT(names_of(*all_profiles({})), testing::UnorderedElementsAreArray(files));
}

TEST(TrainerProfile, SaysHowEachFrameworkIsStopped) {
  for (const auto& [name, expected] : Variables{{"megatron", "TERM quits"},
                                                {"nemo", "TERM quits"},
                                                {"huggingface", "TERM quits"},
                                                {"lightning", "USR1 requeues"},
                                                {"deepspeed", "none goes_on"},
                                                {"torchtitan", "none goes_on"},
                                                {"custom", "USR1 waits"},
                                                {"periodic", "none goes_on"}}) {
    const Profile profile = *find_profile(name, {});
    const std::string& afterwards = afterwards_names().at(static_cast<std::size_t>(profile.afterwards));
    EXPECT_EQ(profile.signal.value_or("none") + " " + afterwards, expected) << name;
    EXPECT_EQ(profile.needs.empty(), !profile.signal) << name;
  }
}

TEST(TrainerProfile, WithoutANameItIsTheCustomLoop) {
  const auto params = Params::bind({trainer_param(), trainers_param()}, {}, {});
  EXPECT_EQ(profile_of(*params)->name, "custom");
  EXPECT_EQ(profile_of(*params)->continue_signal, "CONT");
}

TEST(TrainerProfile, AChangeKeepsWhatItDoesNotName) {
  const Profile changed =
      *find_profile("huggingface", yaml("huggingface: {signal: none, needs: null, checkpoint: {require: [model]}}"));
  EXPECT_EQ(changed.signal, std::nullopt);
  EXPECT_EQ(changed.afterwards, Afterwards::goes_on);
  EXPECT_THAT(changed.needs, HasSubstr("enable_jit_checkpoint"));
  EXPECT_THAT(changed.checkpoint.required, ElementsAre("model"));
  EXPECT_THAT(changed.checkpoint.incomplete, ElementsAre("checkpoint-is-incomplete.txt"));
}

TEST(TrainerProfile, AnHeirGetsItsParentsChangesButNotItsCommands) {
  const Profile heir = *find_profile("fork", yaml(R"(
fork: {extends: base, log: {pattern: 'step (\d+) took (\d+)', unit: ms}}
base: {extends: megatron, checkpoint: {pattern: global_step*, tracker: latest}}
megatron: {signal: USR2}
)"));
  EXPECT_EQ(heir.signal, "USR2");
  EXPECT_EQ(heir.checkpoint.picks, Picks::tracked);
  EXPECT_EQ(heir.checkpoint.tracker, "latest");
  EXPECT_EQ(heir.log.form + " " + heir.log.unit, "megatron ms");
  EXPECT_THAT(heir.commands, testing::IsEmpty());
}

TEST(TrainerProfile, NamesThePlaceOfAMistake) {
  for (const auto& [written, cause] :
       Variables{{"[a]", "'trainers' must be a map"},
                 {"hugingface: {signal: none}", "Did you mean 'huggingface'?"},
                 {"a: periodic", "trainers.a: expected a map"},
                 {"a: {extends: nemmo}", "trainers.a: extends: no trainer is named 'nemmo'"},
                 {"{a: {extends: b}, b: {extends: a}}", "goes in a circle: a, b, a"},
                 {"nemo: {signal: KILL}", "trainers.nemo: 'signal': 'KILL' is not one of"},
                 {"nemo: {signals: TERM}", "unknown key 'signals'. Did you mean 'signal'?"},
                 {"nemo: {checkpoint: step-*}", "'checkpoint' must be a map"},
                 {"nemo: {checkpoint: {pattern: /a/step-*}}", "without a folder"},
                 {"nemo: {checkpoint: {pattern: []}}", "'pattern' must match"},
                 {"nemo: {checkpoint: {picks: tracked}}", "needs 'tracker'"},
                 {"nemo: {checkpoint: {tracker: latest}}", "only read with 'picks: tracked'"},
                 {"nemo: {checkpoint: {complete: ['a|']}}", "a mark cannot be empty"},
                 {"nemo: {checkpoint: {keys: {weights: w}}}", "not one of model"},
                 {"nemo: {commands: '('}", "commands: not a valid regular expression"},
                 {"nemo: {log: {pattern: '('}}", "log: pattern: not a valid regular expression"}})
    EXPECT_THAT(refusal_of(written), HasSubstr(cause)) << written;
  EXPECT_THAT(test::refusal_of({.kind = "checkpoint.verify", .with = R"({"path": "/a", "trainer": "lightening"})"}),
              HasSubstr("Did you mean 'lightning'?"));
}

TEST(TrainerRecognition, TellsTheTrainerAndItsFolder) {
  EXPECT_EQ(told_by("srun python pretrain_gpt.py --save-interval 9 \\\n --save \\\n /fsx/a --load /b"),
            "megatron /fsx/a");
  EXPECT_EQ(told_by("torchrun t.py --fp16 --output_dir='/fsx/a b' --enable_jit_checkpoint"), "huggingface /fsx/a b");
  EXPECT_EQ(told_by("srun python m.py fit --trainer.default_root_dir out; echo"), "lightning out");
  EXPECT_EQ(told_by("torchrun -m torchtitan.train"), "torchtitan ?");
  EXPECT_EQ(told_by("python t.py --output_dir out\nfrom transformers import AutoModel, Trainer"), "huggingface out");
  EXPECT_EQ(told_by("python t.py\nimport lightning as L\nfrom transformers import AutoModel"), "lightning ?");
}

TEST(TrainerRecognition, DoesNotGuess) {
  EXPECT_EQ(told_by("python train.py"), "?");
  EXPECT_EQ(told_by("# python pretrain_gpt.py\npython train.py # --enable_jit_checkpoint"), "?");
  EXPECT_EQ(told_by("python pretrain_gpt.py --deepspeed_config a.json"), "?");
  EXPECT_EQ(told_by("python pretrain_gpt.py --save $OUT/a"), "megatron ?");
  EXPECT_EQ(told_by("python pretrain_gpt.py --save \"/fsx\"/$RUN"), "megatron ?");
  EXPECT_EQ(told_by("python pretrain_gpt.py --save /fsx/\"$RUN\""), "megatron ?");
  EXPECT_EQ(told_by("python pretrain_gpt.py --save /a; python pretrain_gpt.py --save /b"), "megatron ?");
}

TEST(TrainerRecognition, PrefersTheSitesOwnProfile) {
  EXPECT_EQ(told_by("python pretrain_gpt.py --ours --save /a", "fork: {extends: megatron, commands: --ours}"),
            "fork /a");
}

}  // namespace
}  // namespace migrate::steps::trainers
