import pytest

from hemastream.errors import InputError
from hemastream.flow.manifest import find_cases, read_manifest
from tests.fcs.files import dataset


@pytest.fixture
def manifest(tmp_path):
    (tmp_path / "fcs").mkdir()
    for name in "abc":
        (tmp_path / "fcs" / f"{name}.fcs").write_bytes(dataset())

    def write(text):
        (tmp_path / "m.csv").write_text(text, encoding="utf-8")
        return tmp_path / "m.csv"

    return write


@pytest.mark.parametrize(
    "text",
    [
        "case_id,tube,file,diagnosis\n01,1,fcs/a.fcs,CLL\n2,1,fcs/c.fcs,FL\n01,2,fcs/b.fcs,CLL\n",
        "\ufeffArchive\n\nDiagnosis;Case ID;File\r\nCLL;01;fcs\\a.fcs\r\n;01;fcs\\b.fcs\r\n;;\r\n"
        "FL;2;fcs\\c.fcs\r\nFL;2;fcs\\c.fcs\r\n",
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(manifest, text):
    cases = read_manifest(manifest(text))
    assert [(c.case_id, c.diagnosis, c.tube_names, len(c.read())) for c in cases] == [
        ("01", "CLL", ("1", "2"), 2),
        ("2", "FL", ("1",), 1),
    ]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("", "lists no cases"),
        ("1,1,fcs/a.fcs,CLL\n1,2,fcs/b.fcs,FL\n", "two diagnoses"),
        ("1,1,fcs/a.fcs,CLL\n1,1,fcs/b.fcs,CLL\n", "two files for one tube"),
        ("1,1,fcs/a.fcs,CLL\n2,1,fcs/a.fcs,CLL\n", "Rows 2 and 3 both list a.fcs"),
        (",1,fcs/a.fcs,CLL\n", "Row 2 .* no case_id"),
        ("1,1,fcs/z.fcs,CLL\n", "z.fcs, which is not there"),
    ],
)
def test_a_contradictory_manifest_is_refused_with_its_cause(manifest, rows, cause):
    with pytest.raises(InputError, match=cause):
        read_manifest(manifest("case_id,tube,file,diagnosis\n" + rows))


def write(folder, name, keywords=None):
    path = folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(dataset(keywords=keywords))
    return path


def test_files_and_folders_are_grouped_alike(tmp_path):
    files = [write(tmp_path, f"{case}/tube{n}.fcs") for case in ("P101", "P102") for n in (1, 2)]
    (tmp_path / "P101" / "._tube1.fcs").write_bytes(b"not a tube")
    for sources in ([tmp_path], files, [tmp_path / "P101", tmp_path / "P102"]):
        assert [(c.case_id, len(c.files)) for c in find_cases(sources)] == [
            ("P101", 2),
            ("P102", 2),
        ]
    assert [case.case_id for case in find_cases([tmp_path / "P101"])] == ["P101"]


def test_a_damaged_file_spoils_only_its_own_case(tmp_path):
    write(tmp_path, "P101.fcs")
    (tmp_path / "P102.fcs").write_bytes(dataset()[:5000])
    sound, damaged = find_cases([tmp_path])
    assert len(sound.read()) == 1
    with pytest.raises(InputError, match=r"P102\.fcs: .* cut short"):
        damaged.read()


def test_two_patients_under_one_case_id_are_not_scored(tmp_path):
    for patient in ("48213", "48214"):
        write(tmp_path, f"{patient}.fcs", {"CASE NUMBER": "C-1042", "PATIENT ID": patient})
    (case,) = find_cases([tmp_path])
    with pytest.raises(InputError, match="different patients"):
        case.read()
