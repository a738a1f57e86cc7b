#include "steps/binding/migration.hpp"

#include <gtest/gtest.h>

#include "base/json.hpp"
#include "base/source.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/folder.hpp"

namespace migrate::test {
namespace {

using namespace std::chrono_literals;
using Pairs = std::vector<std::pair<std::string, std::string>>;

const std::string kHead = R"(version: 1
name: move
inventory: hosts.ini
vars: {group: gpu, list: [a, b], off: false, nothing: null, floor: 300 GB/s, site: {nfs: nfs1}}
secrets: {bmc: {env: BMC}}
people: {ana: {}}
owners: {platform: {people: [ana]}, recovery: {}}
)";

struct Loaded {
  std::optional<Migration> migration;
  std::string errors;

  const Runbook& runbook() const {
    if (!migration) throw std::runtime_error(errors);
    return migration->runbook;
  }
  const Phase& phase() const { return runbook().phases.at(0); }
  const Step& step() const { return phase().steps.back(); }
};

Loaded load(const std::string& text, Files files = {}) {
  files.insert({{"migration.yaml", text}, {"hosts.ini", "[gpu]\ngpu[1-2] rack=a1\ngpu3\n"}});
  const Folder folder(files);
  Diagnostics diagnostics;
  std::optional<Migration> migration = load_migration(folder.path(), diagnostics);
  EXPECT_EQ(migration.has_value(), diagnostics.empty());
  return {std::move(migration), listed(diagnostics)};
}

// One phase, whose keys are on line 9. Its steps `kernel` and `nccl` come first, and `step` is on line 13.
Loaded load_phase(const std::string& keys, const std::string& step, const Files& files = {}) {
  return load(kHead + "phases:\n- {id: p1, " + keys + (keys.empty() ? "" : ",") + "\n  steps: [\n" +
                  "  {id: kernel, hosts: gpu, effect: read, run: uname -r, capture: {major: '^(\\d+)'}},\n" +
                  "  {id: nccl, hosts: local, uses: nccl.bandwidth, with: {nodes: gpu}},\n" +
                  (step.empty() ? "" : "  {id: s, " + step + "}") + "]}\n",
              files);
}

Loaded load_step(const std::string& step, const Files& files = {}) { return load_phase("", step, files); }

// One mistake gives one error.
void expect_only(const Loaded& loaded, const std::string& error) {
  EXPECT_TRUE(mentions(loaded.errors, error));
  EXPECT_EQ(loaded.errors.find('\n') + 1, loaded.errors.size()) << loaded.errors;
}

TEST(Runbook, ReadsEveryStepKey) {
  const Loaded loaded = load_step(R"(title: Mount, hosts: "${{ vars.group }}:!gpu3", min_hosts: 50 %, run: mount,
    effect: idempotent, shell: bash, for_each: "${{ vars.list }}", timeout: 90s, retry: {attempts: 3, delay: 5s},
    env: {A: "${{ vars.site.nfs }}:/${{ item }}", B: "${{ steps.kernel.major }}"}, parse: kv, once: true,
    batch: [1, 10%], max_failures: 0, when: {value: host.rack, equals: a1}, irreversible: true, sudo: yes,
    undo: {run: umount, env: {C: "${{ steps.s.a.b }}"}}, reboot: true, rehearse: true, max_output: 1M, estimate: 5m,
    expect: [{value: a.b, at_least: 1}, {value: a.b, at_most: 2}, {id: k, value: kernel.stdout, same: true}])");
  const Step& step = loaded.step();
  EXPECT_EQ(step.hosts, "gpu:!gpu3");
  EXPECT_TRUE(step.min_hosts->percent && step.min_hosts->amount == 50);
  EXPECT_EQ(step.effect, Effect::idempotent);
  EXPECT_EQ(step.shell, Shell::bash);
  EXPECT_EQ(to_json(*step.for_each), R"(["a","b"])");
  EXPECT_TRUE(step.timeout == 90s && step.retry.attempts == 3 && step.retry.delay == 5s && step.estimate == 5min);
  EXPECT_EQ(describe(step.env.at(0).second), "nfs1:/${{ item }}");
  EXPECT_TRUE(step.once && step.irreversible && step.sudo && step.reboot && step.rehearse);
  EXPECT_TRUE(!step.batch.at(0).percent && step.batch.at(1).percent && step.max_failures->amount == 0);
  EXPECT_EQ(describe(std::get<Template>(step.when->value)), "${{ host.rack }}");
  EXPECT_EQ(references_in(step.undo->env.at(0).second).at(0).path, (std::vector<std::string>{"s", "a.b"}));
  EXPECT_EQ(step.max_output, 1U << 20);
  std::string expected;
  for (const Criterion& criterion : step.expect) {
    expected += criterion.id + "=" + std::get<MetricName>(std::get<Comparison>(criterion.test).value).text() + " ";
  }
  EXPECT_EQ(expected, "a.b=s.a.b a.b-2=s.a.b k=kernel.stdout ");
  EXPECT_EQ(loaded.phase().steps[1].effect, Effect::read);
}

TEST(Runbook, ReadsAGate) {
  const Loaded loaded = load_phase(R"(owner: platform, requires: recovery, window: {start: 2026-03-01}, gate: {
    criteria: [{id: floor, value: nccl.busbw, at_least: "${{ vars.floor }}", severity: warn, see_also: nccl.ranks},
               {id: drift, value: nccl.busbw, baseline: kernel.major, within: 5 %, better: lower, waivable: false},
               {id: live, attest: Circuits are live, by: recovery, lead_time: 2 weeks}],
    approval: {by: platform, count: 2, independent: true}})",
                                   "manual: Rack it");
  const Gate& gate = *loaded.phase().gate;
  EXPECT_EQ(std::get<Comparison>(gate.criteria.at(0).test).at_least->unit, "GB/s");
  EXPECT_TRUE(gate.criteria[0].warn_only && gate.criteria[0].waivable && !gate.criteria.at(1).waivable);
  const Baseline& baseline = *std::get<Comparison>(gate.criteria[1].test).baseline;
  EXPECT_TRUE(baseline.within.amount.number == 5 && baseline.better == Better::lower);
  EXPECT_TRUE(std::get<Attestation>(gate.criteria.at(2).test).due.lead_time == 24h * 14);
  EXPECT_TRUE(gate.approvals.at(0).count == 2 && gate.approvals[0].independent);
  EXPECT_EQ(std::get<ManualAction>(loaded.step().action).by, "platform");
  EXPECT_EQ(loaded.phase().definition,
            (Fields{{"after", ""},
                    {"approval", R"([{"by":"platform","count":"2","independent":"true"}])"},
                    {"criterion drift", R"({"baseline":"kernel.major","better":"lower","value":"nccl.busbw",)"
                                        R"("waivable":"false","within":"5 %"})"},
                    {"criterion floor", R"({"at_least":"300 GB/s","severity":"warn","value":"nccl.busbw"})"},
                    {"criterion live", R"({"attest":"Circuits are live","by":"recovery"})"},
                    {"owner", "platform"},
                    {"requires", "recovery"},
                    {"window.start", "2026-03-01T00:00:00Z"}}));
}

