// Reading what Slurm says of a job, and mapping it to another site.
#include <gmock/gmock.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "steps/slurm/array_tasks.hpp"
#include "steps/slurm/job_description.hpp"
#include "steps/slurm/job_selection.hpp"
#include "steps/slurm/log_pattern.hpp"
#include "steps/slurm/relocation.hpp"
#include "steps/slurm/submission.hpp"

namespace migrate::steps::slurm {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

std::string text_of(const Options& options) { return join(words_of(options), " "); }

TEST(SbatchOptions, ASubmitLineEndsAtItsScript) {
  const auto line = read_submit_line(
      "/opt/slurm/bin/sbatch -N2 -HQp gpu --sig USR1@9 -J job.sh --container-image a.sqsh --exclusive : "
      "--tasks-per-node=8 "
      "../my job.sh --lr 3 : x",
      "/fsx/my job.sh");
  EXPECT_EQ(text_of(line.components.at(0)),
            "--nodes=2 --hold --quiet --partition=gpu --signal=USR1@9 --job-name=job.sh --container-image=a.sqsh "
            "--exclusive");
  EXPECT_EQ(text_of(line.components.at(1)), "--ntasks-per-node=8");
  EXPECT_THAT(line.arguments, ElementsAre("--lr", "3", ":", "x"));
}

TEST(SbatchOptions, DirectivesEndAtTheFirstCommandAndKeepTheirText) {
  const std::string script =
      "#!/bin/sh\n#SBATCH -N 2 # two\n\n#SBATCH -p a -C 'x y'\n#SBATCH hetjob\n#SBATCH -pa\ntrue\n#SBATCH -p a\n";
  EXPECT_EQ(text_of(read_directives(script).at(1)), "--partition=a");
  EXPECT_EQ(edit_directives(script, [](Options& options) { drop_option(options, "partition"); }),
            "#!/bin/sh\n#SBATCH -N 2 # two\n\n#SBATCH --constraint='x y'\n#SBATCH hetjob\n##SBATCH -pa\ntrue\n#SBATCH "
            "-p a\n");
}

TEST(Dependency, IsWrittenBackWithoutItsStates) {
  EXPECT_EQ(read_dependency("afterok:12_*(unfulfilled),after:3_1+10(unfulfilled),singleton(unfulfilled)")->text(),
            "afterok:12,after:3_1+10,singleton");
  const auto either = read_dependency("afterok:1(failed)?afterany:2(unfulfilled)");
  EXPECT_TRUE(either->can_be_met());
  EXPECT_EQ(either->text(), "afterany:2");
  EXPECT_FALSE(read_dependency("afterok:1(failed),afterany:2(unfulfilled)")->can_be_met());
  EXPECT_FALSE(read_dependency("afterok:x"));
}

TEST(JobSelection, TakesAnArrayWholeUnlessATaskIsNamed) {
  const Queue queue{{.job = "5", .own_id = "6", .task = "0", .state = "COMPLETED"},
                    {.job = "5", .own_id = "7", .task = "1", .state = "RUNNING", .name = "renamed"},
                    {.job = "5", .own_id = "5", .task = "[3-9:2%1]", .state = "PENDING"}};
  EXPECT_THAT(select_jobs(queue, {.names = {"renamed"}}).selected, ElementsAre("5"));
  EXPECT_THAT(select_jobs(queue, {.ids = {"5_0", "5_1", "5_4", "5_7"}}).selected, ElementsAre("5_1", "5_7"));
  EXPECT_THAT(select_jobs(queue, {.activity = Activity::queued}).selected, ElementsAre());
}

TEST(JobSelection, AChainOfSingletonsIsOneJobAndItsDependents) {
  const Dependency singleton{{{.type = "singleton"}}};
  const Queue queue{{.job = "1", .state = "RUNNING", .user = "ana", .name = "llm"},
                    {.job = "2", .state = "PENDING", .user = "ana", .name = "llm", .dependency = singleton},
                    {.job = "3", .state = "PENDING", .user = "ben", .name = "llm", .dependency = singleton},
                    {.job = "4", .state = "PENDING", .user = "cho", .dependency = {{{"afterok", "2"}}}}};
  const auto jobs = select_jobs(queue, {.names = {"llm"}});
  EXPECT_THAT(jobs.selected, ElementsAre("1", "3"));
  EXPECT_THAT(jobs.dependents, ElementsAre("2", "4"));
}

TEST(ArrayTasks, AShellScriptIsToldTheSizeOfItsWholeArray) {
  EXPECT_EQ(with_array_size("#!/usr/bin/env bash\n\n#SBATCH -N1\ntrue\n", "1-8:3%2"),
            "#!/usr/bin/env bash\n\n#SBATCH -N1\nexport SLURM_ARRAY_TASK_COUNT=3 SLURM_ARRAY_TASK_MIN=1 "
            "SLURM_ARRAY_TASK_MAX=7 SLURM_ARRAY_TASK_STEP=3\ntrue\n");
  EXPECT_FALSE(with_array_size("#!/usr/bin/python3\n", "1-8"));
  EXPECT_FALSE(with_array_size("#!/bin/tcsh\n", "1-8"));
  EXPECT_FALSE(with_array_size("#!/bin/sh\n", ""));
}

TEST(LogPattern, FillsInWhatIsKnown) {
  EXPECT_EQ(log_file("%x/%u-%5j.%a.%N%%", "/w", {"7", "9", "", "llm", "ana"}), "/w/llm/ana-00009.*.*%");
  EXPECT_EQ(log_file("/l/\\%j", "/w", {"7", "7"}), "/l/%j");
}

// Written after the source of Slurm 25.11, which leaves the arguments out of Command and shows the command line.
JobRecord record_of(const std::string& fields, const std::string& line = "sbatch job.sh",
                    const std::string& script = "#!/bin/sh\n") {
  const std::string details =
      "JobId=7 JobName=a name Account=x\n   " + fields +
      "\n   JobState=PENDING Dependency=(null) BatchFlag=1\n   Command=/fsx/job.sh\n   WorkDir=/fsx\n";
  const Value report = Value::Map{{"owner", Value::Map{}}, {"details", details},           {"now", 2000},
                                  {"script", script},      {"script_path", "/fsx/job.sh"}, {"submit_line", line}};
  return read_job_description({"cloud", "7", "ana"}, to_json(report))->record;
}

TEST(JobDescription, AsksForWhatTheJobHasNow) {
  const std::vector<std::pair<JobRecord, std::string>> cases{
      {record_of("NumNodes=2-4 NumTasks=2 TimeLimit=UNLIMITED Requeue=0"), "--nodes=2-4 --no-requeue"},
      {record_of("Restarts=1 NumNodes=2 NumTasks=16 TresPerNode=gres/gpu:h100:8,gres/nvme=1"),
       "--nodes=2 --gres=gpu:h100:8,nvme:1 --ntasks=16 --requeue"},
      {record_of("NumNodes=1 NumTasks=1 TresPerJob=gres:gpu:64"), "--gpus=64 --requeue"},
      {record_of("NumNodes=2 NumTasks=2"), "--ntasks=2 --requeue"},
      {record_of("NumNodes=2-2 NumTasks=2", "sbatch -N1-2 job.sh"), "--nodes=1-2 --requeue"},
      {record_of("NumTasks=1 CPUs/Task=4 TresPerTask=cpu=4,gres/gpu=2"),
       "--gpus-per-task=2 --ntasks=1 --cpus-per-task=4 --requeue"},
      {record_of("MinMemoryCPU=1.50G OverSubscribe=NO TimeLimit=1-00:00:00",
                 "sbatch --mem=1G -t5 -W --hint=nomultithread job.sh"),
       "--hint=nomultithread --mem-per-cpu=1536M --time=1-00:00:00 --requeue --exclusive"},
      {record_of("TresPerNode=gres/gpu:8", "sbatch job.sh", "#!/bin/sh\n#SBATCH --gpus-per-node=8\n"), "--requeue"},
      {record_of("Priority=0 Reason=JobHeldUser EligibleTime=3000"), "--requeue --hold --begin=uts3000"},
      {record_of("Priority=0 Reason=JobHeldUser Restarts=1 EligibleTime=3000"), "--requeue"}};
  for (auto [record, expected] : cases) {
    EXPECT_EQ(record.name, "a name Account=x");
    for (const char* name : {"job-name", "chdir"}) drop_option(record.components.front(), name);
    EXPECT_EQ(text_of(record.options()), expected);
  }
}

TEST(JobDescription, SaysWhenArgumentsMayHaveLostTheirQuotes) {
  const JobRecord record = record_of("", "sbatch ./job.sh two words");
  EXPECT_THAT(record.arguments, ElementsAre("two", "words"));
  EXPECT_THAT(record.caveats, Contains(HasSubstr("without their quotes")));
  EXPECT_THAT(*parse_records(to_text({record})), ElementsAre(record));
}

TEST(SiteMapping, ReplacesWholeFoldersOnceAndTheLongestFirst) {
  const auto mapping = read_site_mapping(
      *parse_json(R"({"paths": {"/fsx/": "/data", "/data": "/old"}, "text": {"gpu:a100": "gpu:h100"}})"),
      *parse_json(R"([{"from": "/fsx/run/ck", "to": "/ck"}, [{"name": "x"}]])"));
  EXPECT_EQ(mapping->rewritten("cd /fsx; x=\"/fsx/run/ck/1\" /fsx/run/ck2 /fsx:/data ${R:-/fsx} -o/fsx/l gpu:a100:8"),
            "cd /data; x=\"/ck/1\" /data/run/ck2 /data:/old ${R:-/data} -o/data/l gpu:h100:8");
  const std::string others = "/fsx2 /fsx.bak /mnt/fsx s3://fsx \"$R\"/fsx ${R}/fsx ~/fsx ./fsx";
  EXPECT_EQ(mapping->rewritten(others), others);
  EXPECT_THAT(read_site_mapping(*parse_json(R"({"paths": {"fsx": "/data"}})"), {}).error().message,
              HasSubstr("absolute path"));
}

Relocation relocated(const JobRecord& record, const std::string& with) {
  auto specs = relocation_params();
  append(specs, submission_params(false));
  specs.push_back({.name = "record"});
  Value given = *parse_json(with);
  given.set("record", to_text({record}));
  return *read_relocation(*Params::bind(specs, given, {}));
}

TEST(Relocation, ChangesTheScriptAndTheOptionsAlike) {
  const auto record = record_of("Partition=a,b QOS=high ReqNodeList=c1 Features=efa MinMemoryNode=4G", "sbatch job.sh",
                                "#!/bin/sh\n#SBATCH -p a,b -q high\n#SBATCH -w c1 -C efa --mem=4G\ncd /fsx\n");
  const auto job = relocated(record, R"({"mapping": {"partitions": {"a": "h100", "b": "h100"}, "qos": {"high": null}},
                                         "options": ["--constraint=", "--mem-per-gpu=9G"]})")
                       .jobs.at(0);
  EXPECT_EQ(job.after.script, "#!/bin/sh\n#SBATCH --partition=h100\n##SBATCH --mem=4G\ncd /fsx\n");
  EXPECT_THAT(differences(job),
              testing::IsSupersetOf({"--partition: a,b -> h100", "--qos: high -> (none)", "--nodelist: c1 -> (none)",
                                     "--mem: 4G -> (none)", "--mem-per-gpu: (none) -> 9G"}));
}

TEST(Relocation, WarnsOfCheckpointsThatTheJobWouldNotFind) {
  const auto record = record_of("", "sbatch job.sh", "#!/bin/sh\npython t.py --save ck/$SLURM_JOB_ID\n");
  const auto moved =
      relocated(record, R"({"mapping": {"paths": {"/fsx": "/data"}}, "copied": {"from": "/fsx/ck", "to": "/ck"}})");
  EXPECT_THAT(cautions(moved.jobs.at(0), moved.mapping),
              testing::IsSupersetOf({HasSubstr("by the job's id"),
                                     HasSubstr("copied to /ck, but a path from the job's folder leads to /data/ck")}));
}

}  // namespace
}  // namespace migrate::steps::slurm
