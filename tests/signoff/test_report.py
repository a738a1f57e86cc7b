"""`migrate report`, as a browser, a printer, a Markdown renderer and a spreadsheet each take it."""

import csv
import hashlib
import io
import os
import shutil
import sqlite3
import subprocess
import unittest
from html.parser import HTMLParser

from signoff.signed_migration import SignedMigrationTest, phase, read

HOSTILE = ("=1+1 <script>document.write('ran')</script> <img src=x> \x1b[2J\x1b]0;x\x07 a|b \\| `c` *d* _e_ "
           "![f](g) &amp; \"'\n# heading\n| row |")
SHOWN = HOSTILE.replace("\x1b", "\\x1b").replace("\x07", "\\x07")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.tables, self.text, self.cell = [], [], [], "", None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href") and value != "data:,"]
        if tag == "table":
            self.tables.append([])
        elif tag == "tr":
            self.tables[-1].append([])
        elif tag in ("td", "th"):
            self.cell = ""
        elif tag == "br":
            self.handle_data("\n")

    def handle_endtag(self, tag):
        if tag in ("td", "th"):
            self.tables[-1][-1].append(self.cell)
            self.cell = None

    def handle_data(self, data):
        self.text += data
        if self.cell is not None:
            self.cell += data

    def rows(self, column):
        """Of every table that has this column."""
        return [row for table in self.tables if column in table[0] for row in table[1:]]


def sweep_log(peak):
    """Simulated output of all_reduce_perf on two ranks, where bus bandwidth equals algorithm bandwidth."""
    lines = ["# nThread 1 nGpus 1 minBytes 1048576 maxBytes 8589934592 step: 2(factor) warmup iters: 5 iters: 20 "
             "validation: 1", "# Using devices"]
    lines += [f"#  Rank  {n} Group  0 Pid 10{n} on gpu0{n + 1} device  0 [0000:1b:00] NVIDIA H100" for n in (0, 1)]
    lines += ["#       size         count      type   redop    root     time   algbw   busbw  #wrong     time   algbw"
              "   busbw  #wrong", "#        (B)    (elements)                               (us)  (GB/s)  (GB/s)"
              "             (us)  (GB/s)  (GB/s)"]
    for size in (2 ** power for power in range(20, 34)):
        rate = peak * size / (size + 2 ** 25)
        half = f"{size / rate / 1000:.1f} {rate:.2f} {rate:.2f} 0"
        lines.append(f"{size} {size // 4} float sum -1 {half} {half}")
    return "\n".join(lines + ["# Out of bounds values : 0 OK", "# Avg bus bandwidth    : 100", ""])


def all_reduce(name):
    return {"id": name, "hosts": "local", "uses": "nccl.bandwidth", "estimate": "10m",
            "with": {"saved_log": f"{name}.log", "transport": "any"}}