TEST(Runbook, ADefinitionIgnoresOrderQuotingAndWords) {
  const Fields expected{{"env.A", "nfs1"}, {"env.B", "${{ secrets.bmc }}"},
                        {"hosts", "gpu"},  {"retry", R"({"attempts":"2","delay":"1s"})"},
                        {"run", "x"},      {"expect", R"([{"equals":"1","value":"stdout"}])"},
                        {"undo", "y"}};
  for (const char* step : {R"(hosts: gpu, run: x, undo: y, env: {A: nfs1, B: "${{secrets.bmc}}"},
                              retry: {attempts: 2, delay: 1s}, expect: {value: stdout, equals: 1})",
                           R"(expect: [{equals: '1', hint: Look, value: stdout, x-why: 1}], title: T, estimate: 1m,
                              env: {B: "${{ secrets.bmc }}", A: "${{ vars.site.nfs }}"}, undo: {run: y}, x-a: 1,
                              retry: {delay: 1s, attempts: "2"}, run: 'x', hosts: [gpu])"}) {
    EXPECT_EQ(load_step(step).step().definition, expected);
  }
}

TEST(Runbook, WhatBlocksAPhaseIsNoLoadError) {
  for (const char* keys : {"", "owner: TBD, gate: {}", "owner: , gate: ", "owner: '?', gate: {criteria: []}"}) {
    const Loaded loaded = load_phase(keys, "");
    EXPECT_EQ(loaded.phase().owner, "");
    EXPECT_TRUE(!loaded.phase().gate || loaded.phase().gate->criteria.empty());
  }
  const Loaded loaded = load(
      "{version: 1, name: m, people: {TBD: }, owners: {a: {people: [TBD, n/a, ~, '']}, b: none}"
      ", phases: [{id: p}]}");
  for (const Layer& layer : loaded.runbook().owners) EXPECT_TRUE(layer.people.empty());
}

