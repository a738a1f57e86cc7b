"""`cost`, `facility.power` and `owners`, with the manual's worked cases read from the manual."""

import csv
import io
import json
import re
import textwrap
import unittest

from signoff.signed_migration import ROOT, SignedMigrationTest, code_blocks, phase, read

WORKED = code_blocks("cost.md", "yaml")[0]


def edited(*pairs):
    text = WORKED
    for old, new in pairs:
        assert old in text, old
        text = text.replace(old, new)
    return text


def costs(side):
    return {item["name"]: item["cost"] for item in side["items"]}


class Cost(SignedMigrationTest):
    def cost(self, text, expect=0):
        return self.move.json("cost", self.move.write("cost.yaml", text), expect=expect)

    def test_the_worked_case(self):
        answer = self.cost(WORKED)
        case = answer["cases"]["expected"]
        page = (ROOT / "docs/cost.md").read_text()
        for side in ("cloud", "colocation"):
            rows = re.findall(rf"^\| {side} \| (.*?) \| .* \| ([\d,]+) \|$", page, re.M)
            self.assertEqual(costs(case[side]), {name: int(cost.replace(",", "")) for name, cost in rows})
        self.assertEqual([case["colocation"][key] for key in ("one_time", "recurring", "exit", "total")],
                         [39000, 37884, 34500, 111384])
        self.assertEqual((case["cloud"]["total"], case["saving"], case["gpu_hours"]), (191400, 80016, 43800))
        self.assertEqual((case["cloud"]["per_gpu_hour"], case["colocation"]["per_gpu_hour"]), (4.3699, 2.543))
        self.assertEqual(case["break_even_month"], 9)
        self.assertEqual(case["break_even_utilisation"], [{"from": 18.3, "to": 100}])
        self.assertEqual(answer["verdict"], "colocation")
        for form in ("table", "markdown"):
            self.assertIn("Colocation costs 80,016 USD less", self.move.run("cost", "--format", form))

    def test_items_at_their_edges(self):
        for old, new, name, cost in [
            ("quantity: 30", "quantity: 10", "egress", 900),
            ("quantity: 30", "quantity: 0", "egress", 0),
            ("months: 36", "months: 12", "servers", 54000),
            ("months: 36", "months: 5", "servers", 129600),
            ("months: 3}", "months: 15}", "unused commitment for compute", 224000),
            ("months: 3}", "months: 1}", "unused commitment for compute", 0),
            ("price: 60000", "price: 30_000, quantity: 2", "servers", 16000),
        ]:
            with self.subTest(new):
                self.assertEqual(costs(self.cost(edited((old, new)))["cases"]["expected"]["colocation"])[name], cost)

    def test_ranges_give_three_cases_and_the_widest_spread(self):
        answer = self.cost(edited(("per_gpu_hour: 4", "per_gpu_hour: {low: 2, expected: 4, high: 4}"),
                                  ("quantity: 40", "quantity: {low: 40, expected: 40, high: 240}")))
        self.assertEqual([case["saving"] for case in answer["cases"].values()], [14316, 80016, 60016])
        self.assertEqual((answer["least_saving"], answer["greatest_saving"]), (-5684, 80016))
        self.assertIsNone(answer["cases"]["low"]["break_even_month"])
        self.assertIn("either could win", self.move.run("cost"))

    def test_the_cloud_can_win(self):
        answer = self.cost(edited(("utilisation: 50%", "utilisation: 18.2%")))
        self.assertEqual(answer["verdict"], "cloud")

    def test_any_one_unknown_figure_or_owner_withholds_the_verdict(self):
        figures = r"\b(owner|price|quantity|per_\w+|salvage|\w+_kw|pue): [\w.]+"
        found = list(re.finditer(figures, WORKED))
        self.assertEqual(len(found), 23)
        for figure in found:
            with self.subTest(figure[0]):
                answer = self.cost(f"{WORKED[:figure.start()]}{figure[1]}: TBD{WORKED[figure.end():]}", expect=3)
                self.assertEqual((answer["verdict"], answer["least_saving"]), ("withheld", None))
                self.assertRegex(answer["unknown"][0], f"no {figure[1]}$")
                for case in answer["cases"].values():
                    self.assertEqual([case[key] for key in ("saving", "break_even_month", "break_even_utilisation")],
                                     [None] * 3)
                    self.assertIsNone(case[answer["unknown"][0].split(".")[0]]["total"])
        self.assertRegex(self.move.run("cost", expect=3), r"egress +network +unknown(.|\n)*No verdict")

    def test_mistakes_are_named_with_their_line(self):
        for old, new, message in [
            ("version: 1", "version: 2", ":2:10: error: this program reads cost files of version 1"),
            ("utilisation: 50%", "utilisation: 0.5", ":6:14: error: utilisation must be a percentage"),
            ("price: 1000}", "price: '1,000'}", "no comma"),
            ("price: 1000}", "price: -1}", "zero or more"),
            ("price: 1000}", "prise: 1000}", "Did you mean 'price'?"),
            ("price: 1000}", "price: {low: 2, expected: 1, high: 3}}", "must not fall"),
            ("  exit: {}\n", "", "'exit' is missing"),
            ("{price: 80}", "{up_to: 20, price: 80}", "the last has none"),
            ("overlap_months: 1", "overlap_months: 13", "from 0 to 12"),
            ("pue: 1.5", "pue: 0.5", "pue is 1 or more"),
            ("salvage: 6000", "salvage: 70000", "more than the price"),
            (WORKED, "[]", "must be a map"),
        ]:
            with self.subTest(new):
                self.assertIn(message, self.move.run("cost", self.move.write("c.yaml", edited((old, new))), expect=2))

    def test_the_shipped_example_gives_a_verdict(self):
        self.move.run("init", "new")
        self.assertEqual(self.move.json("-C", "new", "cost", "cost.yaml")["verdict"], "colocation")


