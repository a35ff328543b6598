"""Messages as the other services would send them."""

from datetime import UTC, datetime

from hemastream.flow.report import wording
from hemastream.flow.report.findings import Findings
from hemastream_schemas.alerts import Alert, AlertEvent
from hemastream_schemas.assessments import Assessment
from hemastream_schemas.base import Patient, content_id
from hemastream_schemas.cases import StoredTube
from hemastream_schemas.codec import encode
from hemastream_schemas.dead_letters import DeadLetter
from hemastream_schemas.diagnoses import Diagnosis, Quality, QualityFinding, TubeQuality
from hemastream_schemas.drafts import LightChains
from hemastream_schemas.reports import Report
from hemastream_schemas.scores import AdmissionScored
from hemastream_schemas.topics import TOPIC_OF
from hemastream_schemas.tubes import TubeDescription

NOW = datetime.now(UTC)
APL_VALUES = {
    "age": 42,
    "WBC_G_L": 1.8,
    "Monocytes_G_L": 0.05,
    "Lymphocytes_G_L": 0.7,
    "Platelets_G_L": 18,
    "MCV_fL": 88,
    "MCHC_g_L": 355,
    "LDH_UI_L": 420,
    "Fibrinogen_g_L": 0.9,
    "PT_percent": 55,
}


def assessment(action="apl_alert"):
    return Assessment(
        values=APL_VALUES,
        probabilities={"ALL": 0.02, "AML": 0.08, "APL": 0.9},
        subtype="APL",
        outlier=False,
        leukaemia_probability=0.8,
        apl="suspected" if action == "apl_alert" else "not_excluded",
        action=action,
        contributions={kind: dict.fromkeys(APL_VALUES, 0.123456) for kind in ("ALL", "AML", "APL")},
        reasons=("Fibrinogen and platelets are low.",),
        model="0" * 64,
    )


def score(patient="SIM-001", revision=1, action="none", at=NOW, **fields):
    return AdmissionScored(
        id=content_id("score", patient, revision),
        admission_id=content_id("admission", patient),
        patient=Patient(id=patient),
        revision=revision,
        assessment=assessment(action),
        received_at=at,
        **fields,
    )


def alert(
    patient="SIM-001", revision=1, action="apl_alert", status="open", at=NOW, detail="", **fields
):
    what = "raised" if revision == 1 else "updated"
    return Alert(
        id=content_id("alert", patient, revision),
        alert_id=content_id("alert", patient),
        admission_id=content_id("admission", patient),
        patient=Patient(id=patient),
        revision=revision,
        action=action,
        status=status,
        assessment=assessment(action),
        next_step="Ask for an urgent smear.",
        raised_at=at,
        events=(AlertEvent(id=content_id(patient, revision), what=what, at=at, detail=detail),),
        **fields,
    )


def report(
    case_id="CASE-1",
    revision=1,
    trust="confident",
    atypical=False,
    patient=None,
    chunks=(),
    at=NOW,
    status="complete",
):
    findings = (QualityFinding(check="strangeness", reason="Odd."),) if atypical else ()
    checked = TubeQuality(tube="1", events=9000, strangeness=1, limit=2, findings=findings)
    description = TubeDescription(channels=(), events=0, compensation="applied")
    return Report(
        id=content_id("report", case_id, revision),
        case_id=case_id,
        revision=revision,
        patient=Patient(id=patient) if patient else None,
        status=status,
        tubes=(StoredTube(id="1", description=description, chunks=chunks),),
        model=None,
        quality=Quality(tubes=(checked,)),
        received_at=at,
        diagnosis=Diagnosis(
            label="MCL",
            normal=False,
            trust=trust,
            probabilities={"MCL": 0.9, "NC": 0.1},
            self_competence=0.9,
            vote_trust=trust,
            votes=(),
            populations=(),
            model="0" * 64,
        ),
        headline="Abnormal",
        summary="Abnormal. A CD5-positive B-cell population.",
        simulated=True,
    )


def letter(message, stage="aipal-scorer", at=NOW, reason="It could not be scored."):
    return DeadLetter.of(
        encode(message),
        stage=stage,
        reason=reason,
        failed_at=at,
        topic=TOPIC_OF[type(message)].name,
        subject=message.key,
    )


def normal_report(case_id="CASE-1", restricted=False, **fields):
    """The model is confident of it, even if its B cells are light-chain restricted."""
    base = report(case_id, **fields)
    chains = LightChains(
        tube="1", events=900, kappa_share=0.9, lambda_share=0.1, ratio=9, restriction="kappa"
    )
    findings = Findings(light_chains=chains if restricted else None)
    diagnosis = base.diagnosis.model_copy(update={"label": "NC", "normal": True})
    base = base.model_copy(update={"diagnosis": diagnosis, "light_chains": findings.light_chains})
    headline = wording.headline(base, findings)
    return base.model_copy(update={"headline": headline, "summary": f"{headline}. Its details."})
