"""Drawing gates in Chromium, on a case with no model."""

import pytest
from playwright.sync_api import expect

from hemastream.flow.report import gate_wording
from tests.console.test_browser import enter, fits_the_screen, press, type_into

AROUND_THE_B_CELLS = [(0.47, 0.68), (0.99, 0.68), (0.99, 0.9), (0.47, 0.9)]


@pytest.fixture
def explorer(site, page):
    case = site.scored_case(None, "SIM-G1")
    with site.serving() as url:
        enter(site, page, url)
        page.goto(f"{url}/cases/{case.key}")
        expect(page.locator("#gallery button").first).to_be_visible()
        yield page


def on_screen(page, places):
    page.locator("#sketch").evaluate("plot => plot.scrollIntoView({block: 'center'})")
    box = page.locator("#sketch").bounding_box()
    return [(box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in places]


def size_after(page, change):
    with page.expect_response(lambda response: "/gates?" in response.url):
        change()
    expect(page.locator("#explorer")).to_have_attribute("aria-busy", "false")
    return page.locator("#gate-size").inner_text()


def test_a_gate_is_drawn_narrowed_by_keyboard_and_signed(site, explorer):
    page = explorer
    page.frame_locator("iframe").locator("svg[data-x=Kappa]").first.click()
    expect(page.locator("#axis-within")).to_have_value("B")
    page.locator("#axis-within").select_option("")
    page.locator("#axis-x").select_option("CD19")
    page.locator("#axis-y").select_option("SSC")
    *first, last = on_screen(page, AROUND_THE_B_CELLS)
    for corner in first:
        page.mouse.click(*corner)
    expect(page.locator("#gate-size")).to_contain_text("of leucocytes")
    wide = size_after(page, lambda: page.mouse.click(*last))
    expect(page.locator("#gate-remarks")).to_contain_text("lambda-restricted")
    expect(page.locator("#gallery img:not([src*='gate='])")).to_have_count(0)

    page.locator("#axis-x").select_option("CD22")
    page.get_by_text("Type limits instead").press("Enter")
    type_into(page, "CD22 from", "0.6")
    narrow = size_after(page, lambda: page.keyboard.press("Enter"))
    assert narrow != wide
    type_into(page, "Name of the gate", "<b>Clone\n")
    expect(page.locator("#review-gates-shown")).to_contain_text(f"<b>Clone{narrow}")
    assert fits_the_screen(page)

    page.get_by_role("button", name="Sign the report").click()
    expect(page.locator("#review")).to_contain_text("needs a diagnosis")
    expect(page.locator("#review-gates-shown")).to_contain_text(narrow)
    page.locator("select[name=diagnosis]").select_option(index=2)
    press(page, "button", "Sign the report")
    expect(page.locator("#reviews")).to_contain_text("not signed out yet")
    (gate,) = site.compose()[0].sign_out.gates
    assert (gate.name, len(gate.polygons), gate_wording.size(gate)) == ("<b>Clone", 2, narrow)

    report = page.frame_locator("iframe")
    expect(report.locator("main")).to_contain_text(narrow)
    report.locator("svg[data-x=CD22][role=link]").first.click()
    expect(page.locator("#axis-x")).to_have_value("CD22")
    page.get_by_role("button", name="Edit <b>Clone").click()
    expect(page.locator("#gate-size")).to_have_text(narrow)


def test_a_finger_draws_around_cells_and_moves_a_corner(explorer):
    page, touches = explorer, explorer.context.new_cdp_session(explorer)

    def drag(path):
        for step, (x, y) in enumerate(path):
            kind = "touchMove" if step else "touchStart"
            touches.send(
                "Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]}
            )
        touches.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    page.locator("#axis-x").select_option("CD19")
    corners = on_screen(page, AROUND_THE_B_CELLS)
    drawn = size_after(page, lambda: drag(corners))
    expect(page.locator("#gate-phenotype")).to_contain_text("CD19+")
    assert size_after(page, lambda: drag([corners[3], corners[2]])) != drawn
    assert size_after(page, page.get_by_role("button", name="Undo").click) == drawn

    page.route("**/gates?*", lambda route: route.abort())
    drag(on_screen(page, [(0.3, 0.3), (0.6, 0.3), (0.6, 0.6)]))
    expect(page.locator("#gate-problem")).to_contain_text("cannot be reached")
    expect(page.locator("#gate-size")).to_be_empty()
