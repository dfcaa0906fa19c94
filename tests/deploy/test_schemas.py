"""What editors will say of the files that ship: nothing, until a key is wrong."""

import json
import re
import tomllib
import unittest
from pathlib import Path

import jsonschema

ROOT = Path(__file__).parents[2]


def complaints(kind, text):
    schema = json.loads((ROOT / f"config/schemas/{kind}.schema.json").read_text())
    jsonschema.Draft7Validator.check_schema(schema)
    return [it.message for it in jsonschema.Draft7Validator(schema).iter_errors(tomllib.loads(text))]


def texts(*patterns):
    for path in (path for pattern in patterns for path in ROOT.glob(pattern)):
        text = path.read_text()
        yield from re.findall(r"```toml.*\n((?s:.*?))```", text) if path.suffix == ".md" else [text]


class Schemas(unittest.TestCase):
    def check(self, kind, samples, count_min):
        self.assertGreaterEqual(len(samples), count_min)
        for text in samples:
            self.assertEqual(complaints(kind, text), [], text)
            self.assertEqual(len(complaints(kind, f"stranger = 1\n{text}")), 1)

    def test_scenarios(self):
        folders = ["config/scenarios", "benches/scenes", "server/ember"]
        pages = [f"docs/{it}.md" for it in ["getting-started", "physics", "scenarios"]]
        more = ["server/src/cli/init/scenario.toml", *pages]
        self.check("scenario", list(texts(*(f"{it}/*.toml" for it in folders), *more)), 20)

    def test_settings(self):
        paths = [
            "server/src/cli/init/stigma.toml",
            "deploy/compose/node.toml",
            "docs/access.md",
            "docs/cluster.md",
            "docs/serving.md",
        ]
        self.check("settings", list(texts(*paths)), 10)
