"""Comments, names and specimens as laboratories word them. All are invented."""

import pytest

from hemastream.labs.intake.vocabulary.findings import auer_rods, is_rejection, is_unclottable
from hemastream.labs.intake.vocabulary.materials import is_blood
from hemastream.labs.intake.vocabulary.spellings import named_test
from hemastream.labs.model import LabModel
from hemastream.labs.table import read_lab_table
from hemastream.labs.values import COLUMNS
from tests.intake.messages import PLATELETS, obr, obx, only, oru, pid, values


@pytest.mark.parametrize(
    "comment",
    [
        "Blasts with no granules and occasional Auer rods",
        "Non-granular blasts showing Auer rods",
        "HLA-DR negative promyelocytes showing Auer rods",
        "Blasts without maturation showing Auer rods",
        "No clumping, Auer rods seen, ?APL or AML",
        "No previous film available and Auer rods are seen",
        "Compared to previous film Auer rods are now seen",
        "Auer rods not seen previously are now present",
        "Auer rods seen at diagnosis are present again",
        "no history of leukaemia shows Auer rods",
        "Auer+",
        "Blasts 40%, Auer (++)",
        "Blasts with ?Auer rods",
        "Auer rods searched for and found",
        "Blasts with Auer rods, neutrophils and platelets are absent",
        "Auer rods: 0-1 per field",
        "Auer rods cannot be excluded",
    ],
)
def test_a_denial_of_something_else_does_not_hide_auer_rods(comment):
    assert auer_rods(comment)


@pytest.mark.parametrize(
    "comment",
    [
        "Auer rods are not definitely seen",
        "Auer rods weren't seen",
        "Auer rods cannot be identified",
        "Auer rods are no longer seen",
        "Auer rods (-)",
        "Auer rods -ve",
        "Auer rods ..... Not seen",
        "Blasts w/o Auer rods",
        "Blasts do not contain Auer rods",
        "No clumps or Auer rods seen",
        "Negative for blasts, dysplasia, and Auer rods",
        "Auer rods, if present, are reported as critical",
        "Critical values include blasts, Auer rods and malaria parasites",
        "R/O Auer rods",
        "?Auer rods please review",
        "Auer rods searched for and not found",
        "Auer rods were looked for but not seen",
        "Auer rods, faggot cells and blasts are not seen",
        "No history of Auer rods",
        "Call Dr Auer +49 30 1234",
    ],
)
def test_denials_and_standing_comments_report_no_auer_rods(comment):
    assert not auer_rods(comment)


@pytest.mark.parametrize(
    ("comment", "rejected"),
    [
        ("Clotted samples may give falsely low platelet counts", False),
        ("Underfilled tubes will be rejected", False),
        ("Haemolysed, clotted or underfilled samples cannot be tested", False),
        ("Recollect of clotted specimen", False),
        ("Not tested due to clotted specimen", True),
        ("Serum (clotted blood)", False),
        ("Serum received, EDTA clotted", True),
        ("No result: clotted", True),
        ("Specimen contains a clot", True),
    ],
)
def test_only_a_comment_on_this_specimen_rejects_it(comment, rejected):
    assert is_rejection(comment) is rejected


@pytest.mark.parametrize(
    "name",
    [
        "Promyelocytes, abnormal",
        "Promyelocytes (atypical)",
        "Abn. promyelo",
        "Hypergranular promyelocytes",
        "atypische Promyelozyten",
        "Promyélocytes anormaux",
    ],
)
def test_promyelocytes_are_known_however_they_are_described(name):
    assert named_test(name)[:2] == ("Promyelocytes", "")


@pytest.mark.parametrize(
    ("specimen", "blood"),
    [
        ("Blood, bone marrow transplant unit", True),
        ("Blood (pre marrow)", True),
        ("Drawn above IV fluid", True),
        ("Blood-stained pleural fluid", False),
        ("Line draw, fluid paused", True),
        ("Line aspirate", True),
        ("Knee aspirate", False),
        ("Drain", False),
        ("Platelet concentrate", False),
    ],
)
def test_the_circumstances_of_a_draw_do_not_change_its_material(specimen, blood):
    assert is_blood(specimen) is blood


@pytest.mark.parametrize("shares", [(60, 0), (0, 60), (60, 2)])
def test_a_second_line_of_promyelocytes_does_not_hide_the_first(shares):
    result = only(oru(pid(), obr(), *(obx("783-1", share, "%") for share in shares)))
    assert [each.value for each in result.observations] == [60]


def test_promyelocytes_counted_without_a_wbc_are_sent_on():
    result = only(oru(pid(), obr(), PLATELETS, obx("26523-1", 8, "10*9/L")))
    assert values(result) == {"Platelets_G_L": 18, "Promyelocytes_G_L": 8}


def test_serum_that_does_not_clot_is_no_clotting_test():
    assert not is_unclottable("Serum sample did not clot")
    assert is_unclottable("Citrate sample did not clot")


@pytest.mark.parametrize(
    ("segment", "added"),
    [
        ("NTE|1||80% abnormal promyelocytes, suspicious for APL", {"Promyelocytes_percent": 80}),
        ("NTE|1||Blasts 5%, promyelocytes 62%", {"Promyelocytes_percent": 62}),
        ("NTE|1||Marrow: 80% promyelocytes", {}),
        ("NTE|1||Previous film, 80% promyelocytes", {}),
        ("NTE|1||More than 10% promyelocytes is telephoned", {}),
        (obx("783-1", 60, "furlongs"), {"Count_unusable": 1}),
        (obx("783-1", 0, "furlongs"), {}),
    ],
)
def test_promyelocytes_outside_a_clean_result_are_still_noticed(segment, added):
    assert values(only(oru(pid(), obr(), PLATELETS, segment))) == {"Platelets_G_L": 18} | added


def test_a_table_that_counts_promyelocytes_without_a_wbc_asks_for_a_look(tmp_path):
    file = tmp_path / "counts.csv"
    file.write_text("id,Platelets (10^9/L),Promyelocytes (10^9/L)\na,140,8\nb,140,0\n")
    rows = [dict(zip(COLUMNS, row, strict=True)) for row in read_lab_table(file).values]
    assert [LabModel.bundled().assess(row).action for row in rows] == ["review_smear", "none"]
