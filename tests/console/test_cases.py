import csv
import io
from dataclasses import replace
from functools import partial
from itertools import permutations
from zipfile import ZipFile

import numpy as np
import pytest

from hemastream.flow.cohort import summarise_cohort
from hemastream.flow.fcs import read_tube, tube_to_fcs
from hemastream.flow.manifest import read_manifest
from hemastream.flow.scoring.selection import choose_model
from hemastream.flow.simulation import simulate_case, simulate_cohort
from hemastream.flow.training import train
from hemastream.flow.tube import Tube, stains_of
from hemastream_schemas.cases import StoredTube
from tests.console.harness import EVENTS, MIX, Site
from tests.console.messages import report


@pytest.fixture
def site(site, flow_model):
    site.use(flow_model)
    return site


def review(site, case, **verdict):
    path = f"/api/reports/{case.key}/reviews"
    answer = site.client("reviewer").post(path, json={"revision": 1} | verdict)
    site.compose()
    return answer


def exported(site, folder):
    ZipFile(io.BytesIO(site.client("admin").get("/api/reviews.zip").content)).extractall(folder)
    return read_manifest(folder / "manifest.csv")


def upload(site, keywords, simulated=True, **form):
    tubes = [
        Tube(tube.description.model_copy(update={"simulated": simulated}), tube.events)
        for tube in simulate_case("CLL", 100, events=EVENTS)
    ]
    files = [
        ("files", (f"tube{number}.fcs", tube_to_fcs(tube, keywords(number))))
        for number, tube in enumerate(tubes)
    ]
    return site.client("reviewer").post("/api/upload", files=files, data=form)


def test_a_case_is_plotted_and_exported_by_its_key_or_its_id(site, flow_model):
    case, client = site.scored_case(flow_model, "C1"), site.client("reader")
    assert client.get("/api/reports/C1").json()["id"] == case.id
    base, markers = f"/api/reports/{case.key}", {"tube": "2", "x": "Kappa", "y": "Lambda"}
    assert "Lambda against Kappa" in client.get(f"{base}/plot", params=markers).text
    assert "Lambda against Kappa" in client.get(f"/cases/{case.key}", params=markers).text
    assert client.get(f"{base}/plot", params=markers | {"x": "CD999"}).status_code == 422
    assert len(read_tube(client.get(f"{base}/fcs?tube=1").content).events) == EVENTS
    assert client.get(f"{base}/fhir").json()["resourceType"] == "DiagnosticReport"
    assert "sandbox" in client.get(f"{base}/html").headers["content-security-policy"]


def test_the_worklist_gives_a_headline_once_and_an_older_reports_summary_whole(site, flow_model):
    case, client = site.scored_case(flow_model, "C1"), site.client("reader")
    assert case.summary == f"{case.headline}. {case.summary_details}"
    page = client.get("/cases").text
    assert (page.count(case.headline), page.count(case.summary_details)) == (1, 1)
    site.store(case.model_copy(update={"revision": 2, "summary_details": None}))
    assert case.summary in client.get("/cases").text


def test_a_review_needs_a_diagnosis_and_the_latest_report(site):
    site.store(report())
    assert "needs a diagnosis" in review(site, report(), diagnosis=" ").text
    site.store(report(revision=2))
    assert "newer report" in review(site, report(), diagnosis="FL").text
    assert review(site, report(), revision=2, sample_accepted=False).status_code == 201


def test_exported_reviews_train_a_model_on_the_corrected_labels(site, flow_model, tmp_path):
    labels = ["NC"] * 6 + ["Local entity"] * 5
    for seed, label in enumerate(labels):
        case = site.scored_case(
            flow_model, f"C{seed:02}", "normal" if label == "NC" else "CLL", seed
        )
        review(site, case, diagnosis="first thought").raise_for_status()
        review(site, case, diagnosis=label).raise_for_status()
    review(site, site.scored_case(flow_model, "rejected"), sample_accepted=False, diagnosis="FL")
    site.scored_case(flow_model, "unreviewed")

    cohort = exported(site, tmp_path / "cohort")

    assert [case.diagnosis for case in cohort] == labels
    original = simulate_case("normal", 0, events=EVENTS)[0]
    np.testing.assert_array_equal(cohort[0].read()[0].events, original.events)
    assert train(cohort).classes == ("NC", "Local entity")


def test_unscored_cases_train_whatever_the_order_of_their_tubes(site, tmp_path):
    orders = [*permutations(range(3)), *permutations(range(3)), (0, 1), (3, 2, 1, 0)]
    for seed, order in enumerate(orders):
        diagnosis = ("normal", "CLL")[seed % 2]
        tubes = [*simulate_case(diagnosis, seed, events=1000), simulate_case("FL", 1, events=50)[0]]
        stored = tuple(
            StoredTube(
                id=str(n),
                description=tubes[n].description,
                chunks=(site.resources.event_store.put(tubes[n].events.astype("<f4").tobytes()),),
            )
            for n in order
        )
        case = report(f"C{seed:02}", status="no_model")
        site.store(case := case.model_copy(update={"tubes": stored, "diagnosis": None}))
        site.review(case, diagnosis=diagnosis)

    cases = exported(site, tmp_path)

    assert len({tuple(stains_of(tube.description) for tube in c.read()) for c in cases}) == 1
    assert [len(tube.events) for tube in cases[-1].read()] == [1000] * 3
    cohort = summarise_cohort(cases)
    assert (len(cohort.cases), cohort.panel.tube_names) == (13, ("1", "2", "3"))
    assert '"C12","The tube with ' in (tmp_path / "left-out.csv").read_text()


