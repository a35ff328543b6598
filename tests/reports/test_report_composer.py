import pytest

from hemastream_schemas.reports import Report
from hemastream_services.common.resources import Resources
from hemastream_services.report_composer.revisions import Composer
from hemastream_services.report_composer.settings import ReportSettings
from tests.reports.cases import case_of


def compose(resources, case):
    return Composer(ReportSettings(), resources).handle(case, None).messages


@pytest.fixture
def resources(data_dir):
    return Resources.open("report-composer", data_dir)


def test_a_report_is_stored_and_written_and_a_repeat_changes_nothing(
    resources, model, cll, cll_tubes, tmp_path
):
    model.save(tmp_path / "model")
    resources.models.install(tmp_path / "model", "demo")
    stored = tuple(
        known.model_copy(update={"chunks": (resources.event_store.put(tube.events.tobytes()),)})
        for known, tube in zip(cll.report.tubes, cll_tubes, strict=True)
    )
    case = case_of(cll, tubes=stored)
    (report,) = compose(resources, case)
    written = resources.data_dir / "reports" / "SIM-001"
    assert report.summary == cll.report.summary
    assert resources.event_store.get(report.html) == written.with_suffix(".html").read_bytes()
    assert Report.model_validate_json(written.with_suffix(".json").read_bytes()) == report
    assert compose(resources, case) == [report]


def test_a_case_without_a_model_is_reported_from_its_description_alone(resources, cll):
    case = case_of(cll, status="no_model", model=None, quality=None, diagnosis=None, overview=None)
    (report,) = compose(resources, case)
    assert report.headline == "Not scored: no model for this panel"
    assert b"CD79b" in resources.event_store.get(report.html)
