"""Input past the stated limits, given to the commands under a cap on memory."""

import resource
import zipfile

import openpyxl

from benchmarks.measuring import duration, run_measured, scratch
from hemastream.flow.fcs import tube_to_fcs
from hemastream.flow.simulation import simulate_case
from tests.support.command import HEMASTREAM

MEMORY_CAP_BYTES = 2**30


def cap_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))


def oversized_inputs(folder):
    """Each as the command's first two words, and the file."""
    tube = tube_to_fcs(simulate_case("normal", 0, events=1000)[0], {})
    for name, start in (("huge.fcs", tube), ("huge.csv", b"id,WBC_G_L\n")):
        with (folder / name).open("wb") as file:
            file.write(start)
            file.truncate(5 * 2**30)
    (folder / "rows.csv").write_bytes(b"id,WBC_G_L\n" + b"1,2\n" * 3_000_000)
    (folder / "columns.csv").write_bytes(b"id,WBC_G_L" + b",x" * 1_000_000 + b"\n1,2\n")
    (folder / "nested.json").write_bytes(b'{"entry":[' * 500_000 + b"]}" * 500_000)
    (folder / "long.hl7").write_bytes(b"MSH|^~\\&|LIS||||||ORU^R01|1|P|2.5\r" + b"OBX|1\r" * 10**7)
    openpyxl.Workbook().save(folder / "packed.xlsx")
    with (
        zipfile.ZipFile(folder / "packed.xlsx", "a", zipfile.ZIP_DEFLATED) as workbook,
        workbook.open("xl/sharedStrings.xml", "w") as part,
    ):
        for _ in range(1500):
            part.write(b" " * 2**20)
    for file in sorted(folder.glob("*.*")):
        yield (*(("flow", "inspect") if file.suffix == ".fcs" else ("labs", "score")), file)


if __name__ == "__main__":
    with scratch() as folder:
        for *command, file in oversized_inputs(folder):
            seconds, memory, said = run_measured(
                HEMASTREAM, *command, file, check=False, preexec_fn=cap_memory
            )
            assert said.startswith("Error:"), said
            print(f"{file.name}: {duration(seconds)}, {memory:.0f} MB. {said.strip()[-110:]}")
