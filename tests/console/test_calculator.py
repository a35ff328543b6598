"""A slip in the calculator is named, and never scored."""

import pytest
from playwright.sync_api import expect

from hemastream.labs.prothrombin import Calibration, Curve
from hemastream_services.console.store.access import users
from hemastream_services.console.web.typed_values import read_typed, usable_units

COUNT = "×10⁹/L"
CELLS = ("Neutrophils", "Lymphocytes", "Monocytes")


@pytest.mark.parametrize(
    ("entries", "faults", "doubts"),
    [
        ({"WBC": ("1.9", COUNT), "Lymphocytes": ("37", COUNT)}, {"Lymphocytes"}, set()),
        ({"WBC": ("0", COUNT), "Monocytes": ("1", COUNT)}, {"Monocytes"}, set()),
        (dict.fromkeys(CELLS, ("80", "%")), set(CELLS), set()),
        (dict.fromkeys(("WBC", *CELLS), ("4", COUNT)), set(CELLS), set()),
        ({"Lymphocytes": ("37", COUNT)}, set(), {"Lymphocytes"}),
        ({"Monocytes": ("70", "%"), "Blasts": ("80", "%")}, set(), {"Blasts"}),
        ({"Fibrinogen": ("3.2", "mg/dL"), "PT": ("13", "%")}, set(), {"Fibrinogen", "PT"}),
        ({"Fibrinogen": ("15", "g/L"), "PT": ("13", "INR")}, set(), {"Fibrinogen", "PT"}),
        ({"WBC": ("1.9", "/µL"), "Platelets": ("4000", COUNT)}, set(), {"WBC", "Platelets"}),
        ({"PT": ("19", "s")}, set(), {"PT"}),
        ({"WBC": ("317.8", COUNT), "Platelets": ("2", COUNT), "PT": ("30", "%")}, set(), set()),
        ({"Blasts": ("90", "%"), "Promyelocytes": ("85", "%")}, set(), set()),
        (dict.fromkeys(CELLS, ("33.7", "%")), set(), set()),
    ],
)
def test_the_impossible_is_a_fault_and_the_unlikely_a_doubt(entries, faults, doubts):
    typed = read_typed(entries, None)
    assert (set(typed.faults), set(typed.doubts)) == (faults, doubts)


@pytest.mark.parametrize("text", ["18,000", "18.000", "18 000", "18000"])
def test_cells_per_microlitre_may_have_a_thousands_mark(text):
    assert read_typed({"Platelets": (text, "/µL")}, None) == ({"Platelets_G_L": 18}, [], {}, {})


def test_seconds_are_offered_and_used_with_a_calibration():
    calibration = Calibration(seconds=Curve(slope=0.001, intercept=0))
    typed = read_typed({"PT": ("20", "s")}, calibration)
    assert "s" in usable_units("PT", calibration)
    assert (typed.values["PT_percent"], typed.doubts) == (50, {})


def test_a_doubt_stops_a_calm_answer_of_the_api_but_no_alert(site):
    def ask(**tests):
        return site.client("reader").post("/api/calculator", json=tests)

    high = {"value": 15, "unit": "g/L"}
    assert ask(Fibrinogen=high).status_code == 422
    assert ask(Fibrinogen=high | {"confirmed": True}).status_code == 200
    alert = ask(Fibrinogen=high, Promyelocytes={"value": 40, "unit": "%"}).json()
    assert alert["action"] == "apl_alert"
    assert "15 g/L is rare" in alert["notes"][0]


def test_a_verdict_shows_only_beside_the_checked_values_that_gave_it(site, browser):
    with site.serving() as url, browser.new_page(viewport={"width": 360, "height": 740}) as page:
        verdict = page.locator(".verdict")

        def calculate(**texts):
            for test, text in texts.items():
                page.fill(f"#{test}", text)
            with page.expect_navigation():
                page.get_by_role("button", name="Calculate").click()

        page.goto(users.login_link(site.database, url, "demo", "admin"))
        page.goto(f"{url}/calculator")
        expect(page.locator("[name=PT_unit] option")).to_have_text(["%", "INR"])
        page.select_option("[name=Platelets_unit]", "/µL")
        calculate(WBC="1.9", Platelets="18,000", Lymphocytes="37", Fibrinogen="0.8", PT="13")
        expect(page.locator("#Lymphocytes-fault")).to_contain_text("Is it in %?")
        expect(page.locator("#Lymphocytes")).to_have_value("37")
        expect(verdict).to_have_count(0)

        page.select_option("[name=Lymphocytes_unit]", "%")
        page.get_by_label("Prothrombin time 13 % is right").check()
        calculate()
        expect(verdict).to_have_text("APL suspected")
        expect(verdict).to_be_visible()

        page.fill("#PT", "12")
        expect(verdict).to_be_hidden()
        expect(page.get_by_text("The values have changed.")).to_be_visible()
        calculate()
        expect(page.locator("#PT-fault")).to_contain_text("12 % is rare")
        expect(verdict).to_have_count(0)
