import pytest
from pydantic import ValidationError

from hemastream.labs.intake.vocabulary.loinc import AUER_RODS, LOINC
from hemastream.labs.intake.vocabulary.site import Site
from hemastream.labs.intake.vocabulary.spellings import is_known_heading, named_test
from hemastream.labs.intake.vocabulary.units import conversion
from hemastream.tables.numbers import read_number

NAMES = {
    "WBC": "White Blood Cells|WBC Count|Auto WBC|WHITE BLOOD CELL COUNT|WBC x 1000|B-Leukocyter"
    "|Leukocytes [#/volume] in Blood by Automated count|Total Leucocyte Count (TLC)|WBC, corrected",
    "Platelets": "Platelet Count|PlateletCount|PLT-F|PLT-O(10^3/uL)|Platelets, optical|PLT CT"
    "|Platelets (G/L) [normal 150-400]"
    "|Numération plaquettaire|platelets x 1000|Platelet count, citrated blood",
    "Fibrinogen": "Fibrinogen, Functional|Fibrinogen (Clauss)|Clauss fibrinogen|Fibrinogen Lvl"
    "|Fibrinogen [Mass/volume] in Platelet poor plasma by Coagulation assay|P-Fibrinogen",
    "INR": "INR(PT)|PT - INR|PT/INR|INR, POC|International Normalized Ratio (INR)",
    "PT": "Prothrombin Time (PT)|PROTIME|PT, patient|Prothrombin time (INR)",
    "LDH": "Lactate Dehydrogenase (LD)|LD, Total|Lactate dehydrogenase, serum",
    "Neutrophils": "NEUT%(%)|NEUT#(10^3/uL)|NE#|#NEUT|%NEUT|-polys|NEUTROPHILS RELATIVE PERCENT"
    "|Neutrophils/100 leukocytes in Blood by Manual count|Absolute Neutrophil Count (ANC)|NeutAbs",
    "Lymphocytes": "Lymphs (Absolute)|Lymphocytes, Percent|LY%|LYMp|Lymph # (Auto)",
    "Blasts": "Myeloblasts|Blasts, manual (%)|Peripheral blood blasts|PB blasts %",
    "Promyelocytes": "Abnormal promyelocytes|Atypical promyelocytes %",
    "MCHC": "Mean Corp Hgb Conc|MCHC [Mass/volume] by Automated count",
    "MCV": "Erythrocyte mean corpuscular volume [Entitic volume] by Automated count",
    "age": "Patient age|Age in years|Pt age",
}
LOOK_ALIKES = (
    "Fibrinogen antigen|Fibrinogen Ag (g/L)|Fibrinogen degradation products|PT control|Control PT"
    "|Mean normal PT|PTT|PT ratio|Immature platelet fraction|Platelets, immature|Platelet Smear"
    "|Platelet volume|Mean platelet volume|Large Platelets|Platelet Clumps|PLT Clumps?|Blasts?"
    "|WBC, CSF|WBC, Ascites|Urine WBC|WBC-BF(10^3/uL)|WBC Casts|UWBC|Leukocyte esterase|LY-X"
    "|[NEUT#&(10^3/uL)]|NE-SSC|Atypical Lymphocytes|Lymphocytes, atypical|Hemoglobin A1c|Hb F (%)"
    "|Free hemoglobin|Plasma hemoglobin|MCH|Mean corpuscular hemoglobin|LDL|LD, Body Fluid|FIB-4"
    "|Bone marrow blasts|Absolute CD4 Count|Gestational age|Plasma cells|White|Month|Blood"
)


@pytest.mark.parametrize("test", NAMES)
def test_qualifiers_do_not_hide_a_test(test):
    read = {
        name: is_known_heading(name) and named_test(name).test for name in NAMES[test].split("|")
    }
    assert read == dict.fromkeys(read, test)


def test_a_look_alike_is_never_taken():
    assert list(filter(is_known_heading, LOOK_ALIKES.split("|"))) == []


@pytest.mark.parametrize(
    ("test", "units", "factor"),
    [
        ("WBC", "1E03/mm3|10*6/mL|x10E9/L|E9/l|10^09/L|K/cumm|x1000/µL|mil/mm³|10*3{cells}/uL", 1),
        ("WBC", "1/uL|{cells}/uL|#/mm3|cells/cu.mm|10*6/L|per microlitre", 0.001),
        ("WBC", "10*2/uL|x100/uL|10^8/L", 0.1),
        ("Platelets", "10^4/uL|10*10/L", 10),
        ("Platelets", "lakhs/cumm|10^5/uL", 100),
        ("Hb", "gm/L|mg/mL|grams per litre", 1),
        ("Hb", "gm %|gms/dl|g/100 mL", 10),
        ("LDH", "mU/mL|[IU]/L|m[IU]/mL|Units/L", 1),
        ("Fibrinogen", "mg/dL|mg/100mL|mg%", 0.01),
        ("WBC", "10^3/mL|10^9/uL|10^3/L|10^6/uL|10^12/L|x10/uL|/L|/hpf|%|", None),
        ("Hb", "mg/dL|g/mL|%", None),
    ],
)
def test_a_unit_is_an_amount_over_a_volume_unless_it_is_a_likely_slip(test, units, factor):
    found = {unit: (to := conversion(test, unit)) and to.factor for unit in units.split("|")}
    assert found == dict.fromkeys(found, factor)


@pytest.mark.parametrize("decimal", [None, ".", ","])
def test_lakhs_are_read(decimal):
    assert read_number("1,24,000", decimal).value == 124_000


def test_every_loinc_code_has_its_check_digit():
    for code in (*LOINC, AUER_RODS):
        digits = [int(digit) for digit in reversed(code.replace("-", ""))]
        assert (sum(digits[::2]) + sum(sum(divmod(2 * d, 10)) for d in digits[1::2])) % 10 == 0, (
            code
        )


def test_a_site_can_name_its_own_units():
    site = Site(units={"Tys/µl": "10^3/uL"})
    assert site.unit("tys/uL") == site.test_named("PLT [tys/µl]").unit == "10^3/uL"
    assert site.unit("g/L") == "g/L"
    with pytest.raises(ValidationError, match="Use a known one"):
        Site(units={"tys/ul": "many"})
