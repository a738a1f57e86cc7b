"""The includes follow the table in docs/architecture.md. The linker alone misses what lives in a header."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).parents[2]
ENGINE_MAY_USE = ("runbooks/", "inventory/", "state/", "steps/", "orchestrator/remote/protocol.hpp", "version.hpp")
MAY_USE = {
    "base/": (),
    "runbooks/": (),
    "inventory/": (),
    "state/": (),
    "steps/": ("runbooks/", "inventory/"),
    "orchestrator/engine/": ENGINE_MAY_USE,
    "orchestrator/remote/": ("runbooks/", "inventory/"),
    "orchestrator/cost/": ("runbooks/",),
    "orchestrator/report/": ("orchestrator/engine/", *ENGINE_MAY_USE),
}
PURE = ("steps/", "orchestrator/engine/", "orchestrator/report/")
INPUT_OUTPUT = re.compile(r"cstdio|fstream|iostream|filesystem|random|thread|unistd\.h|sys/|boost/|spdlog/")


def includes(folder, form):
    found = [(str(path.relative_to(ROOT)), header) for path in (ROOT / folder).rglob("*.[ch]pp")
             for header in re.findall(rf"^#include {form}", path.read_text(), re.MULTILINE)]
    assert found, f"{folder} has no includes"
    return found


class Layers(unittest.TestCase):
    def test_each_folder_includes_only_what_it_may_use(self):
        for folder, allowed in MAY_USE.items():
            wrong = [pair for pair in includes(folder, '"(.*)"') if not pair[1].startswith((folder, "base/", *allowed))]
            self.assertEqual(wrong, [])

    def test_what_decides_has_no_input_or_output(self):
        for folder in PURE:
            self.assertEqual([pair for pair in includes(folder, "<(.*)>") if INPUT_OUTPUT.match(pair[1])], [])


if __name__ == "__main__":
    unittest.main()
