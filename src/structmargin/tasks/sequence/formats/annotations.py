"""One record of an annotation tool's export: doccano, Prodigy, Label Studio or spaCy's training pairs."""

from typing import Any, NamedTuple

from structmargin.errors import InputError
from structmargin.io.output import quoted

from .documents import Entity

SPAN_KEYS = ("spans", "entities", "label", "labels")
_REFUSALS = ("reject", "ignore")  # Prodigy's answers, for a text or for one span
Record = dict[str, Any]  # a JSON object


class Annotation(NamedTuple):
    """An entity at the offsets that the file gives, and its text if the file states that too."""

    entity: Entity
    text: str | None


def as_record(value: object) -> tuple[Record, str]:
    """The record as an object, and its text."""
    match value:
        case [str(text), dict(rest)]:
            return {"text": text, **rest}, text
        case {"text": str(text)} | {"data": str(text)} | {"data": {"text": str(text)}} if isinstance(value, dict):
            return value, text
        case {"data": dict(data)} if isinstance(value, dict):
            if len(texts := [each for each in data.values() if isinstance(each, str)]) == 1:
                return value, texts[0]
    raise InputError('expected an object with a string under "text", or a list of words under "tokens"')


def has_annotations(record: Record) -> bool:
    return _span_key(record) is not None or any(key in record for key in (*SPAN_KEYS, "annotations"))


def annotations_of(record: Record) -> tuple[list[Annotation] | None, int]:
    """The accepted entities, or None if the text was rejected, skipped or never annotated; and how many were not."""
    if record.get("answer") in _REFUSALS:
        return None, 0
    if isinstance(record.get("data"), dict) and isinstance(record.get("annotations"), list):
        return _label_studio(record["annotations"]), 0
    key = _span_key(record)
    items = record[key] if key else []
    if not isinstance(items, list):
        raise InputError(f'"{key}" must be a list of entities, not {quoted(items)}')
    accepted = [item for item in items if not (isinstance(item, dict) and item.get("answer") in _REFUSALS)]
    return [annotation for item in accepted for annotation in _parse(item)], len(items) - len(accepted)


def rejections_of(record: Record) -> list[Annotation]:
    """The spans that are known to be wrong. A rejected text shows that only if it has a single span."""
    items = record[key] if (key := _span_key(record)) and record.get("answer") != "ignore" else []
    if not isinstance(items, list):
        return []
    if record.get("answer") == "reject":
        return _parse(items[0]) if len(items) == 1 else []
    return [
        each for item in items if isinstance(item, dict) and item.get("answer") == "reject" for each in _parse(item)
    ]


def _span_key(record: Record) -> str | None:
    """A usual key; or, since Label Studio's users name it themselves, the one that holds that tool's spans."""
    for key in SPAN_KEYS:
        if record.get(key):
            return key
    for key, value in record.items():
        match value:
            case [{"start": _, "labels": _}, *_]:
                return key
    return None


def _label_studio(annotations: list[object]) -> list[Annotation] | None:
    """The spans of a task in the full export. Where annotators disagree, the ground truth counts."""
    done = [each for each in annotations if isinstance(each, dict) and not each.get("was_cancelled")]
    versions = []
    for each in [each for each in done if each.get("ground_truth")] or done:
        match each:
            case {"result": list(results)} if all(isinstance(result, dict) for result in results):
                values = (result.get("value") for result in results if result.get("type", "labels") == "labels")
                versions.append([annotation for value in values for annotation in _parse(value)])
            case _:
                raise InputError(f'an annotation must have a list of objects under "result", not {quoted(each)}')
    if len({frozenset(annotation.entity for annotation in version) for version in versions}) > 1:
        raise InputError(f"the text has {len(versions)} annotations that differ; mark one as the ground truth")
    return versions[0] if versions else None


def _parse(item: object) -> list[Annotation]:
    if isinstance(item, list) and len(item) == 3:
        return [Annotation(Entity.checked(*item), None)]
    if not isinstance(item, dict):
        raise InputError(f"an entity must be [start, end, label] or an object, not {quoted(item)}")
    start, end = item.get("start", item.get("start_offset")), item.get("end", item.get("end_offset"))
    labels = item["labels"] if item.get("labels") and isinstance(item["labels"], list) else [item.get("label")]
    text = item["text"] if isinstance(item.get("text"), str) else None
    return [Annotation(Entity.checked(start, end, label), text) for label in labels]