def test_an_export_keeps_formulas_as_text_and_names_what_it_left_out(site, flow_model, tmp_path):
    review(site, site.scored_case(flow_model, "=cmd|../x"), diagnosis="@SUM(A1)")
    expired = site.scored_case(flow_model, "+expired", seed=7)
    review(site, expired, diagnosis="FL")
    site.resources.event_store.delete(expired.tubes[0].chunks)
    assert len(exported(site, tmp_path)) == 1
    listed, left_out = (
        list(csv.reader((tmp_path / name).read_text().splitlines()))[1]
        for name in ("manifest.csv", "left-out.csv")
    )
    assert (listed[0], listed[3], left_out[0]) == ("'=cmd|../x", "'@SUM(A1)", "'+expired")


def test_uploaded_files_get_the_same_diagnosis_and_are_not_kept(site, flow_model):
    answer = upload(site, lambda _: {"CASE NUMBER": "U1"}).json()
    assert site.client("reader").get("/api/reports").json() == []
    streamed = site.scored_case(flow_model, "C1").diagnosis
    assert (answer["case_id"], answer["diagnosis"]) == ("U1", streamed.model_dump(mode="json"))


@pytest.mark.parametrize(("screening_tube", "status"), [("1", "complete"), (None, "incomplete")])
def test_an_uploaded_screening_tube_completes_its_case_where_one_is_set(
    site, data_dir, screening_tube, status
):
    screening = Site(data_dir, qc={"screening_tube": screening_tube})
    content = tube_to_fcs(simulate_case("normal", 100, events=EVENTS)[0], {"CASE NUMBER": "U1"})
    answer = screening.client("reviewer").post("/api/upload", files={"files": ("1.fcs", content)})
    assert answer.json()["status"] == status


def test_a_simulated_model_never_scores_an_uploaded_patient(site):
    answer = upload(site, lambda _: {"CASE NUMBER": "U1"}, simulated=False)
    report = answer.json()
    assert (report["diagnosis"], report["model"]) == (None, None)
    assert report["headline"].startswith("No model used: ")
    assert report["overview"]["lineages"]["B"] > 0
    assert "only simulated tubes" in answer.text


def test_one_measured_tube_rules_out_a_simulated_model(flow_model):
    first, *others = (tube.description for tube in simulate_case("CLL", 1, events=100))
    assert choose_model([flow_model], [first, *others]) is flow_model
    measured = first.model_copy(update={"simulated": False})
    assert choose_model([flow_model], [measured, *others]) is None


def test_an_upload_of_mixed_or_damaged_files_names_the_cause(site):
    assert "different cases" in upload(site, lambda n: {"CASE NUMBER": f"U{n}0"}).text
    assert (
        "different patients"
        in upload(site, lambda n: {"PATIENT ID": f"SIM-4711{n}"}, case_id="U").text
    )
    answer = site.client("reviewer").post("/upload", files={"files": ("notes.txt", b"Dear")})
    assert answer.status_code == 422
    assert "notes.txt: " in answer.text


def test_a_typed_id_never_joins_two_cases_without_a_word(site):
    answer = upload(site, lambda n: {"CASE NUMBER": f"U{n}0"}, case_id="U").json()
    assert "different cases (U00, U10, U20)" in str(answer["quality"])
    assert answer["diagnosis"]["trust"] != "confident"


@pytest.mark.parametrize("ids", [("A-101", "B-202"), ("", ""), ("A-101", "A-101")])
def test_under_a_typed_id_a_tube_may_come_twice_only_if_its_files_name_one_case(site, ids):
    files = [
        ("files", (f"tube{number}.fcs", tube_to_fcs(tube, {"CASE NUMBER": own} if own else {})))
        for seed, own in enumerate(ids)
        for number, tube in enumerate(simulate_case("CLL", seed, events=500), start=3 * seed)
    ]
    answer = site.client("reviewer").post("/upload", files=files, data={"case_id": "U"})
    repeated = ids == ("A-101", "A-101")
    assert answer.status_code == (200 if repeated else 422)
    assert ("measured 2 times" if repeated else "may be of different cases") in answer.text


def test_a_typed_id_does_not_join_tubes_measured_months_apart(site):
    files = []
    for tube, month in zip(simulate_case("CLL", 1, events=100), ("JAN", "MAR"), strict=False):
        dated = tube.description.model_copy(update={"acquired": f"15-{month}-2026"})
        files.append(("files", (f"{month}.fcs", tube_to_fcs(Tube(dated, tube.events)))))
    answer = site.client("reviewer").post("/api/upload", files=files, data={"case_id": "U"})
    assert answer.status_code == 422
    assert "never joined" in answer.text


def test_markup_in_a_marker_name_stays_text(site):
    def relabelled(tubes):
        for tube in tubes:
            channels = tuple(
                each.model_copy(update={"label": "<i>&", "marker": "<i>&"})
                if each.marker == "CD23"
                else each
                for each in tube.description.channels
            )
            yield Tube(tube.description.model_copy(update={"channels": channels}), tube.events)

    cohort = simulate_cohort(10, 1, events=EVENTS, mix=MIX)
    model = train(
        [replace(each, read=partial(list, [*relabelled(each.read())])) for each in cohort]
    )
    site.use(model)
    case = site.reported(model, [*relabelled(simulate_case("CLL", 100, events=EVENTS))], "C1")
    axes = {"tube": "1", "x": "<i>&", "y": "CD19"}
    for path in (f"/cases/{case.key}", "/api/reports/C1/plot", "/api/reports/C1/html"):
        text = site.client("reader").get(path, params=axes).text
        assert "&lt;i&gt;&amp;" in text, path
        assert "<i>&" not in text, path
