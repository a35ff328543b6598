"""What differs from one sending laboratory to the next."""

from collections.abc import Mapping
from typing import Literal
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, field_validator

from hemastream.labs.intake.vocabulary.findings import is_auer_test
from hemastream.labs.intake.vocabulary.spellings import NamedTest, named_test
from hemastream.labs.intake.vocabulary.units import UNITS, conversion, unit_key
from hemastream.labs.prothrombin import Calibration

IGNORE = "ignore"


class Site(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    authority: str = ""
    """Who issued the patient ids that name no authority themselves."""
    authority_aliases: tuple[str, ...] = ()
    """Its other names, such as its FHIR system, so that all interfaces name one patient."""
    timezone: ZoneInfo | None = None
    """Of times without an offset. By default, this machine's."""
    date_order: Literal["day_first", "month_first"] | None = None
    """Settles dates such as 01/02/2024 when no other date in the table does."""
    codes: dict[str, str] = {}
    """A local code or heading, and its test as a heading would name it, or "ignore"."""
    units: dict[str, str] = {}
    """A local spelling of a unit, and a usual one."""
    prothrombin: Calibration | None = None
    flow_orders: tuple[str, ...] = ()
    """The codes of its orders for flow cytometry. If any are given, other orders are not kept."""

    @field_validator("flow_orders")
    @classmethod
    def _in_any_letter_case(cls, codes: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(code.casefold() for code in codes if code)

    @field_validator("codes")
    @classmethod
    def _name_known_tests(cls, codes: dict[str, str]) -> dict[str, str]:
        for code, name in codes.items():
            named = named_test(name)
            known = named and (not named.unit or conversion(named.test, named.unit))
            if name != IGNORE and not known and not is_auer_test([name]):
                raise ValueError(
                    f"code '{code}' maps to '{name}'. Use '{IGNORE}', 'Auer rods' or one of "
                    f"{', '.join(UNITS)}, with a known unit or none"
                )
        return {code.casefold(): name for code, name in codes.items()}

    @field_validator("units")
    @classmethod
    def _name_known_units(cls, units: dict[str, str]) -> dict[str, str]:
        for local, usual in units.items():
            if not local.strip():
                raise ValueError('give a missing unit with its code, as in PLT = "Platelets (G/L)"')
            if not unit_key(usual) or not any(conversion(test, usual) for test in UNITS):
                raise ValueError(
                    f"unit '{local}' maps to '{usual}'. Use a known one, such as 10^9/L or mg/dL"
                )
        return {unit_key(local) or local: usual for local, usual in units.items()}

    def unit(self, written: str) -> str:
        """The usual spelling of a unit that this site has its own for."""
        return self.units.get(unit_key(written[:80]) or written, written) if self.units else written

    def is_own(self, authority: str) -> bool:
        return bool(authority) and authority in (self.authority, *self.authority_aliases)

    def issuer(self, authority: str) -> str:
        """The one name for the authority that a message gives, or leaves out."""
        return self.authority if not authority or self.is_own(authority) else authority

    def test_named(self, name: str) -> NamedTest | None:
        """The test behind a heading, by this site's codes or the usual spellings."""
        named = named_test(self.codes.get(name.casefold(), name))
        return named and named._replace(unit=self.unit(named.unit))


Sites = Mapping[str, Site]
"""By name. The one called `default` holds for input that names no other."""

NO_SITES: Sites = {}
DEFAULT_SITE = Site.model_construct()


def site_for(sites: Sites, *names: str) -> Site:
    """The site with the first of these names, in any letter case."""
    by_name = {name.casefold(): site for name, site in sites.items()}
    wanted = (name.casefold() for name in (*names, "default"))
    return next((by_name[name] for name in wanted if name in by_name), DEFAULT_SITE)
