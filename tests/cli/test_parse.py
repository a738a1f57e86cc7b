"""`migrate parse` and `migrate steps`, through the real binary."""

import json
import tempfile
import unittest

from support import binary


def migrate(*words, given=b""):
    return binary.migrate(*words, input=given, text=False)


def answer(*words, given=b""):
    return json.loads(migrate(*words, "--json", given=given).stdout)


class Parse(unittest.TestCase):
    def test_gives_plain_values_and_leaves_out_absent_ones(self):
        parsed = answer("parse", "json", "-", given=b'{"a": {"b": 2.5}, "v": 1.10, "none": null}')
        self.assertEqual(parsed["format"], "json")
        self.assertEqual(parsed["metrics"], {"a.b": 2.5, "v": "1.10"})

    def test_keeps_subjects_apart_and_takes_options(self):
        parsed = answer("parse", "nvidia-smi-csv", "-", "--set", "columns=index,power.draw", given=b"3, 70 W\n")
        self.assertEqual(parsed["subjects"], {"gpu3": {"power.draw": 70}})
        self.assertEqual(parsed["units"]["power.draw"], "W")
        self.assertNotIn("power.draw", parsed["metrics"])

    def test_reads_any_encoding_and_line_end(self):
        text = "a=1\r\nb=é\r\n"
        encoded = [text.encode(name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be")]
        for data in encoded + [text.encode() + b"stray \xff byte\n"]:
            with self.subTest(data), tempfile.NamedTemporaryFile() as file:
                file.write(data)
                file.flush()
                self.assertEqual(answer("parse", "kv", file.name)["metrics"], {"a": 1, "b": "é"})

    def test_output_cannot_act_on_the_terminal(self):
        shown = migrate("parse", "kv", "-", given=b"a=\x1b[2Jx\n").stdout
        self.assertIn(b"[2Jx", shown)
        self.assertNotIn(b"\x1b", shown)

    def test_every_format_but_a_list_of_lines_refuses_empty_output(self):
        for known in answer("steps")["formats"]:
            with self.subTest(known["name"]):
                self.assertEqual(migrate("parse", known["name"], "-").returncode, int(known["name"] != "lines"))

    def test_a_failed_run_exits_1_with_its_cause(self):
        done = migrate("parse", "nvidia-smi", "-", given=b"No devices were found\n")
        self.assertEqual(done.returncode, 1)
        self.assertIn(b"No devices were found", done.stderr)

    def test_bad_usage_exits_2(self):
        for words, cause in [
            (["nvidia-sm", "-"], b"Did you mean 'nvidia-smi'?"),
            (["kv", "/no/such/file"], b"/no/such/file"),
            (["kv", "-", "--set", "size=1"], b"no option 'size'"),
            (["kv", "-", "--set", "size"], b"KEY=VALUE"),
        ]:
            with self.subTest(words):
                done = migrate("parse", *words)
                self.assertEqual(done.returncode, 2)
                self.assertIn(cause, done.stderr)


class Steps(unittest.TestCase):
    def test_every_kind_is_listed_and_described(self):
        listing = migrate("steps").stdout.decode()
        kinds = answer("steps")["kinds"]
        self.assertIn("gpu.health", [kind["name"] for kind in kinds])
        for kind in kinds:
            with self.subTest(kind["name"]):
                self.assertIn(kind["name"], listing)
                self.assertTrue(kind["summary"] and kind["tested_against"])
                page = migrate("steps", kind["name"]).stdout.decode()
                for entry in kind["parameters"] + kind["metrics"]:
                    self.assertTrue(entry["help"], entry["name"])
                    self.assertRegex(page, rf"(?m)^{entry['name']} ")

    def test_describes_a_format_and_suggests_a_near_name(self):
        self.assertIn("acs_enabled", [metric["name"] for metric in answer("steps", "lspci")["metrics"]])
        done = migrate("steps", "gpu.helth")
        self.assertEqual(done.returncode, 2)
        self.assertIn(b"Did you mean 'gpu.health'?", done.stderr)


if __name__ == "__main__":
    unittest.main()