class Power(SignedMigrationTest):
    def test_the_worked_case(self):
        inventory = code_blocks("steps/facility.md", "ini")[0]
        steps = textwrap.indent(code_blocks("steps/facility.md", "yaml")[0], "  ")
        page = (ROOT / "docs/steps/facility.md").read_text()
        rows = re.findall(r"^\| `(\w+)` \| ([-\d.]+) \| ([-\d.]+) \|", page, re.M)
        self.assertEqual(len(rows), 5)
        self.move.write("inventory.ini", inventory)
        self.move.write("prep.yaml", f"id: prep\nowner: platform\nsteps:\n{steps}"
                                     "gate: {criteria: [{id: fits, value: rack-power.headroom, at_least: 0}]}\n")
        self.move.runbook(["prep.yaml"])
        said = " ".join(self.move.run("run", "prep", expect=1).split())
        for line in re.findall(r"^rack r2 .*", page, re.M):
            self.assertIn(line, said)
        self.assertNotIn("rack r1", said)
        ended = json.loads(self.move.run("audit", "--json", "--type", "attempt.ended"))
        measured = {(one["metric"], one["subject"]): one["value"] for one in ended["measurements"]}
        self.assertEqual(measured, {(row[0], f"r{n}"): float(row[n]) for row in rows for n in (1, 2)})

        self.move.write("inventory.ini", inventory.replace("04:07", "04:06"))
        self.move.run("run", "prep")


class Owners(SignedMigrationTest):
    def test_the_shipped_layers_show_while_unassigned(self):
        self.move.run("init", "new")
        layers = self.move.json("-C", "new", "owners")["owners"]
        self.assertEqual([layer["gaps"] for layer in layers], [["no owner"]] * 8)
        self.assertTrue(all(layer["cloud_owner"] and layer["phases"] for layer in layers))
        self.assertFalse((self.move.path / "new/.migrate").exists())

    def test_gaps_come_first_and_a_name_proves_no_work(self):
        self.move.runbook(
            [phase("prep", [read("look", "true")], [{"id": "power", "attest": "It is on", "by": "facility"}]),
             phase("move", [], [{"id": "restored", "attest": "It restores", "by": "recovery"}], owner="TBD")],
            owners={"platform": {"people": ["ana"], "cloud_owner": "Shared"},
                    "facility": {"people": ["cy"], "provider": "Hall 3", "returns": "Record", "receiver": "recovery"},
                    "recovery": {"people": ["TBD"]}})

        def sheet():
            rows = csv.DictReader(io.StringIO(self.move.run("owners", "--format", "csv")))
            return [(row["Layer"], row["Owner"], row["Phases"], row["Attested"], row["Gaps"]) for row in rows]

        self.assertEqual(sheet(), [
            ("", "nobody", "move", "none asked", "move names no owner"),
            ("recovery", "nobody", "move", "0 of 1", "no owner"),
            ("facility", "cy", "prep", "0 of 1",
             "no escalation contact at the provider; its record goes to recovery, which has no owner"),
            ("platform", "ana", "prep", "none asked", "")])
        self.move.run("run", "prep", expect=6)
        self.move.decide("cy", "attest", "prep", "power")
        self.assertEqual([row[3] for row in sheet()], ["none asked", "0 of 1", "1 of 1", "none asked"])


if __name__ == "__main__":
    unittest.main()
