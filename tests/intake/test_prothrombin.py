import tomllib

import numpy as np
import pytest

from hemastream.errors import InputError
from hemastream.labs.intake.vocabulary.site import Site
from hemastream.labs.prothrombin import Curve, estimate_quick, fit_curve
from hemastream.labs.table import read_lab_table
from hemastream.labs.values import INDEX
from tests.intake.messages import obr, obx, only, oru, pid, values
from tests.support.command import hemastream

CURVE = Curve(slope=0.02, intercept=-0.01)
CALIBRATION = {"inr": CURVE}


def test_a_fit_recovers_the_curve_despite_a_cap_at_100_and_a_mistyped_pair():
    inr = np.linspace(0.85, 3, 60)
    quick = np.minimum(CURVE.quick(inr).round(), 100)
    quick[30] = 93
    fit = fit_curve(inr, quick)
    np.testing.assert_allclose(fit.curve.quick(inr), CURVE.quick(inr), atol=1)


@pytest.mark.parametrize(
    ("inr", "quick", "cause"),
    [
        (np.linspace(1, 3, 10), np.linspace(95, 20, 10), "20 usable pairs"),
        (np.linspace(1, 1.1, 30), np.linspace(99, 85, 30), "below 60%"),
        (np.linspace(1, 3, 30), np.linspace(20, 95, 30), "check the columns"),
    ],
)
def test_pairs_that_fix_no_curve_are_refused(inr, quick, cause):
    with pytest.raises(InputError, match=cause):
        fit_curve(inr, quick)


def test_an_estimate_falls_as_the_inr_rises_and_stays_possible():
    quick = estimate_quick(np.linspace(0.1, 50, 500))
    assert (np.diff(quick) <= 0).all()
    assert 2 <= quick.min() < quick.max() <= 150


def test_a_calibrated_inr_gives_a_marked_quick_with_its_bound_reversed():
    result = only(oru(pid(), obr(), obx("6301-6", ">^3", "", kind="SN")), prothrombin=CALIBRATION)
    quick = result.observations[1]
    assert (quick.analyte, quick.comparator, quick.value) == ("PT_percent", "<", 20)
    assert "calibration" in quick.note


def test_cancelling_the_inr_cancels_its_quick():
    result = only(oru(pid(), obr(), obx("6301-6", "", "", "X")), prothrombin=CALIBRATION)
    assert values(result) == {"INR": None, "PT_percent": None, "No_clot": None}


def test_a_measured_quick_is_never_replaced():
    table = read_lab_table(b"INR,PT (%)\n1.5,61\n1.5,\n", Site(prothrombin=CALIBRATION))
    assert table.values[:, INDEX["PT_percent"]].tolist() == [61, 50]
    assert list(table.converted) == [1]


def test_the_command_prints_settings_that_reproduce_a_real_analyser(outside_data):
    printed = hemastream("labs", "calibrate-pt", outside_data / "labs/pt-inr-pairs-tongji.csv")
    calibration = Site(**tomllib.loads(printed.stdout)["intake"]["sites"]["default"]).prothrombin
    assert calibration.inr.quick(1.5) == pytest.approx(55, abs=1)
    assert calibration.seconds.quick(13.9) == pytest.approx(91, abs=2)
