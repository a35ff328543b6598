"""Finds every key under which the audit log may hold a patient, each with what it stands for.

It errs towards too many: an audit that leaves somebody out is worse than a long one.
"""

import re
from collections.abc import Collection

from sqlalchemy import Connection, select

from hemastream_schemas.base import Patient, case_key
from hemastream_schemas.scores import AdmissionScored
from hemastream_services.console.store.labs.alerts import scores_with_id
from hemastream_services.console.store.labs.merges import records_of
from hemastream_services.console.store.tables import (
    VOID,
    admissions,
    cases,
    dead_letters,
    merges,
    reports,
)

Subjects = dict[str, str]


def subjects_of_case(case_id: str) -> Subjects:
    return {case_key(case_id): f"case {case_id}"}


def subjects_of_patient(connection: Connection, patient_id: str, authority: str | None) -> Subjects:
    """Their records, cases and dead letters. With no authority, of everyone who has the id."""
    named = Patient(id=patient_id, authority=authority or "")
    records = {named.key: _described(named)}
    if authority is None:
        records = _records_with_id(connection, patient_id) | records
    for key in list(records):
        records = dict.fromkeys(records_of(connection, key), "merged record") | records
    # Cytometer files seldom name an authority, so a case without one may be this patient's.
    their_cases = _cases_of(connection, {*records, Patient(id=patient_id).key})
    return _letters_naming(connection, patient_id) | their_cases | records


def _described(patient: Patient) -> str:
    return f"patient {patient.id}" + (f" ({patient.authority})" if patient.authority else "")


def _records_with_id(connection: Connection, patient_id: str) -> Subjects:
    in_reports = select(cases.c.patient_key).where(cases.c.patient_id == patient_id)
    found = dict.fromkeys(filter(None, connection.scalars(in_reports)), f"patient {patient_id}")
    patients = [score.patient for score in scores_with_id(connection, patient_id)]
    # A record that was merged away keeps only its key, so the survivors' authorities are tried.
    survivors = select(admissions.c.value).where(
        admissions.c.standing > VOID, admissions.c.patient_key.in_(select(merges.c.survivor_key))
    )
    scores = map(AdmissionScored.model_validate_json, connection.scalars(survivors))
    authorities = {score.patient.authority for score in scores}
    patients += [Patient(id=patient_id, authority=authority) for authority in authorities]
    return found | {patient.key: _described(patient) for patient in patients}


def _cases_of(connection: Connection, patient_keys: Collection[str]) -> Subjects:
    """Those of which any revision named the patient."""
    ever_theirs = select(reports.c.case_key).where(reports.c.patient_key.in_(patient_keys))
    case_ids = connection.scalars(select(cases.c.case_id).where(cases.c.case_key.in_(ever_theirs)))
    return {key: about for each in case_ids for key, about in subjects_of_case(each).items()}


def _letters_naming(connection: Connection, patient_id: str) -> Subjects:
    """Input that could not be read has no patient key, so its text is searched for the id."""
    letter = dead_letters.c
    as_a_word = re.compile(rb"(?<![A-Za-z0-9])%b(?![A-Za-z0-9])" % re.escape(patient_id.encode()))
    unkeyed = select(letter.id, letter.source, letter.reason, letter.payload).where(
        letter.subject == ""
    )
    found = {
        row.id: f"dead letter {row.id[:12]}"
        for row in connection.execute(unkeyed.execution_options(yield_per=20))
        if as_a_word.search(f"{row.source} {row.reason} ".encode() + row.payload)
    }
    of_cases = select(letter.subject, letter.case_id).where(
        letter.patient_id == patient_id, letter.subject != "", letter.case_id.is_not(None)
    )
    return found | {key: f"case {case_id}" for key, case_id in connection.execute(of_cases)}
