"""The files in deploy/."""

import json
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


def dashboards():
    paths = sorted(DEPLOY.glob("grafana/dashboards/*.json"))
    return [json.loads(path.read_text()) for path in paths]


def dashboard_queries():
    """With Grafana's variables filled in."""
    panels = [panel for dashboard in dashboards() for panel in dashboard["panels"]]
    return [
        re.sub(r"\$__(rate_interval|interval|range)", "10m", target["expr"])
        for panel in panels
        for target in panel.get("targets", [])
    ]
