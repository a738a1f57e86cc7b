"""One test for each scenario in this folder. To run some: test_scenarios.py -k NAME."""

import unittest
from pathlib import Path

from support import scenario


class Scenarios(unittest.TestCase):
    pass


for path in sorted(Path(__file__).parent.glob("*.txt")):
    setattr(Scenarios, "test_" + path.stem.replace("-", "_"), lambda self, path=path: scenario.run(path))

if __name__ == "__main__":
    unittest.main()
