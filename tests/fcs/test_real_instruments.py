"""Files that real cytometers wrote."""

import json
import shutil

import numpy as np
import pytest

from hemastream.errors import InputError
from hemastream.flow.fcs import read_tube, tube_to_fcs
from hemastream.flow.fcs.datasets import open_fcs
from hemastream.flow.fcs.reader import read_dataset
from hemastream.flow.linear import linear_events
from hemastream.flow.manifest import find_cases, read_manifest
from hemastream.flow.tube import Tube
from tests.support.command import hemastream_json


@pytest.fixture(scope="module")
def files(outside_data):
    expected = json.loads((outside_data / "fcs" / "expected.json").read_text())
    return {outside_data / "fcs" / name: datasets for name, datasets in expected.items()}


def test_inspect_agrees_with_independent_readers_on_every_file(files):
    printed = hemastream_json("flow", "inspect", *files)
    expected = [dataset for datasets in files.values() for dataset in datasets]
    assert len(files) == 23
    for seen, wanted in zip(printed, expected, strict=True):
        channels = seen["channels"]
        assert seen["events"] == wanted["events"], seen["file"]
        assert [c["name"] for c in channels] == [name.strip() for name in wanted["names"]]
        assert [c["label"] for c in channels] == [label.strip() for label in wanted["labels"]]
        assert [c["median"] for c in channels] == pytest.approx(wanted["medians"], 1e-6, 1e-4)


@pytest.mark.parametrize("kept", [0, 0.001, 0.1, 0.3, 0.5, 0.75, 0.9, 0.99, 0.999])
@pytest.mark.parametrize("zero_filled", [False, True])
def test_a_partial_copy_is_refused_unless_every_event_is_there(files, kept, zero_filled):
    for path in files:
        content = path.read_bytes()
        partial = content[: int(len(content) * kept)].ljust(len(content) * zero_filled, b"\0")
        try:
            tube = read_tube(partial)
        except InputError:
            continue
        whole = read_tube(content)
        assert tube.description == whole.description, path.name
        # A few zeros at the very end could be a measurement.
        assert np.array_equal(tube.events[:-1], whole.events[:-1]), path.name


def test_a_copy_with_a_hole_in_its_events_is_refused(files):
    for path in files:
        with open_fcs(path) as file:
            hole = file.datasets[-1].position + 4096
        content = path.read_bytes()
        with pytest.raises(InputError, match="zeros"):
            read_tube(content[:hole] + bytes(4096) + content[hole + 4096 :])


def test_compensating_an_lmds_raw_events_gives_the_instruments_own_result(outside_data):
    with open_fcs(outside_data / "fcs" / "beckman_fc500_10bit.lmd") as file:
        theirs, ours = (linear_events(read_dataset(file, each)) for each in file.datasets)
    for column in (2, 3):
        bright = theirs[:, column] > 1
        ratio = ours[bright, column] / 1024 / theirs[bright, column]
        assert np.mean(np.abs(ratio - 1) < 0.03) > 0.98


@pytest.mark.parametrize(
    ("name", "compensation", "stains"),
    [
        ("beckman_navios_header_fakedata.lmd", "applied", "CD103 CD23 CD19 CD22 CD45"),
        ("beckman_fc500_10bit.lmd", "needed", "CD3 CD4"),
        ("beckman_xl_system2.lmd", "applied", "CD41 CD7 CD45 CD33"),
        ("bd_diva_bcell.fcs", "needed", "CD20 CD10 CD45 CD34 SYTO41 CD19 CD38"),
        ("bd_canto_itn.fcs", "absent", "CD8 CD69 CD4 CD3 HLA-DR"),
        ("bd_accuri_c6plus.fcs", "needed", "FL1 FL2 FL3 FL4"),
        ("miltenyi_fcs31.fcs", "unusable", "FL2 FL4 FL7"),
    ],
)
def test_stains_and_compensation_are_understood(outside_data, name, compensation, stains):
    description = read_tube(outside_data / "fcs" / name).description
    assert description.compensation == compensation
    assert [c.marker for c in description.channels if c.role == "fluorescence"] == stains.split()


@pytest.mark.parametrize("name", ["bd_diva_bcell.fcs", "bd_canto2_fcs3.fcs"])
def test_a_file_saved_compensated_with_its_matrix_is_not_compensated_again(outside_data, name):
    raw = read_tube(outside_data / "fcs" / name)
    saved = tube_to_fcs(Tube(raw.description, linear_events(raw)))
    assert raw.description.compensation == "needed"
    assert read_tube(saved).description.compensation == "applied"


@pytest.mark.parametrize("cohort", ["flowcap-aml", "optimalflow"])
def test_each_file_of_a_cohort_is_its_own_case_named_after_it(outside_data, cohort):
    folder = outside_data / "cohorts" / cohort / "fcs"
    names = sorted(case.case_id for case in find_cases([folder]))
    assert names == sorted(path.stem for path in folder.iterdir())


def test_a_folder_for_each_case_names_the_cases(outside_data, tmp_path):
    listed = read_manifest(outside_data / "cohorts" / "flowcap-aml" / "labels.csv")
    for case in listed:
        (tmp_path / case.case_id).mkdir()
        shutil.copy(case.files[0], tmp_path / case.case_id / f"{case.tube_names[0]}.fcs")
    assert {case.case_id for case in find_cases([tmp_path])} == {case.case_id for case in listed}
