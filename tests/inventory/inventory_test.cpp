#include <gtest/gtest.h>

#include <random>
#include <set>

#include "base/json.hpp"
#include "base/text.hpp"
#include "inventory/connection_settings.hpp"
#include "inventory/load.hpp"
#include "inventory/node_set.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/folder.hpp"

namespace migrate::test {
namespace {

using Pairs = std::vector<std::pair<std::string, std::string>>;

Inventory loaded(const Files& files, const std::string& name) {
  const Folder folder(files);
  Diagnostics diagnostics;
  std::optional<Inventory> inventory = load_inventory(folder.path() + "/" + name, {}, diagnostics);
  EXPECT_EQ(listed(diagnostics), "");
  return inventory.value_or(Inventory());
}

Inventory loaded(const std::string& name, const std::string& text) { return loaded({{name, text}}, name); }

// What loading passed over, as "LINE: MESSAGE" lines.
std::string notes_on(const Files& files, const std::string& name) {
  const Folder folder(files);
  Diagnostics diagnostics;
  std::vector<Diagnostic> notes;
  EXPECT_TRUE(load_inventory(folder.path() + "/" + name, {}, diagnostics, &notes)) << listed(diagnostics);
  std::string text;
  for (const Diagnostic& note : notes) text += std::to_string(note.place.line) + ": " + note.message + "\n";
  return text;
}

// The hosts in order, or the error.
std::string selected(const Inventory& inventory, const std::string& selector) {
  const auto hosts = inventory.select(selector);
  if (!hosts) return hosts.error().message;
  std::vector<std::string> names;
  for (const Host* host : *hosts) names.push_back(host->name);
  return join(names, " ");
}

std::string variables(const Inventory& inventory, const std::string& host) {
  return inventory.find(host) ? to_json(inventory.find(host)->vars) : "(no such host)";
}

TEST(NodeSets, ExpandInBothSpellings) {
  for (const auto& [node_set, names] : Pairs{{"gpu[08-10,12],login", "gpu08 gpu09 gpu10 gpu12 login"},
                                             {"n[8:10]", "n8 n9 n10"},
                                             {"n[1-5/2] s[1:5:2]", "n1 n3 n5 s1 s3 s5"},
                                             {"r[a:b]n[1-2]-ib", "ran1-ib ran2-ib rbn1-ib rbn2-ib"},
                                             {"n[1,01,1]", "n1 n01"},
                                             {"", ""}}) {
    EXPECT_EQ(join(*expand_nodes(node_set), " "), names);
  }
  for (const auto& [node_set, error] : Pairs{{"n[3-1]", "backwards"},
                                             {"n[1-", "brackets"},
                                             {"n1]", "brackets"},
                                             {"n[]", "not a range"},
                                             {"n[1-3/0]", "not a range"},
                                             {"n[01-3]", "padded"},
                                             {"n[1-03]", "padded"},
                                             {"gpu[1-999999999]", "more than 100000"},
                                             {"a[1-999]b[1-999]", "more than 100000"}}) {
    EXPECT_TRUE(mentions(error_of(expand_nodes(node_set)), error)) << node_set;
  }
}

TEST(NodeSets, FoldInNaturalOrder) {
  EXPECT_EQ(fold_nodes({"login", "gpu04", "gpu02", "gpu01", "gpu02", "login"}), "gpu[01-02,04],login");
  EXPECT_EQ(fold_nodes({"n10", "n9", "n100", "n99"}), "n[9-10,99-100]");
  EXPECT_EQ(fold_nodes({"r1n1", "r2n2", "r1n2", "r2n1", "r10n1"}), "r[1-2]n[1-2],r10n1");
  EXPECT_EQ(fold_nodes({}), "");
}

TEST(NodeSets, PrintAsTheyParse) {
  std::mt19937 random(1);
  const auto number = [&] {
    return std::string(random() % 3, '0') + std::to_string(random() % 12 + random() % 2 * 92);
  };
  for (int round = 0; round < 200; ++round) {
    std::set<std::string> names;
    for (auto count = random() % 60; count > 0; --count) {
      names.insert("n" + number() + (random() % 2 ? "" : "-ib" + std::to_string(random() % 3)));
    }
    const std::string folded = fold_nodes({names.begin(), names.end()});
    const auto expanded = expand_nodes(folded);
    ASSERT_TRUE(expanded) << error_of(expanded);
    EXPECT_EQ(std::set<std::string>(expanded->begin(), expanded->end()), names) << folded;
  }
}

TEST(Selectors, FollowAnsiblesRulesAndTakeNodeSets) {
  const Inventory inventory = loaded("hosts", R"(lone
[gpu]
gpu[1:4]
[rack1]
gpu[1-2]
sw1
[none]
[site:children]
gpu
rack1
[controller]
local
[v6]
2001:db8::1
)");
  for (const auto& [selector, result] : Pairs{
           {"all", "lone gpu1 gpu2 gpu3 gpu4 sw1 2001:db8::1"},
           {"ungrouped,local", "lone local"},
           {"controller", "local"},
           {"l*", "lone"},
           {"!gpu2:site:&gpu", "gpu1 gpu3 gpu4"},
           {"!site,!2001:db8::1", "lone"},
           {"sw1, gpu[4,1-2]:!gpu[2-3]", "gpu1 gpu4 sw1"},
           {"~(gpu[34]|rack)", "gpu1 gpu2 gpu3 gpu4 sw1"},
           {"gpu[0],gpu[-1],rack1[2:]", "gpu1 gpu4 sw1"},
           {"gpu[1]", "'gpu[1]' is gpu1 as a node set but gpu2 as positions in the group; write one of those"},
           {"rack1[3]", "'rack1[3]' is outside the group, which has 3 hosts"},
           {"gpu[3-6]", "the inventory does not have gpu[5-6]"},
           {"gpu:!gpu02", "there is no host or group 'gpu02'. Did you mean 'gpu2'?"},
           {"gpu:!x*", "'x*' matches no host"},
           {"none", "'none' matches no host"},
           {"gpu:&sw1", "'gpu:&sw1' matches no host"},
           {" , ", "the selector is empty"},
       }) {
    EXPECT_EQ(selected(inventory, selector), result) << selector;
  }
  EXPECT_EQ(variables(Inventory(), "local"), R"({"ansible_connection":"local"})");
}

TEST(Ini, ReadsValuesAsAnsibleDoes) {
  const Inventory inventory = loaded("hosts.ini", R"(; a comment
[g]
a:2222 n="1" b=True f=false o=010 c=x#y
[2001:db8::1]:2200 s='two words' l="['a', 1]" v=1.10
[g:vars]
q = "1"
t=a b # c
)");
  EXPECT_EQ(variables(inventory, "a"),
            R"({"ansible_port":2222,"b":true,"c":"x","f":"false","n":1,"o":"010","q":"1","t":"a b # c"})");
  EXPECT_EQ(variables(inventory, "2001:db8::1"),
            R"({"ansible_port":2200,"l":["a",1],"q":"1","s":"two words","t":"a b # c","v":1.10})");
}

TEST(Variables, FollowAnsiblesPrecedence) {
  const Inventory inventory = loaded(
      {{"hosts.ini",
        "[z]\nn1 e=host f=host\n[a]\nn1\n[z_top:children]\na\n[all:vars]\na=all\nb=all\n[a:vars]\nb=a\nc=a\ng=a\n"
        "[z_top:vars]\nb=top\n[z:vars]\ng=z\n"},
       {"group_vars/all/1.yml", "c: first\nd: all\nm: {x: 1}"},
       {"group_vars/all/2.yml", "c: second"},
       {"group_vars/all/vault.yml", "$ANSIBLE_VAULT;1.1;AES256\n3030"},
       {"group_vars/z.yaml", "d: z\ne: z\nm: {y: 2}"},
       {"host_vars/n1.json", R"({"f": "file"})"}},
      "hosts.ini");
  EXPECT_EQ(variables(inventory, "n1"),
            R"({"a":"all","b":"a","c":"second","d":"z","e":"host","f":"file","g":"a","m":{"y":2}})");
}

TEST(Variables, JinjaAndVaultAreRefusedOnlyWhenUsed) {
  const Inventory inventory = loaded("hosts",
                                     "all:\n  hosts:\n    n1:\n      rack: a1\n      j: ['{{ x }}']\n"
                                     "      v: !vault |\n        $ANSIBLE_VAULT;1.1;AES256\n");
  const Host& host = *inventory.find("n1");
  EXPECT_EQ(host_variable(host, "rack")->text(), "a1");
  EXPECT_EQ(host_variable(host, "inventory_hostname")->text(), "n1");
  EXPECT_TRUE(mentions(error_of(host_variable(host, "j")), "'j' of n1 is a Jinja template"));
  EXPECT_TRUE(mentions(error_of(host_variable(host, "v")), "Ansible Vault"));
  EXPECT_TRUE(mentions(error_of(host_variable(host, "rak")), "Did you mean 'rack'?"));
}

TEST(Variables, LoseTheWrapperThatAnsiblePutsAroundAPluginsText) {
  const Inventory inventory = loaded("list.json", R"({
    "_meta": {"hostvars": {"n1": {"ansible_host": {"__ansible_unsafe": "i-0abc"},
                                  "tags": {"racks": [{"__ansible_unsafe": "a1"}], "none": {}}}}},
    "gpu": {"hosts": ["n1"], "vars": {"zone": {"__ansible_unsafe": "b"}}}})");
  EXPECT_EQ(variables(inventory, "n1"), R"({"ansible_host":"i-0abc","tags":{"racks":["a1"],"none":{}},"zone":"b"})");
}

TEST(Variables, AHostsNameMayBeWrappedToo) {
  EXPECT_EQ(selected(loaded("list.json", R"({"gpu": {"hosts": [{"__ansible_unsafe": "n1"}]}})"), "gpu"), "n1");
}

TEST(Variables, OnlyPlainReferencesAreResolved) {
  const Inventory inventory = loaded({{"hosts", "n1.example admin=own\n"}, {"group_vars/all.yml", R"(
admin: ops
port: 2222
secret: !vault |
  $ANSIBLE_VAULT;1.1;AES256
raw: !unsafe "{{ admin }}"
user: "{{admin}}"
number: "{{ port }}"
chained: ["{{ user }}@{{ inventory_hostname_short }}-ib:{{ number }}"]
filtered: "{{ admin | upper }}"
partly: "{{ admin }} {{ nobody }}"
behind: "{{ filtered }}"
circle: "{{ circle }}"
hidden: "x{{ secret }}"
)"}},
                                     "hosts");
  const Value& all = inventory.find("n1.example")->vars;
  for (const auto& [name, json] : Pairs{{"user", R"("own")"},
                                        {"number", "2222"},
                                        {"chained", R"(["own@n1-ib:2222"])"},
                                        {"raw", R"("{{ admin }}")"},
                                        {"filtered", R"("{{ admin | upper }}")"},
                                        {"partly", R"("{{ admin }} {{ nobody }}")"},
                                        {"behind", R"("{{ filtered }}")"},
                                        {"circle", R"("{{ circle }}")"},
                                        {"hidden", R"("x{{ secret }}")"}}) {
    EXPECT_EQ(to_json(all[name]), json) << name;
  }
}

TEST(Variables, ReferencesThatDoubleWithoutEndStayTemplates) {
  std::string text = "n1\n[all:vars]\nv0=x\n";
  for (int level = 1; level <= 60; ++level) {
    const std::string below = "{{ v" + std::to_string(level - 1) + " }}";
    text.append("v" + std::to_string(level) + "=").append(below).append(below).append("\n");
  }
  const Inventory inventory = loaded("hosts", text);
  EXPECT_EQ(host_variable(*inventory.find("n1"), "v3")->text(), "xxxxxxxx");
  EXPECT_TRUE(mentions(error_of(host_variable(*inventory.find("n1"), "v60")), "Jinja template"));
}

TEST(ConnectionSettings, ThoseNotHonouredAreNamed) {
  const auto said_of = [](const std::string& settings) {
    const Inventory inventory = loaded("hosts", "n1 " + settings);
    std::string text;
    for (const UnhonouredSetting& setting : unhonoured_settings(*inventory.find("n1")))
      text += (setting.prevents_connecting ? "fault: " : "warning: ") + setting.message;
    return text;
  };
  for (const auto& [settings, said] :
       Pairs{{"ansible_user='{{ a | b }}'", "fault: ansible_user is the template '{{ a | b }}'"},
             {"ansible_connection=winrm", "fault: ansible_connection=winrm is not supported"},
             {"ansible_port=70000", "fault: ansible_port must be from 1 to 65535"},
             {"ansible_ssh_args=\"-o 'a\"", "fault: ansible_ssh_args has a quote"},
             {"ansible_ssh_args='-C -o ControlMaster=auto'",
              "warning: ansible_ssh_args is honoured except for ControlMaster,"},
             {"ansible_ssh_pass=x", "warning: ansible_ssh_pass is not honoured; log in with a key"},
             {"ansible_become=true", "warning: ansible_become is not honoured; give a step"},
             {"ansible_host_key_checking=False", "warning: ansible_host_key_checking is not honoured"},
             {"ansible_ssh_of_a_later_release=1", "warning: ansible_ssh_of_a_later_release is not honoured"}}) {
    EXPECT_TRUE(mentions(said_of(settings), said));
  }
  EXPECT_FALSE(contains(said_of("ansible_password=hunter2"), "hunter2"));
  for (const char* settings : {"ansible_become=false ansible_python_interpreter=python3", "a=b ansible_user='{{ a }}'",
                               "ansible_ssh_args='-J bastion'", "ansible_connection=local ansible_host='{{ a }}'",
                               "ansible_ssh_user=a ansible_user='{{ b }}'"}) {
    EXPECT_EQ(said_of(settings), "") << settings;
  }
}

TEST(ConnectionSettings, ThoseInFilesThatAreNotReadAreNoted) {
  EXPECT_EQ(notes_on({{"d/hosts", "n1 ansible_port=22"},
                      {"d/host_vars/n1", "$ANSIBLE_VAULT;1.1;AES256\n3030"},
                      {"ansible.cfg", "[defaults]\nremote_port = 22\n#ssh_args = -C\nremote_user = ops\n"}},
                     "d/hosts"),
            "1: this file is encrypted with Ansible Vault, so its variables are not read\n"
            "4: remote_user in ansible.cfg is not honoured\n");
}

TEST(Slurm, FindsControllersInEitherSpelling) {
  for (const auto& [text, expected] : Pairs{
           {"ControlAddr=10.0.0.1\nControlMachine=a\nBackupController=b\nBackupAddr=10.0.0.2", "a=10.0.0.1 b=10.0.0.2"},
           {"controlmachine = a  ControlAddr =a-ib # it's old", "a=a-ib"},
           {"ControlMachine=a,b\nControlAddr=shared", "a= b="},
           {"ControlMachine=old\nClusterName=c SlurmctldHost= a(10.0.0.1)\nSlurmctldHost=b", "a=10.0.0.1 b="}}) {
    const Inventory inventory = loaded("site.conf", text);
    const auto hosts = inventory.select("slurm_controllers");
    ASSERT_TRUE(hosts) << text;
    std::vector<std::string> found;
    for (const Host* host : *hosts) found.push_back(host->name + "=" + host->vars["ansible_host"].text());
    EXPECT_EQ(join(found, " "), expected);
  }
}

TEST(Slurm, ReadsWordsAsSlurmDoes) {
  const Inventory inventory = loaded(
      {{"slurm.conf", "ClusterName=Colo\nInclude %c.conf"}, {"colo.conf", "NodeName = n1 Reason=ana's Gres= CPUs = 4"}},
      "slurm.conf");
  EXPECT_EQ(variables(inventory, "n1"), R"({"slurm_cpus":4,"slurm_gres":"","slurm_reason":"ana's"})");
}

TEST(Slurm, GivesNodesPartitionsAndAddresses) {
  const Inventory inventory = loaded({{"slurm.conf", R"(SlurmctldHost=head(10.0.0.9)
PartitionName=train Nodes=h100,cpu1 Default=YES
partitionname=any nodes=ALL
NodeName=DEFAULT CPUs=8
NodeName=gpu[1-2] NodeAddr=10.0.0.[1-2] \
  Features=h100,ib Port=6818 Reason="it's new" # Weight=1
NodeSet=h100 Feature=h100
Include more.conf)"},
                                      {"more.conf", "NodeName=cpu[1-2] CPUs=64"}},
                                     "slurm.conf");
  EXPECT_EQ(selected(inventory, "train"), "gpu1 gpu2 cpu1");
  EXPECT_EQ(selected(inventory, "any"), "gpu1 gpu2 cpu1 cpu2");
  EXPECT_EQ(variables(inventory, "head"), R"({"ansible_host":"10.0.0.9"})");
  EXPECT_EQ(variables(inventory, "gpu2"), R"({"ansible_host":"10.0.0.2","slurm_cpus":8,"slurm_feature":"h100,ib",)"
                                          R"("slurm_port":6818,"slurm_reason":"it's new"})");
  EXPECT_EQ(variables(inventory, "cpu2"), R"({"slurm_cpus":64})");
}

TEST(AssetList, GivesGroupsAndVariables) {
  const Inventory inventory = loaded("assets.csv",
                                     "Hall 2;;;\r\nHost Name;IP;Role;Rack U;kW\r\ngpu01;10.0.0.1;gpu, ib;07;10,2\r\n"
                                     ";;;\r\nnfs1;;;\r\nTotal;;;;10,2\r\n");
  EXPECT_EQ(selected(inventory, "ib"), "gpu01");
  EXPECT_EQ(selected(inventory, "ungrouped"), "nfs1");
  EXPECT_EQ(variables(inventory, "gpu01"), R"({"ansible_host":"10.0.0.1","kw":10.2,"rack_u":"07","role":"gpu, ib"})");
}

TEST(AssetList, TakesNetboxsDevicesInEveryForm) {
  for (const auto& [name, text] : Pairs{
           {"export.csv",
            "Name,Status,Site,Role,IP Address\ng1,Active,H,GPU Server,10.0.0.1/24\ns1,Active,H,GPU Switch,\n"},
           {"pipes.csv", "Name|Role|IPv4 Address\ng1|GPU Server|10.0.0.1/24\ns1|GPU Switch|\n"},
           {"import.csv",
            "name,device_role,site,status,primary_ip4\ng1,gpu server,h,active,10.0.0.1/24\ns1,gpu switch,h,active,\n"},
           {"import.yml",
            "- name: g1\n  role: GPU Server\n  primary_ip4: 10.0.0.1/24\n- name: s1\n  role: GPU Switch\n"},
           {"import.json",
            R"([{"name": "g1", "role": "GPU Server", "ip": "10.0.0.1/24"}, {"name": "s1", "role": "GPU Switch"}])"}}) {
    const Inventory inventory = loaded(name, text);
    EXPECT_EQ(selected(inventory, "gpu_server"), "g1") << name;
    EXPECT_EQ(selected(inventory, "gpu_switch"), "s1") << name;
    EXPECT_FALSE(inventory.select("GPU")) << name;
    ASSERT_NE(inventory.find("g1"), nullptr) << name;
    EXPECT_EQ(inventory.find("g1")->vars["ansible_host"].text(), "10.0.0.1") << name;
  }
  EXPECT_EQ(selected(loaded("own.csv", "name,site,status,role\n\"n1,n2\",a,up,gpu ib\n"), "ib"), "n1 n2");
}

TEST(AssetList, LeavesOutDevicesThatAreNoHostsAndSaysSo) {
  const Files files{{"d.csv",
                     "Name,Status,Tenant,Role\n,Active,H,PDU\ng1,Active,H,Server\nPanel 1,Active,H,Panel\n"
                     "stack:2,Active,H,Switch\n"}};
  EXPECT_EQ(selected(loaded(files, "d.csv"), "all"), "g1");
  EXPECT_EQ(
      notes_on(files, "d.csv"),
      "2: 3 rows have no host name, and are left out: line 2 (unnamed PDU), line 4 ('Panel 1'), line 5 ('stack:2')\n");
}

TEST(AssetList, ReadsThousandsOnlyWhereTheyAreCertain) {
  const Files files{{"a.csv", "host;ip;watts;firmware\nn1;10.100.200.250;1.250,5;2.100\n"}};
  EXPECT_EQ(variables(loaded(files, "a.csv"), "n1"),
            R"({"ansible_host":"10.100.200.250","firmware":2.100,"watts":1250.5})");
  EXPECT_EQ(notes_on(files, "a.csv"),
            "2: '2.100' under 'firmware' could be a decimal or thousands, and is read as a decimal\n");
}

TEST(Inventories, AFolderIsReadFileByFile) {
  const Inventory inventory = loaded({{"d/groups", "[site:children]\ngpu\n"},
                                      {"d/hosts.yml", "gpu:\n  hosts:\n    n[1:2]:\n"},
                                      {"d/README.md", "Our hosts"},
                                      {"d/group_vars/site", "rack: a1"}},
                                     "d");
  EXPECT_EQ(selected(inventory, "site"), "n1 n2");
  EXPECT_EQ(variables(inventory, "n2"), R"({"rack":"a1"})");
}

TEST(Inventories, ErrorsNameThePlace) {
  struct Case {
    std::string name, text, error;
  };
  for (const auto& [name, text, error] : std::vector<Case>{
           {"i", "[gpu]\n[a:children]\ngpus",
            "i:3:1 group 'gpus' is not defined | Add a section [gpus], even an empty "
            "one. Did you mean 'gpu'?"},
           {"i", "[gpus:vars]\na=1", "i:1:1 group 'gpus' is not defined"},
           {"i", "[a:children]\nb\n[b:children]\na", "groups contain each other: a -> b -> a"},
           {"i", "[a:children]\nall", "groups contain each other: all -> a -> all"},
           {"i", "[a:var]", "Did you mean 'vars'?"},
           {"i", "[a b]\nn1", "i:1:1 this is not a valid section"},
           {"i", "\n n1 rack = 1", "i:2:2 expected NAME=VALUE, not 'rack'"},
           {"i", "n1 a='x", "i:1:1 a quote is never closed"},
           {"i", "-oProxyCommand", "cannot be a host's name"},
           {"i", "a/../b", "cannot be a host's name"},
           {"i", "gpu[1-999999999]", "more than 100000 hosts"},
           {"i", "n[1-9999] a=" + std::string(100'000, 'x'), "more than 256 MiB"},
           {"i", "#!/bin/sh\necho {}", "ansible-inventory --list"},
           {"i.yml", "plugin: aws_ec2", "only Ansible can run an inventory plugin"},
           {"i.yml", "gpu:\n  host:\n    n1:", "i.yml:2:3 unknown key 'host' in group 'gpu' | Did you mean 'hosts'?"},
           {"i.json", "{\"gpu\": [", "not valid JSON"},
           {"i.json", std::string(700'000, ','), "more than 600000 values"},
           {"i.csv", "host\nn1\nn[1-2]", "i.csv:3:0 n1 is also on line 2"},
           {"i.csv", "host,rack\n,a1", "i.csv:2:0 this row has no host name"},
           {"i.csv", "host;w\nn1;980,5\nn2;1.250", "i.csv:3:0 '1.250' under 'w' could be a decimal or thousands"},
           {"i.yml", "- name: n1\n- n2", "line 2: expected a map of columns"},
           {"slurm.conf", "NodeName=n[1-3] NodeAddr=a[1-2]", "3 nodes but 2 addresses"},
           {"slurm.conf", "Include slurm.conf", "Include lines"},
       }) {
    const Folder folder(Files{{name, text}});
    Diagnostics diagnostics;
    EXPECT_FALSE(load_inventory(folder.path() + "/" + name, {}, diagnostics)) << error;
    EXPECT_TRUE(mentions(listed(diagnostics), error));
  }
}

}  // namespace
}  // namespace migrate::test