TEST(Runbook, PathsAreRelativeToTheFileThatNamesThem) {
  const Loaded loaded = load(R"(version: 1
name: move
vars: [defaults.yaml, site/vars.yaml, {last: "${{ vars.a.y }}"}]
people: site/people.yaml
owners: site/owners.yaml
phases: [phases/one.yaml, {id: p2, name: two, title: "${{ vars.last }}"}, {id: p3, after: [two, p1]}, {id: p4, after: []}])",
                             {{"defaults.yaml", "a: {x: 1, y: 'x is ${{ vars.a.x }}'}\nlog: saved.log"},
                              {"site/vars.yaml", "\uFEFFa: {x: 2}\r\n"},
                              {"site/people.yaml", "ana: {login: aj, key: ssh-ed25519 AAAAC3+/= ana@laptop}\nben:"},
                              {"site/owners.yaml", "net: {people: [ana, ben, ana], cloud_owner: AWS}"},
                              {"phases/one.yaml", R"(id: p1
steps:
- {id: a, hosts: local, script: a.sh}
- {id: b, hosts: local, uses: nccl.bandwidth, with: {nodes: local, saved_log: saved.log, size: null}}
- {id: c, hosts: local, uses: nccl.bandwidth, with: {nodes: local, saved_log: "${{ vars.log }}"}})"},
                              {"phases/a.sh", "\uFEFFecho ${{ x }}\r\n"},
                              {"phases/saved.log", "near ${{ item }}"},
                              {"saved.log", "top"}});
  const Runbook& runbook = loaded.runbook();
  EXPECT_EQ(runbook.phases.at(1).title, "x is 2");
  EXPECT_EQ(runbook.people.at(0).key + runbook.people[0].login + runbook.people.at(1).login,
            "ssh-ed25519 AAAAC3+/=ajben");
  EXPECT_EQ(runbook.owners.at(0).people, (std::vector<std::string>{"ana", "ben"}));
  const std::vector<Step>& steps = loaded.phase().steps;
  EXPECT_EQ(std::get<RunAction>(steps.at(0).action).text, "echo ${{ x }}\n");
  EXPECT_EQ(steps[0].definition.at("script"), fingerprint_of("echo ${{ x }}\n"));
  EXPECT_EQ(to_json(*expand({std::get<UsesAction>(steps.at(1).action).with}, nullptr)),
            R"({"nodes":"local","saved_log":"near ${{ item }}"})");
  EXPECT_EQ(steps.at(2).definition.at("with.saved_log"),
            "sha256:28720365c5e7476a011e4f43ac003ee5f16247a263b9d623aa85ed311d73bf39");
  std::string after;
  for (const Phase& phase : runbook.phases) after += phase.definition.at("after") + ";";
  EXPECT_EQ(after, ";p1;p1, p2;;");
}

TEST(Runbook, AStepThatIsSwitchedOffNeedsNoHostsOrFiles) {
  for (const std::string when : {"{value: vars.off, equals: true}", "{value: '${{ vars.nothing }}', matches: .}",
                                 "{value: vars.floor, at_least: 1 TB/s}"}) {
    EXPECT_EQ(load_step("hosts: roce, script: gone.sh, for_each: [], when: " + when).step().hosts, "local");
    EXPECT_EQ(load_step("hosts: gpu, uses: nccl.bandwidth, with: {saved_log: gone}, when: " + when).step().hosts,
              "gpu");
  }
  expect_only(load_step("hosts: roce, run: x, when: {value: vars.off, equals: false}"), "no host or group 'roce'");
}

