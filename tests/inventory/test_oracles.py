"""Compares `migrate nodes` with the installed Ansible and ClusterShell, on seeded inventories and on the corpus."""

import json
import os
import random
import subprocess
import tempfile
import unittest
from pathlib import Path

from support import binary

CORPUS = Path(__file__).resolve().parents[3] / "shared" / "corpus"
SEEDS = int(os.environ.get("MIGRATE_SEEDS", "3"))
INI_VALUES = ["1", "'1'", "1.5", "010", "True", "false", "None", "a1", "10.0.0.1", "'a b'", "\"['a', 2]\"", "x#y", ""]
YAML_VALUES = ["1", "'1'", "yes", "Off", "n", "a b", "[a, 2]", "{k: v}", "{other: 1}", "'{{ later }}'", "1.5"]


def output_of(*command):
    environment = {**os.environ, "ANSIBLE_INVENTORY_UNPARSED_FAILED": "true", "LC_ALL": "C.UTF-8"}
    done = subprocess.run(
        [str(word) for word in command], stdin=subprocess.DEVNULL, capture_output=True, text=True, env=environment
    )
    if done.returncode != 0:
        raise AssertionError(f"{command} exited {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def nodes(inventory, selector="all"):
    """The answer of `migrate nodes`, with no hosts where the selector matches none."""
    done = binary.migrate("nodes", selector, "--inventory", inventory, "--json")
    if done.returncode == 2 and "matches no host" in done.stdout:
        return {"hosts": {}}
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def members(listing, group):
    entry = listing.get(group, {})
    return set(entry.get("hosts", [])).union(*(members(listing, child) for child in entry.get("children", [])))


class Site:
    """A random inventory, written as INI or as YAML, with group_vars and host_vars."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.groups = self.random.sample([f"g_{letter}" for letter in "abcdefghij"], 10)

    def variables(self, values):
        names = self.random.sample("pqrstuvw", self.random.randint(1, 4))
        return [(name, self.random.choice(values)) for name in names]

    def hosts(self):
        first = self.random.randint(1, 9)
        forms = [f"gpu[{first:02}:{first + 3:02}]", f"r[a:c]n{first}", f"s[1:{first}:2]", f"db{first}:22{first:02}"]
        return self.random.sample(forms, self.random.randint(1, 3))

    def children(self, index):
        return [group for group in self.groups[index + 1:] if self.random.random() < 0.15]

    def ini(self):
        lines = ["lone", "[all:vars]"] + [f"{name}={value}" for name, value in self.variables(INI_VALUES)]
        for index, group in enumerate(self.groups):
            lines.append(f"[{group}]")
            for host in self.hosts():
                lines.append(" ".join([host] + [f"{name}={value}" for name, value in self.variables(INI_VALUES)[:1]]))
            lines += [f"[{group}:children]", *self.children(index), f"[{group}:vars]"]
            lines += [f"{name} = {value}" for name, value in self.variables(INI_VALUES)]
            lines.append(f"ansible_group_priority={self.random.choice([1, 1, 5])}")
        return lines

    def mapping(self):
        return "{" + ", ".join(f"{name}: {value}" for name, value in self.variables(YAML_VALUES)) + "}"

    def yaml(self):
        lines = ["all:", "  hosts: {lone: }", f"  vars: &shared {self.mapping()}"]
        for index, group in enumerate(self.groups):
            lines += [f"{group}:", f"  vars: {self.mapping()}", "  hosts:"]
            lines += [f"    {host}: {self.random.choice(['', '{<<: *shared, p: 9}'])}" for host in self.hosts()]
            lines += ["  children:"] + [f"    {child}:" for child in self.children(index)]
        return lines

    def write(self, folder, name):
        files = {name: "\n".join(self.ini() if name.endswith(".ini") else self.yaml())}
        for owner in ["group_vars/all", "host_vars/gpu05"] + [f"group_vars/{group}" for group in self.groups[::3]]:
            for ending in self.random.choice([[".yml"], [".yaml", ".yml"], ["/a.yml", "/b/c.yaml"], [""]]):
                files[owner + ending] = self.mapping()
        for path, text in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text + "\n")
        return folder / name

    def selector(self):
        terms = self.groups + ["gpu*", "~(s|db)", "lone"]
        signs = self.random.choices(["", "", "&", "!"], k=3)
        return self.random.choice(":,").join(sign + self.random.choice(terms) for sign in signs)


class Oracles(unittest.TestCase):
    maxDiff = None

    def folder(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        return Path(folder.name)

    def compare_with_ansible(self, inventory):
        text = output_of("ansible-inventory", "-i", inventory, "--list")
        listing = json.loads(text)
        expected = {host: listing["_meta"]["hostvars"].get(host, {}) for host in members(listing, "all")}
        saved = self.folder() / "listing.json"
        saved.write_text(text)
        for source in inventory, saved:
            # As JSON, because to Python True equals 1.
            ours, theirs = (json.dumps(hosts, sort_keys=True, indent=1) for hosts in (nodes(source)["hosts"], expected))
            self.assertEqual(ours, theirs)
            for group in set(listing) - {"_meta"}:
                self.assertEqual(set(nodes(source, group)["hosts"]), members(listing, group), group)

    def test_seeded_inventories_match_ansible(self):
        for seed in range(SEEDS):
            for name in "hosts.ini", "hosts.yml":
                with self.subTest(seed=seed, name=name):
                    self.compare_with_ansible(Site(seed).write(self.folder(), name))

    def test_plain_references_match_ansible(self):
        folder = self.folder()
        (folder / "hosts.yml").write_text(
            "all:\n  hosts: {n1.example: {admin: own}, 10.0.0.1: }\n"
            "  vars:\n    admin: ops\n    number: 22\n    flag: yes\n    raw: !unsafe '{{ admin }}'\n"
            "    user: '{{admin}}'\n"
            "    probe: ['{{ user }}@{{ inventory_hostname_short }}', '{{ number }}', 'x{{ flag }}', '{{ flag }}',\n"
            "            {name: '{{ inventory_hostname }}'}, 'x{{ raw }}']\n"
        )
        # The debug action runs on the controller, and connects to nothing.
        output_of("ansible", "all", "-i", folder / "hosts.yml", "-c", "local", "-m", "debug", "-a", "var=probe",
                  "--tree", folder / "answers")
        theirs = {path.name: json.loads(path.read_text())["probe"] for path in (folder / "answers").iterdir()}
        ours = {host: values["probe"] for host, values in nodes(folder / "hosts.yml")["hosts"].items()}
        self.assertEqual(json.dumps(ours, sort_keys=True), json.dumps(theirs, sort_keys=True))

    def test_selectors_match_ansible(self):
        site = Site(0)
        folder = self.folder()
        inventory = site.write(folder, "hosts.ini")
        selectors = [site.selector() for _ in range(20 * SEEDS)] + [f"{site.groups[-1]}[0]", f"{site.groups[-1]}[-1]"]
        (folder / "plays.json").write_text(json.dumps([{"hosts": selector} for selector in selectors]))
        listing = output_of("ansible-playbook", "-i", inventory, "--list-hosts", folder / "plays.json")
        plays = listing.split("play #")[1:]
        self.assertEqual(len(plays), len(selectors))
        for selector, play in zip(selectors, plays):
            self.assertEqual(set(nodes(inventory, selector)["hosts"]), set(play.split("):")[-1].split()), selector)

    def test_node_sets_match_clustershell(self):
        inventory = self.folder() / "hosts"
        for seed in range(3 * SEEDS):
            chance = random.Random(seed)
            forms = ["gpu[{:03}-{:03}]", "n[{}-{}]", "n[{}-{}/3]-ib"] + (["r[1-3]u[{}-{}]"] if seed % 2 else [])
            firsts = chance.sample(range(1, 110), 8)
            written = ",".join(chance.choice(forms).format(first, first + chance.randint(1, 12)) for first in firsts)
            inventory.write_text(written + "\n")
            answer = nodes(inventory)
            with self.subTest(written=written):
                self.assertEqual(set(answer["hosts"]), set(output_of("nodeset", "-e", written).split()))
                theirs = output_of("nodeset", "-f", written).strip()
                self.assertEqual(set(nodes(inventory, theirs)["hosts"]), set(answer["hosts"]))
                self.assertEqual(output_of("nodeset", "-f", answer["node_set"]).strip(), theirs)
                if "u" not in written.replace("gpu", ""):
                    self.assertEqual(answer["node_set"], theirs)

    @unittest.skipUnless(CORPUS.is_dir(), "the captured corpus is kept outside the repository")
    def test_corpus(self):
        for name in "deepops-example.ini", "omnia-hosts.ini":
            with self.subTest(name=name):
                self.compare_with_ansible(CORPUS / "inventory" / name)
        # This one names groups that its project defines in other files.
        parts = self.folder()
        (parts / "a").write_text("[fatimage]\nimage1\n[openhpc]\nn[1:2]\n[cluster]\nn3\n[builder]\n")
        (parts / "b").write_text((CORPUS / "inventory" / "stackhpc-groups.ini").read_text())
        self.compare_with_ansible(parts)
        for name in "parallelcluster-gpu-partition.conf", "scontrol-show-partition.txt":
            path = CORPUS / "slurm" / name
            lines = [dict(word.split("=", 1) for word in line.split()) for line in path.read_text().splitlines()
                     if line.startswith(("NodeSet=", "PartitionName="))]
            sets = {line["NodeSet"]: line["Nodes"] for line in lines if "NodeSet" in line}
            for line in lines:
                expected = output_of("nodeset", "-f", sets.get(line["Nodes"], line["Nodes"])).strip()
                self.assertEqual(nodes(path, line.get("PartitionName") or line["NodeSet"])["node_set"], expected)


if __name__ == "__main__":
    unittest.main()
