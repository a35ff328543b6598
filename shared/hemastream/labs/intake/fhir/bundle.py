"""FHIR R4 JSON as a set of resources that refer to each other."""

import re
from typing import Any

import orjson

from hemastream.errors import InputError

Json = dict[str, Any]

MAX_DOCUMENT_BYTES = 64 * 2**20
MAX_BUNDLE_DEPTH = 8

_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:\[\s*)?\{")
_LINE_BETWEEN_OBJECTS = re.compile(rb"\}[ \t\r]*\n\s*\{")
_LITERAL = re.compile(r"(?:(.*)/)?([A-Z][A-Za-z]+/[^/]+)(?:/_history/[^/]+)?")
_REFERENCES = (
    *("subject", "encounter", "specimen", "result", "hasMember"),
    *("basedOn", "requester", "practitioner", "serviceProvider", "partOf"),
)


def is_json(data: bytes) -> bool:
    return _START.match(data) is not None


def parse_json(data: bytes) -> object:
    """One JSON value, or a list of them from newline-delimited JSON."""
    if len(data) > MAX_DOCUMENT_BYTES:
        raise InputError(f"The JSON is larger than {MAX_DOCUMENT_BYTES >> 20} MiB. Split it.")
    text, lines = _LINE_BETWEEN_OBJECTS.subn(b"},\n{", data.removeprefix(b"\xef\xbb\xbf"))
    try:
        return orjson.loads(b"[" + text + b"]" if lines else text)
    except orjson.JSONDecodeError as error:
        raise InputError(f"The JSON is broken or incomplete: {error}.") from None


def child(node: Json, name: str) -> Json:
    """An element, empty if it is absent or of the wrong type; likewise the next two."""
    value = node.get(name)
    return value if isinstance(value, dict) else {}


def children(node: Json, name: str) -> list[Json]:
    value = node.get(name)
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, dict)]


def string(node: Json, name: str) -> str:
    value = node.get(name)
    return str(value).strip() if isinstance(value, str | int | float) else ""


def codes_of(concept: Json) -> list[str]:
    """A CodeableConcept's codes, or its text if it has none."""
    codes = [string(coding, "code") for coding in children(concept, "coding")]
    return [code for code in (*codes, "" if any(codes) else string(concept, "text")) if code]


def names_of(concept: Json) -> list[str]:
    displays = [string(coding, "display") for coding in children(concept, "coding")]
    return [name for name in (*displays, string(concept, "text")) if name]


def literal(reference: Json) -> tuple[str, str]:
    """The server's address, if given, and `Type/id`. Both are empty for `urn:` and `#` forms."""
    parts = _LITERAL.fullmatch(string(reference, "reference")[:500])
    return (parts[1] or "", parts[2]) if parts else ("", "")


class Bundle:
    """The resources of one Bundle, or a single resource. References resolve only within it."""

    def __init__(
        self, entries: list[tuple[str, Json]], empty_entries: list[tuple[str, str]]
    ) -> None:
        self._entries = entries
        self.empty_entries = empty_entries
        """The address and the request's method of each entry that holds no resource."""
        self.resources = [resource for _, resource in entries]
        self._urls = {id(resource): url for url, resource in entries}
        self._named: dict[str, Json] = {}
        for url, resource in entries:
            self._named[f"{string(resource, 'resourceType')}/{string(resource, 'id')}"] = resource
            self._named[url] = resource
        self._named.pop("", None)
        self._parents = {
            id(member): parent
            for parent in self.resources
            for reference in children(parent, "result") + children(parent, "hasMember")
            if (member := self.resolve(reference))
        }

    def of_type(self, kind: str) -> list[Json]:
        return [each for each in self.resources if each.get("resourceType") == kind]

    def address(self, resource: Json) -> tuple[str, str]:
        """Its server, if stated, and its `Type/id`, if it has an id."""
        server, name = literal({"reference": self._urls[id(resource)]})
        own_id = string(resource, "id")[:64]
        return server, f"{string(resource, 'resourceType')}/{own_id}" if own_id else name

    def including(self, resources: list[Json]) -> "Bundle":
        entries = list(self._entries)
        for resource in resources:
            entries += _with_contained("", resource, scope=len(entries))
        return Bundle(entries, self.empty_entries)

    def resolve(self, reference: Json) -> Json:
        target = string(reference, "reference")
        return self._named.get(target) or self._named.get(literal(reference)[1]) or {}

    def lineage(self, resource: Json) -> list[Json]:
        """The resource, then the panels and the report that hold it."""
        line = [resource]
        while len(line) < MAX_BUNDLE_DEPTH and (parent := self._parents.get(id(line[-1]))):
            line.append(parent)
        return line


def bundles_in(document: object) -> list[Bundle]:
    top = children({"top": document}, "top")
    if not top or not all(string(resource, "resourceType") for resource in top):
        raise InputError("The JSON is not a FHIR resource: it has no resourceType.")
    return _bundles([{"resource": resource} for resource in top], depth=0)


def _bundles(entries: list[Json], depth: int) -> list[Bundle]:
    if depth > MAX_BUNDLE_DEPTH:
        raise InputError(f"Bundles are nested more than {MAX_BUNDLE_DEPTH} deep.")
    found: list[Bundle] = []
    own: list[tuple[str, Json]] = []
    empty: list[tuple[str, str]] = []
    for entry in entries:
        url, resource = string(entry, "fullUrl"), child(entry, "resource")
        if resource.get("resourceType") == "Bundle":
            found += _bundles(children(resource, "entry"), depth + 1)
        elif resource:
            own += _with_contained(url, resource, scope=len(own))
        else:
            request = child(entry, "request")
            address = url if _LITERAL.fullmatch(url[:500]) else string(request, "url")
            empty.append((address, string(request, "method")))
    return [Bundle(own, empty), *found]


def _with_contained(url: str, resource: Json, scope: int) -> list[tuple[str, Json]]:
    """Lift contained resources out, under names that no other container can share."""
    contained = children(resource, "contained")
    for holder in (resource, *contained) if contained else ():
        references = [each for name in _REFERENCES for each in children(holder, name)]
        references += [child(each, "location") for each in children(holder, "location")]
        for reference in references:
            if (target := string(reference, "reference")).startswith("#"):
                reference["reference"] = f"{scope}{target}"
    lifted = [(f"{scope}#{string(inner, 'id')}", inner | {"id": ""}) for inner in contained]
    return [(url, resource), *lifted]