TEST(Runbook, RefusesBadGroups) {
  const std::string one = "steps: [{id: a, hosts: gpu, run: x}]";
  for (const auto& [step, error] : Pairs{
           {one, "a group needs 'for_each'"},
           {"for_each: [a], steps: []", "this group has no steps"},
           {"for_each: [a], hosts: gpu, " + one, "goes on a group's steps"},
           {"for_each: [a], parallel: 0, " + one, "whole number"},
           {"for_each: [a], leave_behind: 1, " + one, "goes only with 'on_failure: undo'"},
           {"for_each: [a], on_failure: udno, " + one, "Did you mean 'undo'?"},
           {"for_each: [a], steps: [{id: a, manual: x}]", "cannot be in a group"},
           {"for_each: [a], steps: [{id: kernel, hosts: gpu, run: x}]", "duplicate"},
           {"for_each: [a], steps: [{id: a, hosts: gpu, run: x, parallel: 2}]", "goes on the group"},
           {"for_each: [a], steps: [{id: a, for_each: [b], steps: [{id: b, hosts: gpu, run: x}]}]", "do not nest"},
           {"for_each: [a], on_failure: undo, steps: [{id: a, hosts: gpu, run: x, irreversible: true}]",
            "could not cross it"},
           {"for_each: [gpu1, gpu9], steps: [{id: a, hosts: '${{ item }}', run: x}]", "gpu9"},
           {"for_each: {hosts: gpus}, " + one, "Did you mean 'gpu'?"},
           {"for_each: '${{ steps.kernle.lines }}', " + one, "Did you mean 'kernel'?"},
           {"for_each: '${{ steps.nccl.busbw }}', " + one, "list"},
           {"hosts: gpu, run: x, parallel: 2", "goes only with 'for_each'"},
           {"hosts: gpu, run: x, for_each: [a], on_failure: undo", "goes only on a group"},
           {"hosts: '${{ item }}', run: x", "needs a 'for_each'"},
       }) {
    EXPECT_TRUE(mentions(load_step(step).errors, error)) << step;
  }
}

TEST(Runbook, MakesAPhaseOfEachWave) {
  const Loaded loaded = load_phase("waves: [{name: a, nodes: gpu1}, {name: b, nodes: 'gpu[2-3]'}], after_wave: p1",
                                   "hosts: '${{ wave.nodes }}', run: x");
  const std::vector<Phase>& phases = loaded.runbook().phases;
  ASSERT_EQ(phases.size(), 2);
  EXPECT_EQ(phases[1].id, "p1/b");
  EXPECT_EQ(phases[1].steps.back().id, "s/b");
  EXPECT_EQ(phases[1].steps.back().hosts, "gpu[2-3]");
  EXPECT_EQ(phases[1].after, Names{});
  EXPECT_EQ(phases[1].waits_for, Names{"p1/a"});
}

TEST(Runbook, RefusesBadWavesOnce) {
  const std::string two = "waves: [{name: a}, {name: b}]";
  for (const auto& [keys, error] : Pairs{{"waves: pilot", "must be a list"},
                                         {"waves: [pilot]", "a map with a 'name'"},
                                         {"waves: [{name: a/b}]", "cannot be a wave's name"},
                                         {"waves: [{name: a}, {name: a}]", "duplicate wave 'a'"},
                                         {two + ", after_wave: p9", "p9"}}) {
    expect_only(load_phase(keys, ""), error);
  }
  expect_only(load_phase(two, "hosts: gpu, run: x, timeuot: 1s"), "Did you mean 'timeout'?");
  EXPECT_TRUE(mentions(load_phase(two, "hosts: '${{ wave.nodes }}', run: x").errors, "wave.nodes"));
  EXPECT_TRUE(mentions(load_step("hosts: '${{ wave.nodes }}', run: x").errors, "waves"));
}

