from tests.support.command import hemastream, hemastream_json


def test_the_demo_shows_reports_and_an_apl_alert(data_dir):
    shown = hemastream("demo", "--exit").stdout

    assert "APL ALERT" in shown
    reports = hemastream_json("reports", "list")
    assert all(report["case_id"] in shown and report["simulated"] for report in reports)
    assert len({report["diagnosis"] for report in reports}) >= 4
    assert any(report["atypical"] for report in reports)
    actions = {alert["action"] for alert in hemastream_json("alerts", "list")}
    assert {"apl_alert", "order_coagulation"} <= actions
    assert len(list((data_dir / "reports").glob("*.html"))) == len(reports)
