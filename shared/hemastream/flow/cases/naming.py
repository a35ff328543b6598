"""Tells the part of a typed name that is one patient's from what many patients' names share."""

import re

_FLAGS = re.IGNORECASE | re.VERBOSE
_MONTH = r"""(?: jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec )
    (?: r?uary | ch | il | [ey] | ust | (?:t?em|o)ber )?"""
_DATE = rf"""
    (?:19|20)\d\d (?: [-._/](?:0?[1-9]|1[0-2])[-._/]\d\d? | (?:0[1-9]|1[0-2])[0-3]\d )
  | \d\d?[-./]\d\d?[-./](?:19|20)?\d\d | \d\d?:\d\d(?::\d\d)?
  | (?:\d\d?\W?)? {_MONTH} (?:\W?(?:20)?\d\d)?
  | (?:mon|tues|wednes|thurs|fri|satur|sun|to)day | morning | afternoon"""
_GROUP = r"""
    tube | panel | well | plate | rack | carousel | batch | run | week | day | ward | group | data
  | exp(?:eriment)? | export | inbox | archive | fcs | lmd | file | flow | new | untitled | trial
  | study | navios | gallios | canto | lyric | (?:dx|cyto)flex | lymphoma | leuka?emia
  | screen(?:ing)? | B?-?NHL | MRD"""
# An archive's `CLL 12` is one patient, and its `CLL` many.
_DISEASE = r"(?:CLL | MBL | HCL | MCL | MZL | LPL | FL | AML | normal) (?![\W_]*\d{1,3}(?!\d))"
_MATERIAL = r"(?:peripheral\W)?blood | (?:bone[\W_]*)?marrow | PB | BM | KM | CSF | LN"
_SHARED = re.compile(
    rf"""(?<![^\W_]) (?: {_DATE} | (?:{_GROUP})s? (?:[\W_]*(?:20\d\d|\d{{1,3}}))?
      | {_DISEASE} | {_MATERIAL} | specimen (?:[\W_]*0\d\d(?:_\d)?)? | \d\d?\W?colou?rs?
      | sample | patient$ | test
    ) (?![^\W_])""",
    _FLAGS,
)
_COUNTER = re.compile(
    r"""\d{0,3} | 20\d\d(?:\ [01]\d)?
    | [x\ ]*(?P<digit>\d)(?:[x\ ]|(?P=digit))*  # blanked out, as in XX00-0000""",
    _FLAGS,
)
_DEFAULT_ID = re.compile(
    r"""(?:specimen|sample|patient|test) (?:[\W_]*(?:id|name))? [\W_]*\d{1,3}
    | [A-P]\d\d?  # a well""",
    _FLAGS,
)
_NUMBERED_SAMPLE = re.compile(r"(?:sample|test)[\W_]*\d+", _FLAGS)
_TUBE = re.compile(
    r"[\W_]* (?<![a-z]) tube[\W_]*(?:\d{1,3}|[a-z]) (?:_\d{3})? (?![^\W_])",
    _FLAGS,
)
_LIKELY_TUBE = re.compile(
    r"""(?:^|[\W_]+)
    (?: (?:t|panel)[\W_]*0?\d | LST | ALOT | B-?CLPD(?:[\W_]*\d)? | [BT][\W_]*cells? )
    (?![^\W_])""",
    _FLAGS,
)
_AFTER_ACCESSION = re.compile(r"^([a-z]{0,3}\d{2,4}[-.a-z]\d{5,}) [\W_]+ [a-z]?\d$", _FLAGS)
_WORD = re.compile(r"[\W_]*([^\W_]+)")


def is_particular(name: str) -> bool:
    """Whether a file's or folder's name says more than a date, batch, disease or material does."""
    return bool(_NUMBERED_SAMPLE.fullmatch(name)) or not _COUNTER.fullmatch(_own_words(name))


def is_an_id(text: str) -> bool:
    """A keyword's value must hold a number of its own, which no instrument filled in."""
    own = _own_words(text)
    return (
        any(character.isdigit() for character in own)
        and not _COUNTER.fullmatch(own)
        and not _DEFAULT_ID.fullmatch(own)
    )


def without_tube(name: str) -> str:
    """`P203_Tube1_CD5` and `P203_T2` are `P203`. Empty if the name is only that of a tube."""
    rest = _TUBE.sub("", name).strip(" _-.")
    bare = _without_stains(_LIKELY_TUBE.sub("", rest)).strip(" _-.")
    bare = _AFTER_ACCESSION.sub(r"\1", bare)
    # `Smith_T1` and `Smith_T2` may as well be two of a doctor's patients.
    return bare if not bare or _own_number(bare) else rest


def _own_number(name: str) -> bool:
    return is_particular(name) and any(character.isdigit() for character in name)


def _own_words(text: str) -> str:
    return " ".join(_WORD.findall(_without_stains(_SHARED.sub(" ", text))))


def _without_stains(text: str) -> str:
    # The settings import this module, and no lab command should wait for the FCS reader to load.
    from hemastream.flow.fcs.markers import antigens_in

    def is_stain(word: str) -> bool:
        return bool(antigens_in(word)) and not re.search(r"(?<!\d)0|\d{4}", word)

    return _WORD.sub(lambda found: "" if is_stain(found[1]) else found[0], text)
