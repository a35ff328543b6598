"""Reads a report's page as a row of paragraphs, tables and plots. No text is left out."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from html.parser import HTMLParser
from itertools import groupby

_SVG = re.compile(r"<svg\b.*?</svg>", re.DOTALL)
_BACKGROUND = re.compile(r"background:\s*(#[0-9a-fA-F]{6})")
_VOID = {"br", "hr", "img", "link", "meta"}
_INLINE = {"a", "b", "br", "code", "em", "i", "small", "span", "strong", "sub", "sup", "time"}
_BOLD = {"b", "strong", "dd", "th"}
_ON_ONE_LINE = {"chips", "counts", "facts", "order"}
_SEPARATOR = "\xa0\xa0·  "


@dataclass(frozen=True)
class Run:
    text: str
    bold: bool = False
    colour: str = ""


@dataclass(frozen=True)
class Paragraph:
    runs: Sequence[Run]
    tag: str
    classes: frozenset[str]
    bullet: str = ""


@dataclass(frozen=True)
class Cell:
    text: str
    bold: bool
    is_number: bool
    columns: int


@dataclass(frozen=True)
class Table:
    rows: Sequence[Sequence[Cell]]


@dataclass(frozen=True)
class Plot:
    svg: str
    caption: str = ""


@dataclass(frozen=True)
class Group:
    """What belongs together, such as a finding or a population with its plots."""

    blocks: Sequence["Block"]
    classes: frozenset[str]


Block = Paragraph | Table | Plot | Group


@dataclass
class _Element:
    tag: str
    attributes: dict[str, str]
    children: list["_Element | str"] = field(default_factory=list)

    @property
    def classes(self) -> frozenset[str]:
        return frozenset(self.attributes.get("class", "").split())

    @property
    def elements(self) -> list["_Element"]:
        return [child for child in self.children if isinstance(child, _Element)]

    def all(self, tag: str) -> Iterator["_Element"]:
        for child in self.elements:
            yield from [child] if child.tag == tag else child.all(tag)


class _Tree(HTMLParser):
    """Each plot stays as it was written, since HTML's parser would lower the case of its names."""

    def __init__(self, page: str) -> None:
        super().__init__()
        self.root = _Element("", {})
        self._open, self._plots = [self.root], iter(_SVG.findall(page))
        self.feed(_SVG.sub("<svg></svg>", page))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        stated = {name: value or "" for name, value in attrs}
        element = _Element(tag, {"source": next(self._plots)} if tag == "svg" else stated)
        self._open[-1].children.append(element)
        if tag not in _VOID:
            self._open.append(element)

    def handle_endtag(self, tag: str) -> None:
        if tag == self._open[-1].tag:
            self._open.pop()

    def handle_data(self, data: str) -> None:
        self._open[-1].children.append(data)


def read_blocks(page: str) -> list[Block]:
    return [block for body in _Tree(page).root.all("body") for block in _blocks(body)]


def _blocks(element: _Element, inherited: frozenset[str] = frozenset()) -> Iterator[Block]:
    classes = element.classes | inherited
    if element.tag == "svg":
        yield Plot(element.attributes["source"])
    elif element.tag == "figure":
        yield from (Plot(svg.attributes["source"], _text(element)) for svg in element.all("svg"))
    elif element.tag == "table":
        yield Table([list(map(_cell, row.elements)) for row in element.all("tr")])
    elif classes & _ON_ONE_LINE:
        yield Paragraph(list(_on_one_line(element))[1:], element.tag, classes)
    elif element.tag in ("ul", "ol"):
        for number, item in enumerate(element.elements, start=1):
            bullet = f"{number}." if element.tag == "ol" else "•"
            yield Paragraph(_tidied(_runs(item)), item.tag, classes, bullet)
    elif classes & {"finding", "panel"}:
        yield Group(list(_contents(element, classes)), classes)
    else:
        yield from _contents(element, classes)


def _contents(element: _Element, classes: frozenset[str]) -> Iterator[Block]:
    def is_inline(child: _Element | str) -> bool:
        return isinstance(child, str) or child.tag in _INLINE

    for inline, children in groupby(element.children, is_inline):
        part = replace(element, children=list(children))
        if not inline:
            for child in part.elements:
                yield from _blocks(child, classes & {"quiet"})
        elif runs := _tidied(_runs(part)):
            yield Paragraph(runs, element.tag, classes)


def _on_one_line(element: _Element) -> Iterator[Run]:
    """A count is not parted from its name, nor a marker from its intensity."""
    space = "\xa0" if element.classes & {"chips", "counts"} else " "
    for item in element.elements:
        yield Run(_SEPARATOR)
        yield from (replace(run, text=run.text.replace(" ", space)) for run in _tidied(_runs(item)))


def _runs(element: _Element, bold: bool = False) -> Iterator[Run]:
    bold |= element.tag in _BOLD
    swatch = _BACKGROUND.search(element.attributes.get("style", ""))
    if swatch:
        yield Run("● ", colour=swatch[1])
    if element.tag not in _INLINE or element.tag == "br":
        yield Run("\n" if element.tag == "br" else " ")
    # The page keeps the line breaks of what a person typed.
    spaces = r"[^\S\n]+" if "typed" in element.classes else r"\s+"
    for child in element.children:
        if isinstance(child, str):
            yield Run(re.sub(spaces, " ", child, flags=re.ASCII), bold)
        else:
            yield from _runs(child, bold)


def _tidied(runs: Iterator[Run]) -> list[Run]:
    """Without a space at the start of a line, or after another."""
    kept: list[Run] = []
    for run in runs:
        follows_space = not kept or kept[-1].text[-1] in " \n"
        if text := run.text.lstrip(" ") if follows_space else run.text:
            kept.append(replace(run, text=text))
    return kept


def _text(element: _Element) -> str:
    return "".join(run.text for run in _tidied(_runs(element))).strip()


def _cell(element: _Element) -> Cell:
    bold = any(run.bold for run in _runs(element))
    columns = int(element.attributes.get("colspan", 1))
    return Cell(_text(element), bold, "number" in element.classes, columns)
