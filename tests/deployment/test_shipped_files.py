"""What can be checked of the containers without running them."""

import json
import os
import re
import subprocess
from unittest.mock import patch

import pytest
import yaml

from hemastream_services.app.catalogue import ROUTES, SERVICES
from hemastream_services.app.settings import load_settings
from tests.deployment.shipped import DEPLOY, ROOT, dashboards
from tests.servers.server import program

REQUIRED = {
    "POSTGRES_PASSWORD": "first",
    "GRAFANA_PASSWORD": "second",
    "FLOW_FOLDER": "/mnt/flow",
    "LAB_FOLDER": "/mnt/labs",
}


def compose_config(variables):
    command = [program("docker-compose"), "--env-file", DEPLOY / "example.env", "config"]
    return subprocess.run(
        [*command, "--format", "json"], cwd=ROOT, env=variables, capture_output=True, text=True
    )


@pytest.fixture(scope="module")
def containers(real_servers):
    done = compose_config(REQUIRED)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


@pytest.mark.parametrize("name", REQUIRED)
def test_compose_has_no_default_password_or_folder(real_servers, name):
    done = compose_config(REQUIRED | {name: ""})
    assert done.returncode
    assert name in done.stderr


def test_every_port_is_on_loopback_and_the_stores_have_none(containers):
    hosts = {port["host_ip"] for each in containers.values() for port in each.get("ports", [])}
    assert hosts == {"127.0.0.1"}
    assert "ports" not in containers["kafka"] | containers["postgres"]


@pytest.mark.parametrize("name", SERVICES)
def test_each_service_has_a_container_whose_settings_load(containers, name):
    assert containers[name]["command"] == ["service", name]
    variables = containers[name]["environment"]
    with patch.dict(os.environ, variables, HEMASTREAM_CONFIG=str(DEPLOY / "hemastream.toml")):
        assert load_settings().kafka.brokers == "kafka:9092"


def test_prometheus_looks_for_every_service_and_its_rules_miss_none():
    (job,) = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())["scrape_configs"]
    assert job["dns_sd_configs"][0]["names"] == list(SERVICES)
    groups = yaml.safe_load((DEPLOY / "prometheus/rules.yml").read_text())["groups"]
    rules = {rule.get("alert"): rule["expr"] for group in groups for rule in group["rules"]}
    assert re.findall('service="(.+?)"', rules["ServiceDown"]) == list(SERVICES)
    backlogs = rules["LabBacklog"] + rules["FlowBacklog"]
    assert [route.stage for route in ROUTES if route.stage not in backlogs] == []


def test_the_alert_rules_pass_their_tests(real_servers):
    folder = DEPLOY / "prometheus"
    for arguments in (
        ["check", "config", folder / "prometheus.yml"],
        ["test", "rules", *folder.glob("tests/*.yml")],
    ):
        done = subprocess.run([program("promtool"), *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("dashboard", dashboards(), ids=lambda dashboard: dashboard["uid"])
def test_panels_fill_the_grid_without_overlapping(dashboard):
    cells = [
        (y, x)
        for place in (panel["gridPos"] for panel in dashboard["panels"])
        for y in range(place["y"], place["y"] + place["h"])
        for x in range(place["x"], place["x"] + place["w"])
    ]
    assert sorted(cells) == [(y, x) for y in range(max(cells)[0] + 1) for x in range(24)]
