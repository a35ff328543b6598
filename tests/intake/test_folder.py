import json

from tests.intake.messages import obr, observation, oru, pid, values
from tests.support.command import hemastream, hemastream_json
from tests.support.waiting import wait_until
from tests.tables.forms import workbook

TABLE = b"id,Platelets_G_L\nSIM-7,230\n"


def test_every_format_is_read_whatever_its_name_and_is_live(intake):
    files = [
        TABLE,
        oru(),
        json.dumps(observation()).encode(),
        workbook(A=[["id", "PLT"], ["x", 9]]),
    ]
    with intake.running():
        for number, content in enumerate(files):
            (intake.folder / f"{number}.dat").write_bytes(content)
        wait_until(lambda: len(intake.results()) == 4)
    assert {result.patient.id for result in intake.results()} == {"SIM-7", "SIM-001", "p1", "x"}
    assert not any(result.historical for result in intake.results())


def test_a_writer_that_pauses_within_a_number_is_not_misread(intake):
    with intake.running(patience_seconds=600):
        (intake.folder / "slow.csv").write_bytes(TABLE[:-3])
        (intake.folder / "then.hl7").write_bytes(oru())
        wait_until(intake.results)
        (intake.folder / "slow.csv").write_bytes(TABLE)
        wait_until(lambda: len(intake.results()) == 2)
    assert values(intake.results()[1]) == {"Platelets_G_L": 230}


def test_a_file_without_a_last_line_end_is_read_in_the_end(intake):
    with intake.running(patience_seconds=0.2):
        (intake.folder / "typed.csv").write_bytes(TABLE.rstrip())
        (result,) = wait_until(intake.results)
    assert values(result) == {"Platelets_G_L": 230}
    assert intake.dead_letters() == []


def test_a_bad_row_is_set_aside_with_the_file_and_spares_the_others(intake):
    content = TABLE + b"SIM-8,1,5\nSIM-9,18\n"
    with intake.running():
        (intake.folder / "ward.csv").write_bytes(content)
        (letter,) = wait_until(intake.dead_letters)
    assert (letter.payload, letter.source) == (content, "ward.csv")
    assert "Row 3" in letter.reason
    assert len(intake.results()) == 2


def test_a_refused_file_is_read_again_once_its_site_has_the_code(intake):
    with intake.running(patience_seconds=0.1):
        (intake.folder / "north").mkdir()
        local = oru(pid(), obr(panel="X1"), "OBX|1|NM|W1^Leukocytes||1.9|10*9/L|||||F")
        (intake.folder / "north" / "a.hl7").write_bytes(local)
        assert "site's codes" in wait_until(intake.dead_letters)[0].reason
    with intake.running(sites={"north": {"codes": {"W1": "WBC"}}}):
        assert values(wait_until(intake.results)[0]) == {"WBC_G_L": 1.9}


def test_imported_results_page_nobody_unless_asked(intake, tmp_path):
    old = tmp_path / "old.csv"
    old.write_bytes(TABLE)
    assert hemastream_json("labs", "import", old)[0]["queued"] == 1
    old.write_bytes(TABLE + b"SIM-8,1,5\n")
    refused = hemastream("labs", "import", "--page", old, check=False)
    assert refused.returncode == 1
    assert "Row 3" in refused.stderr
    assert [result.historical for result in intake.results()] == [False]  # The old one waits.
