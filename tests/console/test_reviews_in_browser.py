"""A reviewer's day on a phone, where the form lies below a long report."""

from playwright.sync_api import expect

from tests.console.test_browser import enter
from tests.console.test_sign_out import diagnosed


def sign(page, site):
    page.get_by_role("button", name="Sign the report").click()
    expect(page.locator("#reviews")).to_contain_text("not signed out yet")
    return site.compose()[-1]


def test_a_correction_outlasts_a_colleagues_form_and_a_repeated_tube(site, page, flow_model):
    site.use(flow_model)
    case = site.scored_case(flow_model, "C1", "normal")
    printed = page.frame_locator("iframe").locator(".finding")
    with site.serving() as url:
        enter(site, page, url)
        page.goto(f"{url}/cases/{case.key}")
        page.get_by_label("Accept").check()
        page.get_by_role("combobox", name="Diagnosis").select_option("FL")
        site.review(case, "other", diagnosis="MZL")
        with page.expect_navigation():
            page.get_by_role("button", name="Sign the report").click()
        expect(printed).to_contain_text("MZL")
        expect(page.get_by_text("Meanwhile other has reviewed")).to_be_in_viewport()

        sign(page, site)
        expect(printed).to_contain_text("Corrected on review: FL")
        site.repeat(case)
        expect(page.get_by_text("There is a newer report")).to_be_visible()
        expect(printed).to_contain_text("Corrected on review: FL")
        page.get_by_role("link", name="Flow worklist").click()
        expect(page.locator("#worklist li").first).to_contain_text("an earlier report found FL")


def test_normal_confirms_a_challenging_nc_and_a_conflict_takes_no_diagnosis(site, page):
    doubted, conflict = site.compose(
        diagnosed(1, trust="challenging"), diagnosed(1, case_id="MIXED", status="conflict")
    )
    with site.serving() as url:
        enter(site, page, url)
        page.goto(f"{url}/cases/{doubted.key}")
        page.get_by_role("combobox", name="Diagnosis").select_option("")
        page.get_by_text("It is not in the list").click()
        page.get_by_label("In your own words").fill("normal")
        sign(page, site)
        page.goto(f"{url}/api/reports/{doubted.key}/html")
        expect(page.locator(".finding")).to_contain_text("Confirmed on review: NC")
        expect(page.locator(".finding")).not_to_contain_text("must review")

        page.goto(f"{url}/cases/{conflict.key}")
        expect(page.get_by_label("Accept")).to_be_disabled()
        page.get_by_label("Reject").check()
        assert sign(page, site).sign_out.status == "cancelled"