class Report(SignedMigrationTest):
    def chromium(self, *options):
        root = ["--no-sandbox"] if os.geteuid() == 0 else []
        return subprocess.run(
            [shutil.which("chromium") or "chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
             "--disable-background-networking", "--disable-component-update", "--disable-sync", *root,
             "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={self.move.path}/browser", *options,
             (self.move.path / "report.html").as_uri()], capture_output=True, text=True, check=True, timeout=600)

    def in_browser(self):
        self.move.run("report")
        loaded = self.chromium("--enable-logging=stderr", "--dump-dom")
        self.assertNotIn("CONSOLE", loaded.stderr)  # where a load that the page's policy refused would show
        self.assertNotRegex(loaded.stdout, r"url\(|@import")
        page = Page(loaded.stdout)
        self.assertEqual(page.addresses, [])
        return page

    def on_paper(self):
        self.chromium("--no-pdf-header-footer", f"--print-to-pdf={self.move.path}/report.pdf")
        return subprocess.check_output(["pdftotext", "-layout", self.move.path / "report.pdf", "-"], text=True)

    def as_markdown(self):
        source = self.move.run("report", "--format", "markdown", "--output", "-")
        return Page(subprocess.check_output(["cmark-gfm", "--unsafe", "-e", "table", "-e", "strikethrough"],
                                            input=source, text=True))

    def verdict(self, *options):
        answer = self.move.json("report", *options)
        return answer["verdict"], " ".join([answer["summary"], *answer["blockers"]])

    def keep_for_a_look(self, name):
        if folder := os.environ.get("MIGRATE_KEEP_REPORTS"):
            for suffix in ("html", "pdf"):
                shutil.copy(self.move.path / f"report.{suffix}", f"{folder}/{name}.{suffix}")

    def test_a_migration_from_no_go_to_go(self):
        move = self.move
        move.start_agent()
        move.write("cloud.log", sweep_log(400))
        move.write("colo.log", sweep_log(340))
        move.write("Commissioning record.pdf", "signed by the vendor")
        phases = [
            phase("before", [all_reduce("cloud")], [{"id": "recorded", "value": "cloud.busbw", "at_least": 1}]),
            phase("after", [read("kernel", "echo 6.8"), all_reduce("colo")],
                  [{"id": "as-fast", "value": "colo.busbw", "baseline": "cloud.busbw", "within": "5%"},
                   {"id": "power", "attest": "The feeds are live", "by": "facility"}],
                  {"by": "platform"}, window={"start": "2020-01-01T00:00:00Z", "end": "2099-01-01T00:00:00Z"})]
        top = {"downtime": {"from": "kernel", "to": "colo", "budget": "4h"}}
        move.runbook(phases, **top)
        self.assertEqual(self.verdict(), ("go", "for before only: nothing blocks it. 0 of 2 gates passed."))
        self.assertEqual(self.verdict("--rehearsal")[0], "rehearsal")
        move.run("run", "--all", expect=3)
        self.assertRegex(" ".join(self.verdict()), "(?s)^no-go Held at after.*as-fast.*power")

        move.decide("ana", "exclude", "gpu04", reason="its fan is broken")
        phases[1]["gate"]["criteria"][0]["within"] = "10%"
        move.runbook(phases, **top)
        self.assertRegex(" ".join(self.verdict()), "(?s)^no-go.*amend")
        move.decide("ana", "amend", reason="agreed with the vendor")
        move.decide("ben", "waive", "after", "as-fast", reason="a cable is on order")
        move.decide("cy", "attest", "after", "power", "--file", "Commissioning record.pdf")
        self.assertRegex(" ".join(self.verdict()), "(?s)^no-go.*approval")
        move.decide("ben", "approve", "after")
        move.decide("ben", "reject", "after", reason="second thoughts")
        move.decide("ben", "approve", "after")
        move.run("run", "after")
        self.assertEqual(self.verdict(), ("go", "The migration is complete: 2 of 2 gates passed."))

        browser, markdown, head = self.in_browser(), self.as_markdown(), move.json("audit", "verify")["head"]
        for page in (browser, markdown):
            self.assertEqual([row[2] for row in page.rows("Exception")],
                             ["excluded in after", "amended", "waived in after", "rejected in after"])
            self.assertRegex(page.rows("Exception")[1][3], "criterion as-fast: within: 5% -> 10%$")
            self.assertEqual([(row[2], " ".join(row[3].split()[:3])) for row in page.rows("Sign-off")],
                             [("counts", "cy (unsigned) attested"), ("does not count", "ben (signed) approved"),
                              ("counts", "ben (signed) approved")])
            self.assertRegex("|".join(page.rows("Criterion")[1]), r"(?s)^as-fast\|waived\|338.68 GB/s.*\|.*within 10%")
            for words in (head, "Commissioning record.pdf", "within the budget of 4h", "a cable is on order",
                          "until 2099-01-01T00:00:00Z", "cloud (before, the baseline)"):
                self.assertIn(words, page.text)
        self.assertEqual((browser.tags.count("polyline"), browser.tags.count("circle")), (2, 28))
        self.assertIn(["32 MiB", "200", "170"], markdown.rows("Message size"))
        paper = self.on_paper()
        self.assertRegex(" ".join(paper.split("\f")[0].split()), f"GO.*{head}.*a cable is on order")
        self.keep_for_a_look("go")

        move.decide("ana", "rollback", "after")
        self.assertRegex(" ".join(self.verdict()), "(?s)^no-go.*after was rolled back")
        self.assertEqual({row[2] for row in self.as_markdown().rows("Sign-off")}, {"does not count"})

    def test_a_closed_window_is_no_go(self):
        for window in ({"start": "2099-01-01T00:00:00Z"}, {"end": "2020-01-01T00:00:00Z"}):
            self.move.runbook([phase("one", [read("switch", "true", effect="change")],
                                     [{"id": "ends", "value": "switch.exit_code", "equals": 0}], window=window)])
            self.assertRegex(" ".join(self.verdict()), "^no-go.*window")

    def test_hostile_text_stays_text(self):
        move = self.move
        move.write("output", HOSTILE)
        move.write("<b>|x.txt", "a record")
        layer = {"people": ["ana", "cy"], **dict.fromkeys(("title", "scope", "provider", "cloud_owner"), HOSTILE)}
        move.runbook([phase("one", [read("say", "cat output")],
                            [{"id": "quiet", "value": "say.stdout", "equals": "nothing"}], title=HOSTILE),
                      phase("two", [read("fail", "cat output >&2; exit 1")],
                            [{"id": "ends", "value": "fail.exit_code", "equals": 0}])],
                     owners={"platform": layer}, title=HOSTILE)
        terminal = move.run("run", "one", expect=3)
        terminal += move.decide("ana", "waive", "one", "quiet", "--file", "<b>|x.txt", reason=HOSTILE)
        terminal += move.run("run", "--all", expect=1)
        for command in ("status", "gate one", "audit --all", "logs say", "owners", "owners --format markdown",
                        "owners --format csv", "report -o -", "report --format markdown -o -", "report --json"):
            terminal += move.run(*command.split())
        self.assertIn("\\x1b[2J", terminal)
        self.assertNotRegex(terminal, "[\x00-\x08\x0b-\x1f]")

        for page in (self.in_browser(), self.as_markdown()):
            self.assertEqual({"script", "img", "a", "code", "em", "del"} & set(page.tags), set())
            self.assertEqual(page.tags.count("h1"), 1)
            self.assertIn(f"{SHOWN}\nattached <b>|x.txt", page.rows("Exception")[0][3])
            self.assertIn("=1+1 <script>", page.rows("Criterion")[0][2])
            self.assertIn("| row |", page.rows("Why")[0][3])
            self.assertEqual(page.rows("In the cloud")[0][2], SHOWN)
            for table in page.tables:
                self.assertEqual({len(row) for row in table}, {len(table[0])})
        row = next(csv.DictReader(io.StringIO(move.run("owners", "--format", "csv"))))
        self.assertEqual((row["Scope"], row["Phases"]), ("'" + SHOWN, "one, two"))
        self.assertEqual(move.json("report")["decisions"][0]["reason"], SHOWN)

    def test_1024_hosts_fold_to_a_few_rows(self):
        self.move.hosts("gpu[0001:1024]")
        check = 'case $MIGRATE_HOST in gpu0417|gpu09[0-4]7) echo "Xid 79: fallen off the bus" >&2; exit 1;; esac'
        self.move.runbook([phase("one", [read("health", check), read("burn-in", "true")],
                                 [{"id": "healthy", "value": "health.exit_code", "equals": 0}])])
        self.move.run("run", "one", expect=1)
        self.move.decide("ana", "exclude", "gpu0947")
        page = self.in_browser()
        self.assertEqual(page.rows("Count"), [
            ["gpu[0417,0907,0917,0927,0937]", "5", "✗", "·"],
            ["gpu[0001-0416,0418-0906,0908-0916,0918-0926,0928-0936,0938-0946,0948-1024]", "1018", "✓", "·"],
            ["gpu0947", "1", "ø", "ø"]])
        self.assertIn("Xid 79", page.rows("Why")[0][3])
        self.assertLessEqual(self.on_paper().count("\f"), 2)
        self.keep_for_a_look("1024")

    def test_a_damaged_log_gives_no_report_and_a_forged_one_no_go(self):
        move = self.move
        move.runbook([phase("one", [read("look", "true")], [{"id": "ends", "value": "look.exit_code", "equals": 0}],
                            {"by": "platform"})])
        move.run("run", "one", expect=6)
        move.decide("ana", "approve", "one")
        move.run("run", "one")
        store = sqlite3.connect(move.path / ".migrate/state.db", isolation_level=None)
        self.addCleanup(store.close)
        store.execute("UPDATE events SET body = replace(body, 'checked', 'forged')")
        self.assertRegex(move.run("report", expect=5), r"event \d+")
        self.assertFalse((move.path / "report.html").exists())

        head = "0" * 64
        for seq, body in store.execute("SELECT seq, body FROM events ORDER BY seq").fetchall():
            head = hashlib.sha256(f"{head}\n{body}\n".encode()).hexdigest()
            store.execute("UPDATE events SET hash = ? WHERE seq = ?", (head, seq))
        store.execute("UPDATE head SET hash = ?", (head,))
        answer = move.json("report", expect=5)
        self.assertRegex(f"{answer['verdict']} {answer['blockers']}", "^no-go .*the signature of ana does not cover")
        self.assertIn("nothing was exported", move.run("audit", "export", "bundle", expect=5))
        self.assertFalse((move.path / "bundle").exists())


if __name__ == "__main__":
    unittest.main()
