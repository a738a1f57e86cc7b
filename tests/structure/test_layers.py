"""The source follows docs/architecture.md. The linker alone misses what lives in a header."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).parents[2]
BELOW_ENGINE = ("runbooks/", "inventory/", "state/", "steps/", "orchestrator/remote/protocol.hpp", "replay_digest.hpp")
BELOW_REPORT = ("orchestrator/engine/", "orchestrator/cost/", *BELOW_ENGINE)
MAY_USE = {
    "base/": (),
    "runbooks/": (),
    "inventory/": (),
    "state/": (),
    "steps/": ("runbooks/", "inventory/"),
    "orchestrator/remote/": ("runbooks/", "inventory/"),
    "orchestrator/cost/": ("runbooks/",),
    "orchestrator/discovery/": ("runbooks/", "inventory/", "steps/"),
    "orchestrator/report/": BELOW_REPORT,
    "orchestrator/app/": ("orchestrator/discovery/", "orchestrator/report/", "orchestrator/remote/", *BELOW_REPORT),
    "orchestrator/board/": ("orchestrator/app/", "orchestrator/report/", "orchestrator/remote/asio_config.hpp",
                            "orchestrator/remote/owned_fd.hpp", *BELOW_REPORT),
}
ENGINE = [f"orchestrator/engine/{part}/" for part in "log replay plan gate readiness run decisions".split()]
MAY_USE.update({part: (*ENGINE[:index], *BELOW_ENGINE) for index, part in enumerate(ENGINE)})
PRODUCT = ("base/", "runbooks/", "inventory/", "state/", "steps/", "orchestrator/")
PURE = ("steps/", "orchestrator/discovery/", "orchestrator/engine/", "orchestrator/report/")
INPUT_OUTPUT = re.compile(r"cstdio|fstream|iostream|filesystem|random|thread|unistd\.h|sys/|boost/|spdlog/")


def matches(folder, pattern):
    sources = list((ROOT / folder).rglob("*.[ch]pp"))
    assert sources, f"{folder} has no sources"
    return [(str(path.relative_to(ROOT)), found) for path in sources
            for found in re.findall(pattern, path.read_text(), re.MULTILINE)]


class Layers(unittest.TestCase):
    def test_each_folder_includes_only_what_it_may_use(self):
        for folder, allowed in MAY_USE.items():
            included = matches(folder, '^#include "(.*)"')
            self.assertEqual([pair for pair in included if not pair[1].startswith((folder, "base/", *allowed))], [])

    def test_the_engine_has_no_file_outside_its_parts(self):
        present = [f"orchestrator/engine/{path.name}/" for path in (ROOT / "orchestrator/engine").iterdir()]
        self.assertCountEqual(present, ENGINE)

    def test_what_decides_has_no_input_or_output(self):
        for folder in PURE:
            self.assertEqual([pair for pair in matches(folder, "^#include <(.*)>") if INPUT_OUTPUT.match(pair[1])], [])

    def test_the_application_layer_prints_nothing(self):
        printing = r'(?<!")\b(?:std(?:out|err)|std::c(?:out|err)|fmt::print|f?printf|f?puts)\b(?!")'
        self.assertEqual(matches("orchestrator/app/", printing), [])

    def test_the_board_has_no_way_to_a_host(self):
        ways = r"\b(?:Fleet|Driver|fleet_options|run_agenda|sweep_hosts)\b"
        self.assertEqual(matches("orchestrator/board/", ways), [])

    def test_the_engine_spells_commands_in_one_file(self):
        spelled = matches("orchestrator/engine/", r'"migrate (?!decision 1|snapshot )')
        self.assertEqual({path for path, _ in spelled}, {"orchestrator/engine/log/advice.cpp"})

    def test_a_source_file_has_a_header_of_its_name(self):
        sources = [path for folder in PRODUCT for path in (ROOT / folder).rglob("*.cpp")]
        found_by_name = re.compile(r"main|.*_(kind|format|command)")
        self.assertEqual([str(path.relative_to(ROOT)) for path in sources
                          if not found_by_name.fullmatch(path.stem) and not path.with_suffix(".hpp").exists()], [])

    def test_the_walk_through_names_files_that_exist(self):
        text = (ROOT / "docs/architecture.md").read_text()
        walk = text[text.index("## One step"):text.index("## Adding a step kind")]
        named = re.findall(r"`([a-z_/]+\.cpp)`", walk)
        self.assertGreater(len(named), 20)
        self.assertEqual([name for name in named
                          if not (ROOT / name).exists() and not (ROOT / "orchestrator" / name).exists()], [])


if __name__ == "__main__":
    unittest.main()
