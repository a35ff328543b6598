"""The LOINC codes of the tests that we read.

This material contains content from LOINC (http://loinc.org). LOINC is copyright ©
Regenstrief Institute, Inc. and the Logical Observation Identifiers Names and Codes (LOINC)
Committee and is available at no cost under the license at http://loinc.org/license.
LOINC® is a registered United States trademark of Regenstrief Institute, Inc.

Look-alikes are absent on purpose: control PT, fibrinogen antigen, counts in other fluids, the
three-part differential, and 6302-4 and 3289-6, which a site must confirm as Quick %.
"""

from hemastream.labs.intake.vocabulary.spellings import NamedTest

_CODES = {
    ("age", ""): "30525-0 21612-7 29553-5 35659-2",
    ("WBC", ""): "6690-2 804-5 26464-8 49498-9 12227-5 33256-9",
    ("Platelets", ""): "777-3 778-1 26515-7 49497-1 74464-9 97995-5 107193-5",
    ("MCV", ""): "787-2 30428-7",
    ("MCHC", ""): "786-4 28540-3 59467-1",
    ("Hb", ""): "718-7 20509-6 30313-1 30350-3 59260-0",
    ("Neutrophils", "G/L"): "751-8 753-4 26499-4",
    ("Neutrophils", "%"): "770-8 23761-0 26511-6",
    ("Segmented", "G/L"): "768-2 30451-9",
    ("Segmented", "%"): "769-0 32200-8 26505-8",
    ("Bands", "G/L"): "763-3 26507-4",
    ("Bands", "%"): "764-1 35332-6 26508-2",
    ("Lymphocytes", "G/L"): "731-0 732-8 26474-7",
    ("Lymphocytes", "%"): "736-9 737-7 26478-8",
    ("Monocytes", "G/L"): "742-7 743-5 26484-6",
    ("Monocytes", "%"): "5905-5 744-3 26485-3",
    ("Blasts", "G/L"): "708-8 30376-8 30444-4",
    ("Blasts", "%"): "709-6 26446-5 30445-1",
    ("Promyelocytes", "G/L"): "781-5 26523-1",
    ("Promyelocytes", "%"): "783-1 26524-9",
    ("LDH", ""): "2532-0 14804-9 14805-6",
    ("Fibrinogen", ""): "3255-7 48664-7 30902-1",
    ("PT", "%"): "5894-1",
    ("PT", "s"): "5902-2 5964-2",
    ("INR", ""): "6301-6 34714-6 46418-0 38875-1",
}

LOINC = {
    code: NamedTest(test, implies=kind)
    for (test, kind), codes in _CODES.items()
    for code in codes.split()
}

AUER_RODS = "11281-3"

BLOOD_COUNT_PANELS = ("58410-2", "57021-8", "24317-0")
