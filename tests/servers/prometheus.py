"""A Prometheus server with the shipped rules, which scrapes and evaluates every second."""

from pathlib import Path

import httpx
import yaml

from tests.servers.server import HOST, Server, program

RULES = Path(__file__).parents[2] / "deploy" / "prometheus" / "rules.yml"


class Prometheus(Server):
    def __init__(self, targets):
        self._prometheus = program("prometheus")
        super().__init__()
        rules = yaml.safe_load(RULES.read_text())
        for group in rules["groups"]:
            group.pop("interval", None)
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": ["rules.yml"],
            "scrape_configs": [
                {"job_name": "hemastream", "static_configs": [{"targets": targets}]}
            ],
        }
        (self.folder / "rules.yml").write_text(yaml.safe_dump(rules))
        (self.folder / "prometheus.yml").write_text(yaml.safe_dump(config))

    def command(self):
        return [
            self._prometheus,
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            f"--web.listen-address={HOST}:{self.port}",
        ]

    def ready(self):
        return "Server is ready" in self.log

    def query(self, expression):
        """The value of each series just now."""
        url = f"http://{HOST}:{self.port}/api/v1/query"
        answer = httpx.get(url, params={"query": expression}, trust_env=False, timeout=30).json()
        assert answer["status"] == "success", answer
        return [float(series["value"][1]) for series in answer["data"]["result"]]