TEST(Runbook, RefusesBadSteps) {
  for (const auto& [step, error] : Pairs{
           {"hosts: gpu, run: x, timeuot: 1s",
            "migration.yaml:13:31 unknown key 'timeuot' in this step | Did you mean"},
           {"hosts: gpu, rnu: x", "Did you mean 'run'?"},
           {"run: x", "needs 'hosts'"},
           {"hosts: gpu", "needs 'run', 'script', 'uses' or 'manual'"},
           {"hosts: gpu, run: x, uses: y", "has run and uses"},
           {"hosts: gpus, run: x", "migration.yaml:13:18 there is no host or group 'gpus'. Did you mean 'gpu'?"},
           {"hosts: gpu, run: ''", "nothing to run"},
           {"hosts: gpu, run: [ -f x ]", "put text that starts with [ or { in quotes"},
           {"hosts: gpu, script: gone.sh", "cannot read"},
           {"hosts: gpu, run: 'echo ${{ vars.group }}'", "Pass the value through 'env'"},
           {"hosts: gpu, run: x, undo: '${{ vars.site }}'", "Pass the value through 'env'"},
           {"hosts: gpu, run: x, timeout: 90", "not a duration"},
           {"hosts: gpu, run: x, timeout: ", "'timeout' has no value"},
           {"hosts: gpu, run: x, sudo: 1", "true or false"},
           {"hosts: gpu, run: x, effect: raed", "Did you mean 'read'?"},
           {"hosts: gpu, run: x, effect: read, undo: y", "changes nothing"},
           {"hosts: gpu, run: x, effect: read, reboot: true", "is a change"},
           {"hosts: gpu, run: x, batch: [1, 0]", "cannot be empty"},
           {"hosts: gpu, run: x, max_failures: 120%", "percentage"},
           {"hosts: gpu, run: x, retry: {attempts: 0}", "whole number"},
           {"hosts: gpu, run: x, for_each: [1, '1']", "duplicate item '1'"},
           {"hosts: gpu, run: x, for_each: '${{ vars.nothing }}'", "has no items"},
           {"hosts: gpu, run: x, parse: jsno", "Did you mean 'json'?"},
           {"hosts: gpu, run: x, capture: {a: '('}", "not a valid regular expression"},
           {"hosts: gpu, run: x, capture: {stdout: a}", "exist already"},
           {"hosts: gpu, run: x, env: {1A: b}", "cannot name a shell variable"},
           {"hosts: gpu, run: x, env: {A: [b]}", "single value"},
           {"hosts: gpu, run: x, env: {A: '${{ vars.nothing }}'}", "A has no value"},
           {"hosts: gpu, run: x, env: {A: '${{ vars.site.nsf }}'}",
            "vars.site.nsf is not defined. Did you mean 'nfs'?"},
           {"hosts: gpu, run: x, env: {A: 'a${{ vars.list }}'}", "cannot be part of a text"},
           {"hosts: gpu, run: x, env: {A: '${{ vars.group | upper }}'}", "computes nothing"},
           {"hosts: gpu, run: x, env: {A: '${{ vars.group }'}", "never closed"},
           {"hosts: gpu, run: x, env: {A: '${{ secrets.bcm }}'}", "unknown secret 'bcm'"},
           {"hosts: gpu, run: x, env: {A: '${{ item }}'}", "needs a 'for_each'"},
           {"hosts: gpu, run: x, for_each: [{a: 1}, {b: 1}], env: {A: '${{ item.a }}'}", "item.a is not defined"},
           {"hosts: gpu, run: x, env: {A: '${{ host.rack }}'}", "host.rack has no value on gpu3"},
           {"hosts: gpu, run: x, env: {A: '${{ steps.s.stdout }}'}", "step 's' has not run yet"},
           {"hosts: gpu, run: x, env: {A: '${{ steps.kernel.minor }}'}", "has no metric 'minor'"},
           {"hosts: gpu, run: x, title: '${{ host.name }}'", "known only while a step runs"},
           {"hosts: gpu, run: x, when: {value: vars.list, equals: a}", "list or a map"},
           {"hosts: gpu, run: x, when: {value: '${{ secrets.bmc }}', equals: a}", "a secret cannot be compared"},
           {"hosts: gpu, run: x, when: {value: host.name, same: true}", "only to a step's metric"},
           {"hosts: gpu, run: x, when: '${{ vars.nothing }}'", "'when' has no value"},
           {"hosts: gpu, run: x, expect: {value: stdot, equals: a}", "Did you mean 'stdout'?"},
           {"hosts: gpu, run: x, expect: {attest: Done}", "belongs in a gate"},
           {"manual: Rack it, hosts: gpu", "does not go with 'manual'"},
           {"manual: Rack it, by: platfrom", "unknown layer 'platfrom' | Did you mean 'platform'?"},
           {"hosts: gpu, uses: nccl.bandwith", "Did you mean 'nccl.bandwidth'?"},
           {"hosts: local, uses: nccl.bandwidth, with: {nodes: gpu}, effect: change", "is 'read'"},
           {"hosts: local, uses: nccl.bandwidth, with: {nodes: gpu}, undo: x", "changes nothing"},
           {"hosts: local, uses: nccl.bandwidth, with: {nodes: gpu, sise: 1}", "Did you mean 'size'?"},
           {"hosts: local, uses: nccl.bandwidth, with: {nodes: gpu, size: big}", ":13:72 parameter 'size': 'big'"},
           {"hosts: local, uses: nccl.bandwidth, with: {nodes: '${{ host.name }}'}", "sees all its hosts at once"},
           {"hosts: local, uses: nccl.bandwidth, with: {nodes: gpu, saved_log: '${{ steps.kernel.stdout }}'}",
            "read before anything runs"},
           {"hosts: local, uses: http.check", "needs the parameter 'url'"},
           {"hosts: local, uses: http.check, with: {url: 'http://a', matches: '('}", "not a valid regular expression"},
       }) {
    SCOPED_TRACE(step);
    expect_only(load_step(step), error);
  }
}

