"""The orders in an HL7 v2 message, and what each says of its specimen."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from hemastream.labs.intake.accounting.ledger import NotPatientBlood
from hemastream.labs.intake.hl7.syntax import Segment
from hemastream.labs.intake.results.raw import coded_test
from hemastream.labs.intake.vocabulary.findings import is_rejection, is_wrong_patient
from hemastream.labs.intake.vocabulary.loinc import BLOOD_COUNT_PANELS
from hemastream.labs.intake.vocabulary.materials import Material, material_of
from hemastream.labs.intake.vocabulary.site import Site
from hemastream.labs.intake.vocabulary.spellings import NamedTest
from hemastream.labs.intake.vocabulary.status import read_status
from hemastream.labs.intake.vocabulary.units import UNITS

_CLOTTING_TIME = ["PT", "INR"]
_COAGULATION = [*_CLOTTING_TIME, "Fibrinogen"]
_BLOOD_COUNT = [test for test in UNITS if test not in ("age", "LDH", *_COAGULATION)]
_PANELS = {
    **dict.fromkeys((*BLOOD_COUNT_PANELS, "CBC", "CBCD", "FBC", "NFS", "BB"), _BLOOD_COUNT),
    **dict.fromkeys(("COAG", "COAGS", "DIC"), _COAGULATION),
    **dict.fromkeys(("PT", "PTINR", "PT/INR"), _CLOTTING_TIME),
}
_BLOOD_COUNT_NAME = re.compile(r"(?i)\b(?:cbc|fbc|blood count|h[aeé]+mogram+e?)\b|blutbild")
_CONTROL_ROLES = ("Q", "C", "E", "F", "O", "R", "V")
"""HL7 table 0369: controls, calibrators and proficiency tests."""
_MAX_REMARK = 1_000
_NO_REASON = ("", "N", "NA", "N/A", "NO", "NONE", "OK", "0")


class Result(NamedTuple):
    obx: Segment
    notes: list[str]


@dataclass
class Order:
    request: Segment
    specimen: Segment
    results: list[Result] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def specimen_id(self) -> str:
        specimen, request = self.specimen, self.request
        return specimen.text(2, 2) or specimen.text(2) or request.text(3) or request.text(2)

    @property
    def is_cancelled(self) -> bool:
        return read_status(self.request.text(25)) == "cancelled"

    @property
    def is_rejected(self) -> bool:
        """By SPM-21, the reason for a rejection, or SPM-24, the specimen's condition."""
        specimen = self.specimen
        if not (specimen.raw(21) or specimen.raw(24)):
            return False
        reason = specimen.text(21) or specimen.text(21, 2)
        conditions = (each.text(part) for each in specimen.repeats(24) for part in (1, 2))
        return reason.upper() not in _NO_REASON or any(map(is_rejection, conditions))

    def material(self) -> Material | None:
        """By SPM-4, else OBR-15."""
        if self.specimen.raw(4):
            kind = self.specimen.field(4)
            texts = kind.text(2), kind.text(5), kind.text(9)
            if stated := material_of((kind.text(1), kind.text(4)), texts):
                return stated
        if self.request.raw(15):
            source = self.request.field(15)
            if stated := material_of((source.text(1),), (source.text(1, 2),)):
                return stated
        return None

    def not_patient_blood(self) -> NotPatientBlood | None:
        role = self.specimen.text(11) or self.request.text(15, 7)
        if role in _CONTROL_ROLES or "QC" in (self.specimen.text(4), self.request.text(4)):
            return "control"
        return "other_fluid" if self.material() == "other_fluid" else None

    def panel(self) -> list[str]:
        """The tests of the panel that was ordered, if we know it."""
        ordered = self.request.field(4)
        by_code = (_PANELS.get(ordered.text(part).upper()) for part in (1, 4))
        by_name = _BLOOD_COUNT if _BLOOD_COUNT_NAME.search(ordered.text(2)) else []
        return next(filter(None, by_code), by_name)

    def ordered_tests(self, site: Site) -> list[NamedTest]:
        """What a cancellation refers to. Other orders may share its number.

        Those are void too if the blood was somebody else's.
        """
        remarks = [
            line for obx, notes in self.results for line in (obx.prose(5)[:_MAX_REMARK], *notes)
        ]
        if self.is_cancelled and is_wrong_patient("\n".join((*self.notes, *remarks))):
            return list(map(NamedTest, UNITS))
        if panel := self.panel():
            return list(map(NamedTest, panel))
        named = coded_test((self.request.text(4), self.request.text(4, 4)), site)
        if named and named.test in _CLOTTING_TIME:
            return list(map(NamedTest, _CLOTTING_TIME))
        return [named] if named else []


@dataclass
class PatientGroup:
    identity: Segment
    stay: Segment
    """PV1."""
    orders: list[Order] = field(default_factory=list)
    requests: list[Segment] = field(default_factory=list)
    """ORC and OBR."""
    diagnoses: list[Segment] = field(default_factory=list)
    merges: list[Segment] = field(default_factory=list)

    @property
    def visit(self) -> str:
        return self.stay.text(19)

    def note(self, segment: Segment) -> None:
        match segment.name:
            case "PV1":
                self.stay = segment
            case "DG1":
                self.diagnoses.append(segment)
            case "MRG":
                self.merges.append(segment)
            case "ORC" | "OBR":
                self.requests.append(segment)


def patient_groups(segments: list[Segment]) -> list[PatientGroup]:
    header = segments[0]
    absent = Segment([""], header.marks)
    # OUL^R22 and R23 describe a specimen before its orders; the others, after each order.
    specimen_leads = header.text(9) == "OUL" and header.text(9, 2) in ("R22", "R23")
    groups, leading = [PatientGroup(absent, absent)], absent
    order: Order | None = None
    notes: list[str] = []
    for segment in segments:
        name = segment.name
        if name == "OBR" or (name == "OBX" and order is None):
            # Notes that come before any order go with the first.
            notes = [] if order else notes
            order = Order(segment if name == "OBR" else absent, leading, notes=notes)
            groups[-1].orders.append(order)
        match name:
            case "OBX" if order:
                notes = []
                order.results.append(Result(segment, notes))
            case "NTE":
                notes.append(segment.prose(3))
            case "PID":
                groups.append(PatientGroup(segment, absent))
                leading, order, notes = absent, None, []
            case "PV1" | "ORC" | "OBR" | "DG1" | "MRG":
                groups[-1].note(segment)
            case "SPM" if specimen_leads:
                leading, order, notes = segment, None, []
            case "SPM" if order and order.specimen is absent:
                order.specimen, notes = segment, order.notes
    return groups if groups[0].orders else groups[1:]
