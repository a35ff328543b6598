"""The part of a page that needs no events: whose it is, where it stands, and its finding."""

import re

from hemastream.flow.report import order_wording, overview_wording, sign_out, wording
from hemastream.flow.report.page.plots import TEMPLATES
from hemastream.flow.report.review_rules import outcome
from hemastream.flow.report.standing import Standing
from hemastream_schemas.reports import Report

_EVIDENCE = re.compile(r"<!--evidence-->(.*)<!--/evidence-->", re.DOTALL)
_GATES = re.compile(r"<!--gates-->(.*)<!--/gates-->", re.DOTALL)
_EVIDENCE_OF_0_1_0 = re.compile(r"</section>(.*)</main>", re.DOTALL)


def framed(report: Report, evidence: str, gates: str = "") -> str:
    """A whole page. `evidence` and `gates` are markup, and are left out for a rejected sample."""
    standing = Standing.of(report)
    rejected = standing is not None and standing.rejected
    settled = standing is not None and not standing.reopened
    limits = [] if standing else _limits(report)
    description = wording.details_of(report)
    for limit in limits:
        description = description.replace(limit, "")
    return TEMPLATES.get_template("report.html").render(
        report=report,
        tone=_tone(report, standing),
        description=description.strip(),
        limits=limits,
        before_review=report.unreviewed() if settled and not rejected else None,
        evidence="" if rejected else evidence,
        gates="" if rejected else gates,
        running_title=_css_escaped(running_title(report)),
        order_words=order_wording,
        sign_out=sign_out,
        words=wording,
    )


def reissued_page(page: str, report: Report, gates: str | None = None) -> str:
    """The page of `report`, with the plots and tables of another `page` of the same content.

    A new signature brings its own section of `gates`.
    """
    if gates is None:
        gates = drawn[1] if report.sign_out and (drawn := _GATES.search(page)) else ""
    found = _EVIDENCE.search(page) or _EVIDENCE_OF_0_1_0.search(page)
    return framed(report, found[1] if found else "", gates)


def _limits(report: Report) -> list[str]:
    sentences = [wording.scope(report)]
    if report.overview and outcome(report, report.light_chains) != "abnormal":
        sentences.append(overview_wording.limits(report.overview))
    return [f"{sentence}." for sentence in sentences if sentence]


def _tone(report: Report, standing: Standing | None) -> str:
    """A signed diagnosis may be free text, so its colour says neither normal nor abnormal."""
    if sign_out.warning(report):
        return "review"
    if standing:
        return "review" if standing.reopened or standing.rejected else "signed"
    return outcome(report, report.light_chains)


def running_title(report: Report) -> str:
    """A printed sheet that gets loose must still say whose it is, and whether it holds."""
    patient = f", patient {report.patient.id}" if report.patient else ""
    status = report.sign_out.status if report.sign_out else "preliminary"
    superseded = ". SUPERSEDED" if sign_out.warning(report) else ""
    simulated = ". SIMULATED" if wording.simulation_warning(report) else ""
    revision = f"revision {report.revision}, {status}"
    return f"Case {report.case_id}{patient}, {revision}{superseded}{simulated}"


def _css_escaped(text: str) -> str:
    return "".join(f"\\{ord(character):06x}" for character in text)
