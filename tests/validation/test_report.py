import csv
import json
import math
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from hemastream.validation.charts import chart, draw_confusion, legend, panels
from hemastream.validation.report import ReportItem, ValidationReport

AWKWARD = ["<script>x</script>", "=1+1", r"$\nonsense$", "_hidden", "淋巴瘤"]


@chart
def labelled(labels):
    figure, [axes] = panels(1, height=4)
    draw_confusion(axes, np.eye(len(labels), dtype=int), labels)
    legend(figure, {label: axes.plot([])[0] for label in labels})
    return figure


@pytest.fixture
def folder(tmp_path):
    data = pd.DataFrame({"group": AWKWARD, "f1": [0.5, math.nan, 1, 1, 1]})
    data = data.assign(f1_low=0.25, f1_high=0.75)
    items = [
        ReportItem("table", AWKWARD[0], AWKWARD[0], data),
        ReportItem("drawn", "Drawn", "", data, labelled([*AWKWARD, "bell\a"])),
    ]
    ValidationReport("Title", {"File": AWKWARD[0]}, {}, {"All": items}, AWKWARD).write(tmp_path)
    return tmp_path


def test_users_text_stays_text_in_the_page_the_chart_and_the_spreadsheet(folder):
    assert "<script" not in (folder / "report.html").read_text("utf-8")
    drawn = list(ElementTree.parse(folder / "report-figures/drawn.svg").getroot().itertext())
    assert [drawn.count(label) for label in AWKWARD] == [3] * len(AWKWARD)
    rows = list(csv.reader((folder / "report-figures/table.csv").read_text("utf-8").splitlines()))
    assert rows[2][:2] == ["'=1+1", ""]


def test_the_page_needs_no_other_file_and_shows_intervals_beside_their_values(folder):
    page = (folder / "report.html").read_text("utf-8")
    assert set(re.findall(r'(?:src|href)="(data:|.)', page)) == {"data:"}
    assert "0.500 <small>[0.250, 0.750]" in page


def test_the_json_has_a_version_and_null_for_what_is_missing(folder):
    document = json.loads((folder / "report.json").read_bytes())
    assert document["format_version"] == 1
    assert document["figures"]["table"]["rows"][1][:2] == ["=1+1", None]


def test_a_new_report_leaves_none_of_an_earlier_ones_figures(folder):
    ValidationReport("Title", {}, {}, {}).write(folder)
    assert not list((folder / "report-figures").iterdir())