TEST(Runbook, RefusesCriteriaThatProveNothing) {
  for (const auto& [criterion, error] : Pairs{
           {"value: nccl.busbw", "nothing is required of this value"},
           {"value: kernel.stdout, same: false", "nothing is required of this value"},
           {"value: kernel.stdout, matches: ''", "holds for any value"},
           {"value: nccl.busbw, at_most: 1, at_least: '${{ vars.nothing }}'", "'at_least' has no value"},
           {"value: nccl.busbw, at_least: 5, at_most: 4", "can never hold"},
           {"value: nccl.busbw, at_least: 300 gb/s", "GB is bytes and Gb is bits"},
           {"value: nccl.ranks, at_least: 5 s", "plain number"},
           {"value: nccl.busbw, baseline: kernel.major", "needs 'within'"},
           {"value: nccl.busbw, baseline: kernel.major, within: 5 W", "cannot be converted to GB/s"},
           {"value: nccl.busbw, baseline: nccl.busbw, within: 5%", "its own baseline"},
           {"value: nccl.busbw, at_least: 1, warn_within: 5%", "needs a 'baseline'"},
           {"value: busbw, at_least: 1", "not STEP.METRIC"},
           {"value: kernal.stdout, same: true", "unknown step 'kernal' | Did you mean 'kernel'?"},
           {"value: s.stdout, equals: 1", "It has none"},
           {"attest: Done, when: {value: host.rack, equals: a}", "STEP.METRIC or vars.X"},
           {"attest: Done, equals: 1", "does not go with 'attest'"},
           {"attest: Done}, {id: c, attest: Again", "duplicate criterion id 'c'"},
           {"attest: Done}, {id: s, attest: Again", "also the id of a manual step"},
           {"attest: Done}, {attest: Again", "needs 'id'"},
           {"title: T", "needs 'value' or 'attest'"},
       }) {
    SCOPED_TRACE(criterion);
    expect_only(load_phase("gate: {criteria: [{id: c, " + criterion + "}]}", "manual: Rack it"), error);
  }
}

