"""The board's screens in Chromium: they follow the log and the files, and say when they cannot."""

import shutil
import sqlite3
import unittest
from contextlib import closing

from board.night import NightTest
from signoff.signed_migration import phase, read

HOSTILE = "<img src=x onerror=\"document.title='ran'\"><script>document.title='ran'</script> \x1b[2J &amp; \"'"
TAB, ENTER = "\ue004", "\ue007"
SOUND = {"id": "sound", "value": "look.exit_code", "equals": 0}
SCREENS = ["now", "phases", "gate?phase=p1", "jobs", "nodes", "nodes?rack=r1", "node?host=gpu03", "waiting", "log",
           "passkeys"]


class Screens(NightTest):
    def visit(self, address):
        self.browser.open("about:blank")
        self.show(address, "")
        self.browser.find("h1")

    def test_a_failure_is_traced_to_its_node_and_output_stays_text_on_every_screen(self):
        self.move.hosts("gpu[01:02] rack=r1\ngpu[03:04] rack=\"<b>r2</b>\"")
        self.move.write("hostile", HOSTILE)
        fails = f"[ $MIGRATE_HOST != gpu03 ] || {{ cat {self.move.path}/hostile >&2; exit 1; }}; echo fine"
        self.write([phase("p1", [read("look", fails, title=HOSTILE[:80])], [SOUND], title="<i>Fabric</i>")])
        self.serve()
        self.show("nodes", "Nodes")
        self.browser.see("pending 4 nodes")
        self.move.run("run", "p1", expect=1)
        self.browser.see("failed in look: gpu03")
        self.assertEqual(self.browser.text(".rack").split(),
                         ["r1", "✓", "gpu01", "✓", "gpu02", "<b>r2</b>", "✗", "gpu03", "✓", "gpu04"])
        self.browser.click("a.node", "gpu03")
        self.browser.see(HOSTILE.replace("\x1b", "\\x1b"), "pre")
        self.browser.click("summary", "1 other output")
        self.browser.see("gpu[01-02,04] (3): exit 0")
        for width in (390, 1920):
            self.browser.resize(width, 900)
            for address in SCREENS:
                with self.subTest(address=address, width=width):
                    self.visit(address)
                    self.browser.see("NO-GO", "header")
                    planted = "return document.querySelectorAll('img, main script, main i, .rack b').length"
                    self.assertEqual(self.browser.script(planted), 0)
                    self.assertLessEqual(self.browser.script("return document.documentElement.scrollWidth"), width)

    def test_the_downtime_clock_jobs_and_copies_move_as_the_run_does(self):
        jobs = [{"name": "speech", "gpus": 8}, {"name": "vision", "gpus": 8}]
        copy = 'echo bytes=1073741824 total=4294967296 rate=1048576 >"$MIGRATE_PROGRESS"; ' + self.until_told("copied")
        inner = [{"id": name, "hosts": "gpu01", "run": script, "undo": "true"}
                 for name, script in (("stop", "true"), ("copy", copy), ("start", "true"))]
        self.write([phase("p1", [{"id": "move", "for_each": jobs, "parallel": 2, "steps": inner}],
                          [{"id": "up", "value": "start.exit_code", "equals": 0}])],
                   downtime={"from": "stop", "to": "start", "budget": "2s"})
        self.serve()
        self.show("now", "move")
        self.browser.see("0:00 of 0:02")
        run = self.start("run", "p1")
        self.browser.see("over the budget of 2s")
        self.browser.see("down 0:", "header")
        self.browser.click("nav a", "Jobs")
        self.browser.see("1 GiB of 4 GiB (25%)")
        self.browser.see("2 running")
        self.assertEqual(self.browser.text("td[data-label=State]").split().count("stopped"), 2)
        self.tell("copied")
        self.assertEqual(run.wait(timeout=120), 0)
        self.browser.see("moved\nmoved", "td[data-label=State]")
        self.browser.click("nav a", "Now")
        self.browser.see("back up")

    def test_a_gate_has_its_values_its_trend_and_a_history_that_can_be_filtered(self):
        rate = read("look", f"cat {self.move.path}/rate-$MIGRATE_HOST")
        self.write([phase("p1", [rate], [{"id": "fast", "value": "look.stdout", "at_least": "300 GB/s"}])])
        self.serve()
        for slowest, code in ((120, 3), (250, 3), (380, 0)):
            for number, value in enumerate((400, 410, slowest, 390), 1):
                self.move.write(f"rate-gpu0{number}", f"{value} GB/s")
            self.move.run("run", "p1", expect=code)
            if slowest == 120:
                self.show("nodes", "Nodes")
                self.browser.see("failed in criterion fast: gpu03")
                self.browser.choose("select[name=metric]", "look.stdout")
                self.browser.see("120 to 178 GB/s 1 node")
                self.assertEqual(self.browser.text("a.node").split()[::2], ["5", "5", "1", "5"])
        self.show("gate?phase=p1", "passed")
        self.browser.see("look.stdout at least 300 GB/s", "td[data-label=Required]")
        course = "return [...document.querySelectorAll('figure')].pop().querySelectorAll(args[0]).length"
        self.assertEqual([self.browser.script(course, kind) for kind in (".point.bad", ".point.good", ".limit")],
                         [2, 1, 1])
        types = ".events td[data-label=Type]"
        self.assertEqual(self.browser.text(types).split().count("gate.held"), 2)
        self.assertNotIn("attempt.ended", self.browser.text(types))
        self.browser.choose("select[name=show]", "everything")
        self.browser.click("a", "Older events")
        self.browser.see("phase.defined", types)
        self.browser.choose("select[name=show]", "results")
        self.browser.type("input[name=host]", "gpu03" + ENTER)
        self.browser.see("attempt.ended\n" * 2 + "attempt.ended", types)
        self.assertEqual(self.browser.text(".events td:last-child").split("\n"), ["p1: look ok on gpu03"] * 3)
        self.assertEqual(self.browser.script("return document.activeElement.name"), "host")

    def test_the_graph_marks_the_longer_branch_as_critical(self):
        def timed(name, estimate, **more):
            return phase(name, [read(f"{name}-step", "true", estimate=estimate)], [], {"by": "platform"}, **more)
        waves = [{"name": "pilot"}, {"name": "rest"}]
        self.write([timed("p1", "1m"), timed("slow", "3h", after=["p1"]), timed("quick", "1m", after=["p1"]),
                    timed("move", "10m", after=["slow", "quick"], waves=waves, after_wave="move")], concurrent=True)
        self.serve()
        self.show("phases", "Phases")
        self.browser.see("Critical path: p1 → slow → move/pilot → move/rest.")
        boxes = self.browser.script(
            "return [...document.querySelectorAll('.across a')].map((box) => box.getAttribute('transform'))")
        self.assertEqual(len(set(boxes)), 5)
        self.assertEqual(self.browser.text(".across .line2").count("◆"), 4)
        self.browser.click(".across a", "quick")
        self.browser.see("quick", "h1")

    def test_the_keyboard_passes_4096_nodes_a_rack_at_a_time(self):
        self.move.hosts("\n".join(f"gpu{rack}x[01:32] rack=r{rack}" for rack in range(128)))
        self.write([phase("p1", [read("look", "true")], [SOUND])])
        self.serve()
        self.browser.resize(1920, 1080)
        self.show("nodes", "Nodes")
        self.assertEqual(self.browser.script("return document.querySelectorAll('a.node').length"), 4096)
        bottom = self.browser.script("return document.querySelector('.racks').getBoundingClientRect().bottom")
        self.assertLessEqual(bottom, 1080)
        self.browser.script("document.querySelector('input[name=host]').focus()")
        self.browser.press(TAB, TAB)
        self.assertEqual(self.browser.script("return document.activeElement.ariaLabel"), "r1: 32 pending")
        self.browser.press(ENTER)
        self.browser.see("Nodes in r1", "h1")
        self.browser.see("gpu1x32")

    def test_a_page_says_when_it_has_lost_the_board_and_a_run_does_not_notice(self):
        self.write([phase("p1", [read("look", self.until_told("looked"))], [SOUND])])
        kept = ("--secret-file", self.move.path / "link")
        self.serve(*kept)
        self.show("now", "move")
        run = self.start("run", "p1")
        self.browser.see("4 running")
        self.board.process.kill()
        self.browser.see("the connection to the board is lost", "[role=alert]")
        self.assertTrue(self.browser.script("return document.title").startswith("NOT LIVE"))
        self.tell("looked")
        self.assertEqual(run.wait(timeout=120), 0)

        listen = f"127.0.0.1:{self.board.port}"
        self.serve(listen=listen)
        self.browser.see("only by its whole link", "[role=alert]")
        self.board.process.terminate()
        self.assertEqual(self.board.process.wait(timeout=120), 0)
        self.serve(*kept, listen=listen)
        self.browser.see("The migration is complete")
        self.assertEqual(self.browser.text("[role=alert]"), "")

    def test_it_follows_edits_and_never_shows_a_go_for_files_or_a_log_that_it_cannot_read(self):
        self.write([phase("p1", [read("look", "true")], [SOUND]),
                    phase("p2", [read("again", "true")], [{**SOUND, "value": "again.exit_code"}])])
        self.serve()
        self.show("now", "move")
        self.assertFalse((self.move.path / ".migrate").exists())
        self.move.run("run", "p1")
        self.browser.see("GO for p2 only")
        store, backup = self.move.path / ".migrate" / "state.db", self.move.path / "backup.db"
        shutil.copy(store, backup)

        self.move.write("migration.yaml", "phases: [")
        self.browser.see("NO-GO Held at p2")
        self.browser.see("files cannot be read")
        self.write(self.phases, title="Second try")
        self.browser.see("Second try", "h1")
        self.move.run("run", "p2")
        self.browser.see("The migration is complete")

        with closing(sqlite3.connect(store)) as database, database:
            database.execute("DELETE FROM events WHERE seq = (SELECT max(seq) FROM events)")
            database.execute("UPDATE head SET seq = seq + 1")
        self.browser.see("The migration cannot be read", "h1")
        self.browser.see("NO-GO", "header")
        backup.rename(store)
        self.browser.see("GO for p2 only")
        shutil.rmtree(store.parent)
        self.browser.see("GO for p1 only")


if __name__ == "__main__":
    unittest.main()
