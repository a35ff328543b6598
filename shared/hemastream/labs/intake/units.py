"""The units that each test may come in. A unit that is not listed is never guessed.

Units are looked up per test and not by UCUM, as feeds do not follow it: `G/L` is 10^9/L
for cells but grams for haemoglobin, and `K/uL` is not kelvin.
"""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple


class Conversion(NamedTuple):
    """The unit decides what a value is: monocytes are a count or a share, PT seconds or %."""

    quantity: str
    factor: float


@lru_cache(maxsize=4096)
def unit_key(unit: str) -> str:
    """`x10^9/L`, `10*9/l` and `10⁹ per L` are one unit."""
    # A micro sign from a Latin-1 sender arrives as the replacement character.
    text = re.sub("â?[μ\ufffd]|micro|mc(?=l)", "u", unicodedata.normalize("NFKC", unit).casefold())
    text = re.sub(r"\.([a-z]+)-1", r"/\1", re.sub(r"(?<=%)\{\w*\}", "", text))
    text = re.sub(r"(?<![a-z])(per|cells?|zellen)(?![a-z])", "", text)
    text = re.sub(r"[^\w%]|_", "", re.sub("percent(age)?|pct", "%", text))
    return re.sub(r"^x?10(e|exp)?(?=\d)", "10", re.sub("cu?mm|mmcu", "mm3", text))


def _units(quantity: str, spellings: dict[float, str]) -> dict[str, Conversion]:
    return {
        unit_key(unit): Conversion(quantity, factor)
        for factor, units in spellings.items()
        for unit in units.split()
    }


_THOUSANDS = " ".join(
    f"{thousand}/{volume}"
    for thousand in ("10^3", "1000", "x1000", "K", "th", "thou", "thous", "thousand", "ths", "Tsd")
    for volume in ("uL", "mm3")
)
_COUNT = {
    1: f"10^9/L G/L Gpt/L giga/L bil/L /nL {_THOUSANDS}",
    0.001: "/uL /mm3 Mpt/L 10^6/L",
    10: "10^4/uL",
}
_SHARE: dict[float, str] = {1: "% /100WBC /100WBCs %WBC", 100: "fraction"}
# "gm/L" is absent, because without its punctuation it is g/mL.
_HAEMOGLOBIN = {1: "g/L", 10: "g/dL gm/dL g/100mL g%", 16.11: "mmol/L"}
_INR = _units("INR", {1: "INR"})


def _cells(name: str) -> dict[str, Conversion]:
    return _units(f"{name}_G_L", _COUNT) | _units(f"{name}_percent", _SHARE)


UNITS = {
    "age": _units(
        "age", {1: "{} years year yrs yr y a ans Jahre años anni", 1 / 12: "months month mo"}
    )
    | _units("age", {7 / 365.25: "weeks wk", 1 / 365.25: "days d"}),
    "WBC": _units("WBC_G_L", _COUNT),
    "Platelets": _units("Platelets_G_L", _COUNT),
    "Neutrophils": _cells("ANC"),
    "Segmented": _cells("Segmented"),
    "Bands": _cells("Bands"),
    "Lymphocytes": _cells("Lymphocytes"),
    "Monocytes": _cells("Monocytes"),
    "Blasts": _cells("Blasts"),
    "Promyelocytes": _cells("Promyelocytes"),
    "Hb": _units("Hb_g_L", _HAEMOGLOBIN),
    "MCHC": _units("MCHC_g_L", _HAEMOGLOBIN) | _units("MCHC_g_L", {10: "%"}),
    "MCV": _units("MCV_fL", {1: "fL femtolitre femtoliter u3 um3 cu_um"}),
    "Fibrinogen": _units(
        "Fibrinogen_g_L", {1: "g/L mg/mL", 0.01: "mg/dL mg% mg/100mL", 0.001: "mg/L"}
    ),
    "LDH": _units(
        "LDH_UI_L",
        {1: "U/L IU/L UI/L IE/L E/L unit/L units/L", 60: "ukat/L umol/(s*L)", 0.06: "nkat/L"},
    ),
    "PT": _units("PT_percent", {1: "%"})
    | _units("PT_s", {1: "s sec secs second seconds sek"})
    | _INR,
    "INR": _INR | _units("INR", {1: "{} 1 ratio"}),
}
"""By test, then by `unit_key`."""
_WHOLE = {units.get(unit_key("/uL")) for units in UNITS.values()} - {None} | {("LDH_UI_L", 1)}


def conversion(test: str, unit: str) -> Conversion | None:
    return UNITS[test].get(unit_key(unit[:80]))


def is_whole(test: str, unit: str) -> bool:
    """Whether results in this unit have no decimals, so that `1,234` can only be 1234."""
    return conversion(test, unit) in _WHOLE


def is_flag(text: str) -> bool:
    """Whether what follows a number only says that it is high, low or critical."""
    return re.fullmatch(r"[(\[]?(HH?|LL?|[*!↑↓+-]*)[*!]?[)\]]?", text) is not None
