#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/json.hpp"
#include "runbooks/model/item_rule.hpp"
#include "steps/ib/unproven.hpp"
#include "tests/orchestrator/discovery/scripted_site.hpp"
#include "tests/steps/ib/samples.hpp"
#include "tests/steps/support/corpus.hpp"

namespace migrate::discovery::test {
namespace {

using namespace steps::test;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;

class Discovery : public testing::Test, public ScriptedSite {
 protected:
  void on_gpu_nodes(std::string ScriptedHost::* tool, const std::string& output) {
    for (const char* name : {"gpu01", "gpu02", "gpu03", "gpu04"}) hosts[name].*tool = output;
  }
};

std::string variables_of(const Drafted& drafted, const std::string& name) {
  const Host* host = drafted.migration ? drafted.migration->inventory.find(name) : nullptr;
  return host == nullptr ? "no such host" : to_json(host->vars);
}

TEST_F(Discovery, DescribesASoundSite) {
  hosts["login"].nodes.push_back({.name = "cpu01", .gres = "(null)"});
  const Drafted drafted = draft();
  EXPECT_EQ(drafted.group("cloud"), "cloud[01-02]");
  EXPECT_EQ(drafted.group("gpu"), "gpu[01-04]");
  EXPECT_EQ(drafted.site_json("fabric.devices"),
            R"(["mlx5_0","mlx5_1","mlx5_2","mlx5_3","mlx5_4","mlx5_5","mlx5_6","mlx5_7"])");
  EXPECT_EQ(drafted.site_json("storage"), R"({"mounts":["/data","/home"],"directory":"/data"})");
  EXPECT_EQ(drafted.site_json("mapping"), R"({"paths":{"/fsx":"/data"}})");
  EXPECT_EQ(drafted.site_json("nccl"), "null");
  EXPECT_FALSE(drafted.files.contains("migration.yaml"));
  EXPECT_THAT(drafted.marks, Not(HasSubstr(" odd ")));
  EXPECT_EQ(steps::ib::count_unproven(drafted.files.at("cables.csv")), fat_tree(4, 8).size());
}

TEST_F(Discovery, KeepsBrokenNodesOfTheColocationAndDoesNotLearnFromThem) {
  hosts["gpu01"].smi = smi_text("NVIDIA H100 80GB HBM3", 7);
  hosts["gpu01"].ibstat =
      rails_text(7) + ibstat_text({.device = "mlx5_7", .state = "Down", .physical_state = "Polling"});
  hosts["gpu02"].mounts = mount_row("/home", "nfs4");
  hosts["gpu03"].ibstat = rails_text(8, "mlx5_ib");
  hosts.erase("gpu04");
  const Drafted drafted = draft();
  EXPECT_EQ(drafted.group("gpu"), "gpu[01-04]");
  EXPECT_EQ(drafted.site["fabric"]["devices"].items().size(), 8U);
  EXPECT_EQ(drafted.site_json("gpu"), "null");
  EXPECT_THAT(variables_of(drafted, "gpu03"), HasSubstr(R"("rdma_devices":"mlx5_ib0,mlx5_ib1,)"));
  for (const char* said :
       {"gpu01: 7 x NVIDIA H100 80GB HBM3, where most have 8", "gpu01: no link of 400 Gb/s on mlx5_7",
        "gpu02: /data is not mounted", "gpu04: not read: ssh: connect to host HOST"})
    EXPECT_THAT(drafted.marks, HasSubstr(said));
}

TEST_F(Discovery, LeavesOutCloudNodesThatTheBaselineCouldNotUse) {
  append(hosts["head"].nodes, {{"cloud03", "idle~"}, {"cloud04", "drained"}, {"cloud05"}, {"cloud06"}});
  hosts["cloud04"] = hosts["cloud01"];
  hosts["cloud05"].smi = smi_text("NVIDIA A10G", 1);
  const Drafted drafted = draft();
  EXPECT_EQ(drafted.group("cloud"), "cloud[01-02]");
  EXPECT_THAT(drafted.files.at("inventory.ini"), HasSubstr("\n# cloud[03-06]\n"));
  EXPECT_THAT(asked, Not(Contains(HasSubstr("cloud03"))));
}

TEST_F(Discovery, ChoosesTheProfileByTheWholeModel) {
  for (const auto& [model, count, profile] : {std::tuple{"NVIDIA GB200", 4, "profiles/gb200.yaml"},
                                              {"NVIDIA B200", 8, "profiles/b200.yaml"},
                                              {"NVIDIA A100-SXM4-80GB", 8, "profiles/a100.yaml"},
                                              {"NVIDIA H100 PCIe", 4, "profile.yaml"},
                                              {"NVIDIA GH200 480GB", 8, "profile.yaml"}}) {
    on_gpu_nodes(&ScriptedHost::smi, smi_text(model, count));
    const Drafted drafted = draft();
    EXPECT_THAT(drafted.files.at("migration.yaml"), HasSubstr(fmt::format("  - {}\n", profile)));
    EXPECT_EQ(drafted.site_json("baseline.gpus_per_node"), count == 8 ? "null" : "8");
  }
}

TEST_F(Discovery, TellsComputeAdaptersFromEquallyFastOnesByTheirPlace) {
  on_gpu_nodes(&ScriptedHost::ibstat, rails_text(3));
  on_gpu_nodes(&ScriptedHost::topology,
               "\tGPU0\tGPU1\tmlx5_0\tmlx5_1\tmlx5_2\tCPU Affinity\tNUMA Affinity\n"
               "GPU0\t X \tNV18\tPIX\tNODE\tSYS\t0-31\t0\nGPU1\tNV18\t X \tSYS\tSYS\tPXB\t32-63\t1\n"
               "mlx5_0\tPIX\tSYS\t X \tNODE\tSYS\nmlx5_1\tNODE\tSYS\tNODE\t X \tSYS\nmlx5_2\tSYS\tPXB\tSYS\tSYS\t X \n"
               "\nLegend:\n");
  EXPECT_EQ(draft().site_json("fabric.devices"), R"(["mlx5_0","mlx5_2"])");
}

TEST_F(Discovery, TakesRoceFromEthernetAdapters) {
  on_gpu_nodes(&ScriptedHost::ibstat, rails_text(8, "mlx5_", "Ethernet"));
  const Drafted drafted = draft();
  EXPECT_EQ(drafted.site["fabric"]["type"].text(), "roce");
  EXPECT_FALSE(drafted.files.contains("cables.csv"));
}

TEST_F(Discovery, LeavesTheFabricOpenWithoutAdapters) {
  on_gpu_nodes(&ScriptedHost::ibstat, "");
  on_gpu_nodes(&ScriptedHost::smi, smi_text("NVIDIA L40S", 8));
  EXPECT_THAT(draft().marks, HasSubstr("TBD type: infiniband or roce"));
}

TEST_F(Discovery, SaysWhatItCouldNotReadWithoutSudo) {
  hosts["login"].has_sudo = false;
  const Drafted drafted = draft();
  EXPECT_EQ(drafted.site_json("sudo"), "false");
  EXPECT_FALSE(drafted.files.contains("cables.csv"));
  EXPECT_THAT(drafted.marks, HasSubstr("TBD plan: the cable plan, since the fabric could not be read without sudo"));
}

TEST_F(Discovery, FindsNodesOnTheFabricWhereThereIsNoSlurm) {
  hosts["login"] = {.ibstat = rails_text(1), .fabric = hosts["gpu01"].fabric};
  hosts["head"].nodes.clear();
  const Drafted drafted = draft();
  EXPECT_EQ(drafted.group("gpu"), "gpu[01-04]");
  EXPECT_THAT(drafted.marks, HasSubstr("TBD : the GPU nodes, since squeue is not installed"));
  cloud.nodes = {"cloud02"};
  EXPECT_EQ(draft().group("cloud"), "cloud02");
}

TEST_F(Discovery, DraftsValidFilesFromTwoBareLoginHosts) {
  hosts = {{"head", {.has_sudo = false}}, {"login", {.has_sudo = false}}};
  EXPECT_THAT(draft().marks, HasSubstr("the GPU profile in migration.yaml, since no GPU"));
}

TEST_F(Discovery, FallsBackOnSlurmsGresWhereNoHostKeyIsKnown) {
  for (auto& [name, host] : hosts) host.has_new_key = !host.smi.empty();
  for (SlurmNode& node : hosts["login"].nodes) node.gres = "gpu:a100:8(S:0-1),shard:8";
  const Drafted drafted = draft();
  EXPECT_EQ(drafted.group("cloud"), "cloud[01-02]");
  EXPECT_THAT(drafted.files.at("migration.yaml"), HasSubstr("  - profiles/a100.yaml\n"));
  for (SlurmNode& node : hosts["login"].nodes) node.gres = "gpu:8";
  EXPECT_FALSE(draft().files.contains("migration.yaml"));
}

TEST_F(Discovery, GoesThroughTheLoginHostAndTellsNamesakesApart) {
  cloud.user = "ubuntu";
  hosts["head"].nodes = {{.name = "gpu01", .address = "10.0.0.1"}, {.name = "n2", .address = "10.0.0.2"}};
  hosts["10.0.0.1"] = hosts["10.0.0.2"] = {.smi = hosts["gpu01"].smi, .is_behind_login = true};
  const Drafted drafted = draft();
  EXPECT_EQ(drafted.group("cloud"), "cloud-gpu01,n2");
  EXPECT_EQ(variables_of(drafted, "cloud-gpu01"),
            R"({"ansible_host":"10.0.0.1","ansible_ssh_common_args":"-J ubuntu@head -o HostKeyAlias=cloud-gpu01",)"
            R"("ansible_user":"ubuntu","slurm_name":"gpu01"})");
  EXPECT_THAT(variables_of(drafted, "n2"), HasSubstr(R"("-J ubuntu@head")"));
  EXPECT_THAT(variables_of(drafted, "gpu01"), HasSubstr(R"("-J login")"));
  EXPECT_THAT(variables_of(drafted, "gpu02"), Not(HasSubstr("-J")));
}

TEST_F(Discovery, ListsJobsWithWhatTheirScriptsTell) {
  hosts["head"].partition = "p5";
  hosts["head"].jobs = {{"1", "llm", "srun python pretrain_gpt.py --save ckpt\n"},
                        {"2", "sweep", "python a.py --ckpt-dir /fsx/a\n"},
                        {"3", "sweep", "python a.py --ckpt-dir /fsx/b\n"},
                        {"4", "bucket", "python a.py --ckpt-dir s3://me:hunter2@store/a\n"},
                        {.id = "5", .name = "bash", .is_batch = false}};
  const Drafted drafted = draft();
  EXPECT_EQ(drafted.site_json("jobs"), R"([{"name":"bucket","owner":"ana"},)"
                                       R"({"name":"llm","owner":"ana","trainer":"megatron","from":"/fsx/work/ckpt"},)"
                                       R"({"name":"sweep","owner":"ana","trainer":"custom"}])");
  EXPECT_EQ(drafted.site_json("mapping.partitions"), R"({"p5":"train"})");
  EXPECT_THAT(drafted.marks, HasSubstr("interactive, so they cannot move: job 5 (bash) of ana"));
}

TEST_F(Discovery, AJobsNameStaysTextAndPicksOnlyThatJob) {
  for (const std::string name : {"a: b, c} # d", "x\nsudo: false", "${{ vars.name }}", "${{", "run[1]*", "null", "1e3",
                                 "'\"\\", "a\u2028b\u0085c\uFEFF\x1b[2J", "caf\xe9"}) {
    hosts["head"].jobs = {{"7", name, "true\n"}};
    const Drafted drafted = draft();
    ASSERT_EQ(drafted.site["jobs"].items().size(), 1U) << name;
    const Value& rule = drafted.site["jobs"].items().front();
    EXPECT_TRUE(is_picked_by(rule, Value::Map{{"name", name}, {"owner", "ana"}, {"id", "7"}})) << name;
    EXPECT_FALSE(is_picked_by(rule, Value::Map{{"name", "run1x"}, {"owner", "ana"}, {"id", "8"}})) << name;
    EXPECT_EQ(drafted.site_json("sudo"), "null");
  }
}

TEST_F(Discovery, MarksWhatAPlanFromTheFabricWouldBless) {
  SampleFabric cables = fat_tree(4, 8);
  std::erase_if(cables, [](const SampleCable& cable) { return cable.node == "gpu02 mlx5_3"; });
  cables.at(1).rate = "1xNDR";
  on_gpu_nodes(&ScriptedHost::fabric, discovery_text(cables, {{"spine01", "=cmd|' /c',\"x"}}));
  const Drafted drafted = draft();
  EXPECT_THAT(drafted.marks, HasSubstr("gpu01 mlx5_0 at 1xNDR"));
  EXPECT_THAT(drafted.marks, HasSubstr("gpu02: too few cables on this fabric (7)"));
  EXPECT_THAT(drafted.files.at("cables.csv"), Not(HasSubstr("=cmd")));
  EXPECT_EQ(steps::ib::count_unproven(drafted.files.at("cables.csv")), cables.size());
}

TEST_F(Discovery, MarksOnlyTheNodeWhoseRailsAreCrossed) {
  SampleFabric cables = fat_tree(4, 8);
  const auto marks = [&] {
    on_gpu_nodes(&ScriptedHost::fabric, discovery_text(cables));
    return draft().marks;
  };
  EXPECT_THAT(marks(), Not(HasSubstr("crossed")));
  std::swap(std::ranges::find(cables, "gpu03 mlx5_0", &SampleCable::node)->peer,
            std::ranges::find(cables, "gpu03 mlx5_1", &SampleCable::node)->peer);
  EXPECT_THAT(marks(), HasSubstr("gpu03: the adapters go to other switches"));
}

TEST_F(Discovery, DraftsValidFilesFromRealOutput) {
  if (!have_corpus()) GTEST_SKIP() << "there is no corpus";
  for (const auto& [folder, tool] : {std::pair{"ibnetdiscover", &ScriptedHost::fabric},
                                     {"ibstat", &ScriptedHost::ibstat},
                                     {"nvidia-smi-topo", &ScriptedHost::topology},
                                     {"nvidia-smi-xml", &ScriptedHost::smi}}) {
    const std::string usual = hosts["gpu01"].*tool;
    for (const CorpusFile& file : corpus_files(folder)) {
      SCOPED_TRACE(file.name);
      on_gpu_nodes(tool, file.text);
      hosts["cloud01"].smi = hosts["cloud02"].smi = hosts["gpu01"].smi;
      const Drafted drafted = draft();
      if (file.name == "ibstat/h100-some-down.txt") {
        EXPECT_EQ(drafted.site_json("fabric.devices"),
                  R"(["mlx5_0","mlx5_3","mlx5_4","mlx5_5","mlx5_6","mlx5_9","mlx5_10","mlx5_11"])");
      }
    }
    on_gpu_nodes(tool, usual);
  }
}

}  // namespace
}  // namespace migrate::discovery::test
