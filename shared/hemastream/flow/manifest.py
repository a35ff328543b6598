"""Cases on disk: those that a manifest lists, or those found in files and folders."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from os.path import commonpath
from pathlib import Path, PurePath
from unicodedata import normalize

from hemastream.errors import InputError
from hemastream.flow.cases.grouping import FoundFile, LabelledCase, group_files, read_named
from hemastream.flow.cases.identity import DEFAULT_RULES, IdentityRules, names_only_a_tube
from hemastream.flow.cases.samples import JOIN_DAYS
from hemastream.flow.fcs import SUFFIXES
from hemastream.flow.tube import Tube
from hemastream.tables import Table, heading_key, read_table

__all__ = ["LabelledCase", "find_cases", "is_cytometer_file", "read_manifest"]

_HEADINGS = {
    "case_id": ("case_id", "case", "sample_id", "accession", "id"),
    "file": ("file", "file_name", "file_path", "path", "fcs", "fcs_file"),
    "tube": ("tube", "tube_name", "tube_id", "tube_number"),
    "diagnosis": ("diagnosis", "label", "class"),
}
_KNOWN_HEADINGS = {
    heading_key(heading) for spellings in _HEADINGS.values() for heading in spellings
}


def is_cytometer_file(path: PurePath) -> bool:
    """By its name. Hidden files, such as the `._` twins that macOS leaves, are not."""
    return path.name.lower().endswith(SUFFIXES) and not path.name.startswith(".")


def find_cases(
    paths: Sequence[Path], rules: IdentityRules = DEFAULT_RULES, join_days: float = JOIN_DAYS
) -> list[LabelledCase]:
    """The cases in any mixture of manifests, FCS or LMD files, and folders of such files."""
    listed: list[LabelledCase] = []
    loose: dict[Path, PurePath] = {}
    for path in paths:
        if path.is_dir():
            loose |= _files_in(path)
        elif is_cytometer_file(path) or _begins_as_fcs(path):
            loose[path] = PurePath(path.name)
        else:
            listed += read_manifest(path)
    files = (FoundFile(path, name, rules) for path, name in _told_apart(loose).items())
    return [*listed, *group_files(files, join_days)]


def read_manifest(path: Path) -> list[LabelledCase]:
    """A table of `case_id,tube,file,diagnosis`, with paths relative to it, one row per tube.

    `tube` and `diagnosis` may be left out, and a case's diagnosis need stand only once.
    """
    table = read_table(path, lambda cell: heading_key(cell) in _KNOWN_HEADINGS)
    if table.faults:
        raise InputError(f"{path.name}: {table.faults[0]}")
    if not len(table):
        raise InputError(f"{path.name} lists no cases.")
    cases: dict[str, list[_Row]] = {}
    first_use: dict[Path, _Row] = {}
    for row in _rows(table, path.parent):
        earlier = first_use.setdefault(row.file, row)
        if earlier is row:
            cases.setdefault(row.case_id, []).append(row)
        elif (earlier.case_id, earlier.tube, earlier.diagnosis) != row.content:
            raise InputError(f"Rows {earlier.number} and {row.number} both list {row.file.name}.")
    return [_listed_case(case_id, rows) for case_id, rows in cases.items()]


@dataclass(frozen=True)
class _Row:
    number: int
    case_id: str
    file: Path
    tube: str
    diagnosis: str

    @property
    def content(self) -> tuple[str, str, str]:
        return self.case_id, self.tube, self.diagnosis


def _rows(table: Table, folder: Path) -> Iterator[_Row]:
    columns = {name: table.column(*spellings) for name, spellings in _HEADINGS.items()}
    for name in ("case_id", "file"):
        if columns[name] is None:
            raise InputError(f"The manifest has no column {name}: {', '.join(table.headings)}.")
    cells = (column or [""] * len(table) for column in columns.values())
    for number, case_id, file, tube, diagnosis in zip(table.row_numbers, *cells, strict=True):
        if not case_id or not file:
            raise InputError(
                f"Row {number} of the manifest has no {'file' if case_id else 'case_id'}."
            )
        path = folder / file.replace("\\", "/")
        if not path.is_file():
            raise InputError(f"Row {number} of the manifest lists {path}, which is not there.")
        tube = normalize("NFKC", tube).removesuffix(".0")
        yield _Row(number, normalize("NFC", case_id), path, tube, normalize("NFKC", diagnosis))


def _listed_case(case_id: str, rows: list[_Row]) -> LabelledCase:
    diagnoses = {row.diagnosis.casefold(): row.diagnosis for row in rows if row.diagnosis}
    if len(diagnoses) > 1:
        raise InputError(f"Case {case_id} has two diagnoses: {' and '.join(diagnoses.values())}.")
    names = tuple(row.tube or str(position) for position, row in enumerate(rows, start=1))
    if len(set(names)) < len(names):
        numbers = ", ".join(str(row.number) for row in rows)
        raise InputError(f"Case {case_id} has two files for one tube, in rows {numbers}.")
    files = tuple(row.file for row in rows)
    return LabelledCase(case_id, "".join(diagnoses.values()), names, partial(_read, files), files)


def _read(files: Sequence[Path]) -> list[Tube]:
    return [read_named(file, file) for file in files]


def _begins_as_fcs(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(re.match(rb"FCS\d\.\d", file.read(6)))


def _files_in(folder: Path) -> dict[Path, PurePath]:
    files = sorted(path for path in folder.rglob("*") if is_cytometer_file(path) and path.is_file())
    if not files:
        raise InputError(f"There is no .fcs or .lmd file in {folder}.")
    return {path: path.relative_to(folder) for path in files}


def _told_apart(files: dict[Path, PurePath]) -> dict[Path, PurePath]:
    """Each file once, with as much of its path as says whose it is."""
    names = {path.resolve(): name for path, name in files.items()}
    roots = {path: path.parents[len(name.parts) - 1] for path, name in names.items()}
    if len(set(roots.values())) > 1:
        shared = commonpath(list(roots.values()))
        return {path: path.relative_to(shared) for path in names}
    if all(names_only_a_tube(name) and len(name.parts) == 1 for name in names.values()):
        return {path: PurePath(path.parent.name, name) for path, name in names.items()}
    return names
