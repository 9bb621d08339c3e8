"""The KRM Functions wire format: a ResourceList goes in, and items and results come out."""

from __future__ import annotations

from dataclasses import dataclass

from podshed.errors import PodshedError
from podshed.functions.protocol.calls import Result
from podshed.render.resources import Resource, from_output
from podshed.yamltext.nodes import Map, Node, at, is_null, list_at, text_at
from podshed.yamltext.reader import Warn, read_documents
from podshed.yamltext.writer import write_documents

_OUTPUT = "the function's output"
_MAX_SHOWN_CHARACTERS = 8000


@dataclass(frozen=True)
class Finding:
    """One entry of `results`."""

    severity: str
    message: str
    place: str

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.severity, self.place, self.message]))


def request(resources: list[Resource], config: Map | None) -> bytes:
    document: Map = {
        "apiVersion": "config.kubernetes.io/v1",
        "kind": "ResourceList",
        "items": [resource.annotated() for resource in resources],
    }
    if config is not None:
        document["functionConfig"] = config
    return write_documents([document], comments=True)


def response(
    result: Result,
    sent: list[Resource],
    warn: Warn,
    *,
    validator: bool = False,
    kpt: bool = False,
    folder: str = "",
) -> list[Resource]:
    """The resources after a call, read by `from_output`. A validator's are the ones that it was sent."""
    log = tail(result.stderr)
    try:
        documents = read_documents(result.stdout, _OUTPUT, warn)
    except PodshedError:
        if result.code == 0:
            raise
        documents = []
    wrapper = next((each for each in documents if text_at(each, "kind") == "ResourceList"), None)
    findings = _findings(at(wrapper, "results"), failed=result.code != 0)
    if result.code != 0 or any(finding.severity == "error" for finding in findings):
        cause = f"exited with code {result.code}" if result.code else "reported an error"
        if wrapper is None and not log:
            log = tail(result.stdout)
        raise PodshedError("\n".join(filter(None, [f"the function {cause}.", *map(str, findings), log])))
    for note in filter(None, [*map(str, findings), log]):
        warn(note)
    if validator:
        return sent
    # Either would drop every resource, and Argo CD would prune them.
    if not documents and (sent or not kpt):
        raise PodshedError("the function printed nothing. It must print the resources, changed or not.")
    if wrapper is not None and at(wrapper, "items") is None and sent:
        raise PodshedError("the function's ResourceList has no `items`.")
    if wrapper is not None and at(wrapper, "items") is None:
        documents.remove(wrapper)
    return from_output(documents, _OUTPUT, sent, kpt=kpt, folder=folder)


def tail(output: bytes) -> str:
    text = output[-4 * _MAX_SHOWN_CHARACTERS :].decode(errors="replace").strip()
    return text if len(text) <= _MAX_SHOWN_CHARACTERS else "..." + text[-_MAX_SHOWN_CHARACTERS:]


def _findings(results: Node | None, *, failed: bool) -> list[Finding]:
    if results is None or is_null(results):
        return []
    findings = []
    for entry in results if isinstance(results, list) else [results]:
        # Before v1, results came in named groups.
        group = list_at(entry, "items") if isinstance(entry, dict) and "items" in entry else [entry]
        findings += [_finding(item, failed=failed) for item in group if item != {}]
    return findings


def _finding(entry: Node, *, failed: bool) -> Finding:
    # Functions of kpt's catalogue report their successes with no severity.
    given = text_at(entry, "severity").lower() or ("error" if failed else "info")
    severity = {"info": "info", "warn": "warning", "warning": "warning"}.get(given, "error")
    reference = at(entry, "resourceRef")
    names = [text_at(reference, key) or text_at(reference, "metadata", key) for key in ("namespace", "name")]
    place = [
        " ".join(filter(None, [text_at(reference, "kind"), "/".join(filter(None, names))])),
        (field := text_at(entry, "field", "path")) and f"field {field}",
        (file := text_at(entry, "file", "path")) and f"in {file}",
    ]
    message = text_at(entry, "message") or text_at(entry)
    if proposed := text_at(entry, "field", "proposedValue"):
        message += f" (proposed: {proposed})"
    return Finding(severity, message, ", ".join(filter(None, place)))
