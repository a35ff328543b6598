"""The units that each test may come in. A unit that is not understood is never guessed.

Units are read per test and not by UCUM, as feeds do not follow it: `G/L` is 10^9/L for cells
but grams for haemoglobin, and `K/uL` is not kelvin.

To add a unit, put its spelling beside its factor in the test's entry of `UNITS`. A new word for an
amount or a volume goes in `_CELLS`, `_GRAMS`, `_ENZYME_UNITS` or `_LITRES`, and serves every test.
"""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple, TypeVar

from hemastream.arrays import Floats

Values = TypeVar("Values", float, Floats)


class Conversion(NamedTuple):
    """The unit decides what a value is: monocytes are a count or a share, PT seconds or %."""

    quantity: str
    factor: float

    def apply(self, values: Values) -> Values:
        """One value or a column in the canonical unit, without the noise of binary fractions."""
        scaled = values * self.factor
        return round(scaled, 9) if isinstance(scaled, float) else scaled.round(9)


@lru_cache(maxsize=4096)
def unit_key(unit: str) -> str:
    """`x10^9/L`, `10*9/l`, `1E09/L` and `10⁹ per litre` are one unit."""
    # A micro sign from a Latin-1 sender arrives as the replacement character.
    text = re.sub("â?[μ\ufffd]|micro|mc(?=l)", "u", unicodedata.normalize("NFKC", unit).casefold())
    text = re.sub(r"\.([a-z]+)-1", r"/\1", re.sub(r"(?<=%)\{\w*\}", "", text))
    text = re.sub(r"(?<![a-z])(per|of|cells?|cel|c[eé]lulas|zellen|rbc)(?![a-z])", "", text)
    text = re.sub(r"(?<![a-z])(gms?|gr|grams?)(?![a-z])", "g", re.sub("lit(re|er)s?", "l", text))
    text = re.sub(r"[^\w%]|_", "", re.sub("percent(age)?|pct|prozent", "%", text))
    text = re.sub(r"^x?(10(e|exp|s)|1?e)0?(?=[1-9])|^x?10(0(?=[1-9]))?", "10", text)
    return re.sub("c(u|ubic)?mm|mmcu?", "mm3", text)


def _powers(spellings: dict[int, str]) -> dict[str, int]:
    return {unit_key(word): power for power, words in spellings.items() for word in words.split()}


# A concentration is an amount over a volume, and each is a power of ten.
_LITRES = _powers({0: "L", -1: "dL 100mL", -3: "mL cc", -6: "uL mm3", -9: "nL"})
_CELLS = {f"10{power}": power for power in range(2, 13)} | _powers(
    {
        0: "# 1",
        2: "100",
        3: "1000 K th tho thou thous thousand thousands ths thsd thsn Tsd mil mille miles",
        5: "lakh lakhs lac lacs",
        6: "Mpt Mio million",
        9: "G Gpt giga bil bill billion Mrd",
    }
)
_GRAMS = _powers({0: "g", -3: "mg", -6: "ug"})
_ENZYME_UNITS = _powers({0: "U IU UI IE E unit units IntUnit IntUnits", -3: "mU mIU mUI"})


def _concentrations(quantity: str, amounts: dict[str, int], powers: range) -> dict[str, Conversion]:
    """Each amount over each volume that is one of `powers` of ten away from `quantity`'s unit.

    Any other is a slip, such as 10^9/uL for cells or mg/dL for haemoglobin.
    """
    return {
        amount + volume: Conversion(quantity, 10.0 ** (above - below))
        for amount, above in amounts.items()
        for volume, below in _LITRES.items()
        if above - below in powers
    }


def _units(quantity: str, spellings: dict[float, str]) -> dict[str, Conversion]:
    return {
        unit_key(unit): Conversion(quantity, factor)
        for factor, units in spellings.items()
        for unit in units.split()
    }


def _counts(name: str) -> dict[str, Conversion]:
    billions = {amount: power - 9 for amount, power in _CELLS.items()}
    units = _concentrations(f"{name}_G_L", billions, range(-3, 3))
    # 10^3/mL is nearly always 10^3/uL whose micro sign was lost.
    return {key: to for key, to in units.items() if to.factor == 1 or not key.endswith("ml")}


def _cells(name: str) -> dict[str, Conversion]:
    shares = "% /100WBC /100WBCs /100leukocytes %WBC %WBCs %leukocytes"
    return _counts(name) | _units(f"{name}_percent", {1: shares, 100: "fraction"})


def _haemoglobin(quantity: str) -> dict[str, Conversion]:
    return _concentrations(quantity, _GRAMS, range(2)) | _units(
        quantity, {10: "g%", 16.11: "mmol/L"}
    )


_INR = _units("INR", {1: "INR"})
_AGES = {
    1: "{} years year yrs yr y a ans Jahre años anni",
    1 / 12: "months month mo",
    7 / 365.25: "weeks week wk",
    1 / 365.25: "days day d",
}
UNITS = {
    "age": _units("age", _AGES),
    "WBC": _counts("WBC"),
    "Platelets": _counts("Platelets"),
    "Neutrophils": _cells("ANC"),
    "Segmented": _cells("Segmented"),
    "Bands": _cells("Bands"),
    "Lymphocytes": _cells("Lymphocytes"),
    "Monocytes": _cells("Monocytes"),
    "Blasts": _cells("Blasts"),
    "Promyelocytes": _cells("Promyelocytes"),
    "Hb": _haemoglobin("Hb_g_L"),
    "MCHC": _haemoglobin("MCHC_g_L") | _units("MCHC_g_L", {10: "%"}),
    "MCV": _units("MCV_fL", {1: "fL femtolitre u3 um3 cu_um cu_microns cubic_microns"}),
    "Fibrinogen": _concentrations("Fibrinogen_g_L", _GRAMS, range(-3, 2))
    | _units("Fibrinogen_g_L", {0.01: "mg%"}),
    "LDH": _concentrations("LDH_UI_L", _ENZYME_UNITS, range(1))
    | _units("LDH_UI_L", {60: "ukat/L umol/(s*L) umol/L/s", 0.06: "nkat/L"}),
    "PT": _units("PT_percent", {1: "%"})
    | _units("PT_s", {1: "s sec secs second seconds second(s) sek seg secondes Sekunden"})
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