TEST(Runbook, RefusesBadPhasesAndSettings) {
  const std::string step = "steps: [{id: a, hosts: gpu, run: x}]";
  for (const auto& [rest, error] : Pairs{
           {"phases: []", "at least one phase"},
           {"phases: [{id: p, owner: facility}]", "unknown layer 'facility' | Declare it under 'owners'."},
           {"phases: [{id: p}, {id: q, name: p}]", "duplicate phase name 'p'"},
           {"phases: [{id: p, after: q}, {id: q}]", "'q' is not an earlier phase"},
           {"phases: [{id: a b}]", "cannot be an id"},
           {"phases: [{id: p.1, steps: [{id: a.b, manual: x}]}]", "cannot hold '.'"},
           {"phases: [{id: p, steps: [{id: host, manual: x}]}]", "cannot be a step's id"},
           {"phases: [{id: p, " + step + "}, {id: q, " + step + "}]", "duplicate step id 'a'"},
           {"phases: [{id: p, " + step +
                "}, {id: q, after: [], gate: {criteria: {id: c, value: a.stdout, equals: 1}}}]",
            "which this one does not follow"},
           {"phases: [{id: p, window: {start: 2026-03-02, end: 2026-03-01}}]", "must end after it starts"},
           {"phases: [gone.yaml, {id: q, after: p}]", "cannot read"},
           {"phases: [{id: p}]\nssh: {config: gone}", "there is no file"},
           {"phases: [{id: p}]\nnotify: echo ${{ vars.group }}", "never pasted into shell text"},
           {"phases: [{id: p, " + step + "}]\ndowntime: {from: a, to: b}", "unknown step 'b'"},
       }) {
    SCOPED_TRACE(rest);
    expect_only(load(kHead + rest), error);
  }
  for (const auto& [keys, error] : Pairs{
           {"version: 2, name: m", "'version' must be 1"},
           {"version: 1", "needs 'name'"},
           {"version: 1, name: ../m", "also a folder's"},
           {"version: 1, name: m, owners: {a: [ana]}", "unknown person 'ana'"},
           {"version: 1, name: m, people: {ana: {key: TBD}}", "a .pub file"},
           {"version: 1, name: m, secrets: {a: {}}", "either 'env' or 'file'"},
           {"version: 1, name: m, inventory: host.ini", "Did you mean 'hosts.ini'?"},
           {"version: 1, name: m, vars: {a: '${{ vars.b }}', b: ['${{ vars.a }}']}", "in a cycle"},
           {"version: 1, name: m, vars: {a: '${{ secrets.b }}'}", "known only while a step runs"},
       }) {
    SCOPED_TRACE(keys);
    expect_only(load("{phases: [{id: p}], " + keys + "}"), error);
  }
}

TEST(Runbook, ABaselineMayComeFromAnyEarlierPhase) {
  const std::string cloud = "- {id: cloud, after: [], steps: [{id: a, hosts: gpu, run: x}]}\n";
  const std::string colo = R"(- {id: colo, after: [], steps: [{id: b, hosts: gpu, run: x}],
    gate: {criteria: [{id: c, value: b.stdout, baseline: a.stdout, within: 5%}]}}
)";
  EXPECT_EQ(load(kHead + "phases:\n" + cloud + colo).errors, "");
  expect_only(load(kHead + "phases:\n" + colo + cloud), "Move the step to an earlier phase");
}

TEST(Runbook, AVariableNeverBecomesShellText) {
  expect_only(load("{version: 1, name: m, vars: {s: {id: a, hosts: local, run: x}},"
                   " phases: [{id: p, steps: ['${{ vars.s }}']}]}"),
              "never pasted into shell text");
  const Loaded loaded = load(R"({version: 1, name: m, vars: {a: "${{ '${{' }} item }}"},
    phases: [{id: p, steps: [{id: a, hosts: local, run: x, env: {A: "${{ vars.a }}!"}}]}]})");
  EXPECT_EQ(expand(loaded.step().env.at(0).second, nullptr)->text(), "${{ item }}!");
}

TEST(Runbook, VariablesCannotExplode) {
  std::string text = "version: 1\nname: m\nphases: [{id: p}]\nvars:\n  v0: xx\n";
  for (int level = 1; level < 60; ++level) {
    const std::string below = "${{ vars.v" + std::to_string(level - 1) + " }}";
    text += "  v" + std::to_string(level) + ": " + below + below + "\n";
  }
  expect_only(load(text), "variables expand to more than 32 MiB");
}

TEST(Runbook, ShowsAllErrorsInOnePassFromTheTop) {
  const Loaded loaded = load(kHead + R"(phases:
- id: p
  steps:
  - {id: a, hosts: nowhere, run: x}
  - {id: b, hosts: gpu, run: x, run: y}
  - {id: c, hosts: gpu, run: x, sudp: true}
  owner: nobody-known
)");
  std::size_t from = 0;
  for (const char* place : {":11:20 ", ":12:33 ", ":13:33 ", ":14:10 "}) {
    from = loaded.errors.find(place, from);
    ASSERT_NE(from, std::string::npos) << place << loaded.errors;
  }
}

}  // namespace
}  // namespace migrate::test
