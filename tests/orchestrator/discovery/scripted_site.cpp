#include "tests/orchestrator/discovery/scripted_site.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "runbooks/load/variables.hpp"
#include "runbooks/shipped.hpp"
#include "tests/steps/ib/samples.hpp"
#include "tests/support/folder.hpp"

namespace migrate::discovery::test {
namespace {

using namespace steps::test;

steps::CommandResult tool(const std::string& output) {
  return output.empty() ? printed("", steps::kNotFound, "not found") : printed(output);
}

std::string record(const Names& fields) { return join(fields, "\037") + "\037\036\n"; }

NamedResults slurm_sections(const ScriptedHost& host) {
  std::string jobs = "\n";
  for (const SlurmJob& job : host.jobs) {
    jobs += record({job.id,   "RUNNING", "None",         job.user, "cloud01", "1",     "(null)",
                    job.name, job.id,    host.partition, "1",      "0",       "1",     job.is_batch ? "1" : "0",
                    "(null)", "head",    "/fsx/work",    "out",    "out",     "(null)"});
  }
  std::string nodes;
  std::string addresses;
  for (const SlurmNode& node : host.nodes) {
    nodes += record({node.name, node.state, node.gres, "none"});
    addresses += fmt::format("{} {}\n", node.name, node.address.empty() ? node.name : node.address);
  }
  return {{"jobs", tool(host.nodes.empty() ? "" : jobs)},
          {"partitions", printed(record({host.partition, "up", fold_nodes(names_of(host.nodes))}))},
          {"nodes", printed(nodes)},
          {"addresses", printed(addresses)}};
}

NamedResults sections_for(const ScriptedHost& host, const Question& question) {
  if (question.topic == "sudo") return {{"sudo", printed("", host.has_sudo ? 0 : 1)}};
  if (question.topic == "slurm") return slurm_sections(host);
  if (question.topic == "machine") {
    return {{"gpus", tool(host.smi)},
            {"topology", tool(host.topology)},
            {"ibstat", tool(host.ibstat)},
            {"mounts", printed(R"({"filesystems": [)" + host.mounts + R"({"target": "/", "fstype": "ext4"}]})")}};
  }
  NamedResults sections;
  if (question.topic == "ibnetdiscover") {
    const bool as_root = question.script.starts_with("AS_ROOT=1");
    sections.emplace_back(
        "ibnetdiscover mlx5_0:1",
        as_root ? tool(host.fabric) : printed("ibnetdiscover: iberror: failed: discover failed", 255));
  }
  for (const SlurmJob& job : host.jobs) sections.emplace_back(job.id, tool(job.script));
  return sections;
}

std::map<std::string, std::string> shipped_runbook() {
  constexpr std::string_view kFolder = "gpu-colo/";
  std::map<std::string, std::string> files;
  for (const ShippedFile& file : shipped_files()) {
    if (file.path.starts_with(kFolder)) files.emplace(file.path.substr(kFolder.size()), file.text);
  }
  return files;
}

Value values_in(const std::string& path) {
  Diagnostics diagnostics;
  const YamlNode named = node_of(path, {std::make_shared<const SourceFile>(SourceFile{"test", ""})});
  load::Variables variables(&named, diagnostics);
  return variables.sources().empty() ? Value() : variables.value(variables.sources().front()).value_or(Value());
}

}  // namespace

std::string smi_text(const std::string& model, int count) {
  std::string gpus;
  for (int index = 0; index < count; ++index)
    gpus += fmt::format("<gpu id=\"00000000:{}3:00.0\"><product_name>{}</product_name></gpu>\n", index + 1, model);
  return fmt::format(
      "<?xml version=\"1.0\" ?>\n<nvidia_smi_log>\n<driver_version>580.1</driver_version>\n"
      "<attached_gpus>{}</attached_gpus>\n{}</nvidia_smi_log>\n",
      count, gpus);
}

std::string rails_text(int count, const std::string& prefix, const std::string& link_layer) {
  std::string text;
  for (int rail = 0; rail < count; ++rail)
    text += ibstat_text({.device = prefix + std::to_string(rail), .link_layer = link_layer});
  return text;
}

std::string mount_row(const std::string& path, const std::string& type, const std::string& options) {
  return to_json(Value::Map{{"target", path}, {"fstype", type}, {"options", options}}) + ",";
}

std::string Drafted::group(const std::string& name) const {
  const auto hosts = migration ? migration->inventory.select(name) : Error{"it is not valid"};
  return hosts ? fold_nodes(names_of(*hosts)) : hosts.error().message;
}

std::string Drafted::site_json(const std::string& key) const {
  const Value* value = &site;
  for (const auto part : split(key, '.')) value = &(*value)[part];
  return to_json(*value);
}

ScriptedSite::ScriptedSite() {
  const std::string h100s = smi_text("NVIDIA H100 80GB HBM3", 8);
  hosts["head"].mounts = mount_row("/fsx", "lustre") + mount_row("/home", "nfs4");
  hosts["login"].mounts = mount_row("/data", "wekafs") + mount_row("/home", "nfs4");
  for (const std::string name : {"cloud01", "cloud02"}) {
    hosts["head"].nodes.push_back({name});
    hosts[name] = {.smi = h100s, .mounts = hosts["head"].mounts};
  }
  for (const std::string name : {"gpu01", "gpu02", "gpu03", "gpu04"}) {
    hosts["login"].nodes.push_back({name});
    hosts[name] = {.smi = h100s,
                   .ibstat = rails_text(8),
                   .mounts = hosts["login"].mounts,
                   .fabric = discovery_text(fat_tree(4, 8))};
  }
}

Answer ScriptedSite::answer(const Question& question) {
  asked.push_back(question.host.name + " " + question.topic);
  const Value& variables = question.host.vars;
  const std::string name = variables["ansible_host"].is_null() ? question.host.name : variables["ansible_host"].text();
  const auto host = hosts.find(name);
  if (host == hosts.end() ||
      (host->second.is_behind_login && !contains(variables["ansible_ssh_common_args"].text(), "-J")))
    return Silence{fmt::format("ssh: connect to host {} port 22: No route to host", name)};
  if (host->second.has_new_key) return Silence{"the host key is unknown", true};
  return printed_sections(sections_for(host->second, question)).out;
}

Drafted ScriptedSite::draft() {
  const Facts facts = survey_site(cloud, colo, [this](const std::vector<Question>& questions) {
    std::vector<Answer> answers;
    answers.reserve(questions.size());
    for (const Question& question : questions) answers.push_back(answer(question));
    return answers;
  });
  auto files = shipped_runbook();
  Drafted drafted;
  Surroundings surroundings{.name = "move", .runbook = files.at("migration.yaml"), .profiles = files};
  std::erase_if(surroundings.profiles, [](const auto& file) { return !file.first.starts_with("profiles/"); });
  for (const Draft& draft : draft_files(facts, surroundings)) {
    drafted.files[draft.name()] = files[draft.name()] = draft.text();
    const auto lines = split_lines(draft.text());
    for (const Mark& mark : draft.marks()) {
      drafted.marks += fmt::format("{} {} {}: {}\n", draft.name(), label_of(mark.kind), mark.key, mark.text);
      const auto line = static_cast<std::size_t>(mark.line) - 1;
      EXPECT_TRUE(contains(lines.at(line), mark.text) || contains(lines.at(line - 1), mark.text)) << mark.text;
    }
  }
  const migrate::test::Folder folder(files);
  Diagnostics diagnostics;
  drafted.migration = load_migration(folder.path(), diagnostics);
  for (const Diagnostic& error : diagnostics.errors()) ADD_FAILURE() << render(error);
  drafted.site = values_in(folder.path() + "/site.yaml");
  return drafted;
}

}  // namespace migrate::discovery::test
