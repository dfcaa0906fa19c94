"""Prints the dashboard's queries as Prometheus rules, for promtool to check."""

import json
from pathlib import Path

panels = json.loads((Path(__file__).parents[2] / "deploy/dashboard.json").read_text())["panels"]
queries = [
    target["expr"].replace("$__rate_interval", "1m") for panel in panels for target in panel["targets"]
]
rules = [{"record": f"query_{at}", "expr": query} for at, query in enumerate(queries)]
print(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
