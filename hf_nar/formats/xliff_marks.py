"""The states and notes of an XLIFF unit that has been filled."""

import re

from lxml import etree

from .notes import origin_note, warning_notes
from .targets import Target
from .xliff_segments import MEMOQ, Segment, segment_marks
from .xml import add_after, append, indentation, local_name, new_child, plain_text, remove

_AUTHOR = "hf-nar"
_NEEDS_REVIEW = "needs-review-translation"
_CONFIRMED_IN_MEMOQ = ("ManuallyConfirmed", "Reviewer1Confirmed", "Proofread")

Written = list[tuple[Segment, Target]]


def mark_unit(unit: etree._Element, written: Written) -> None:
    """Say where the `written` targets of a unit came from, and what to check in them."""
    if local_name(unit) == "unit":
        _mark_version_2(unit, written)
    else:
        _mark_version_1(unit, written)


def doubt_about(segment: Segment) -> str:
    """Why a segment's target is no translation to learn from, if it is marked so."""
    status = {} if segment.trados_status is None else segment.trados_status.attrib
    state, qualifier = segment.mark("state"), segment.mark("state-qualifier")
    marks = (
        state,
        qualifier,
        segment.mark("subState"),
        segment.mark(f"{MEMOQ}status"),
        status.get("conf", ""),
    )
    if any("rejected" in mark.lower() for mark in marks):
        return "a rejected target"
    is_unreviewed = (
        ((state, qualifier) == (_NEEDS_REVIEW, "mt-suggestion") and segment.unit.get("approved") != "yes")
        or (state, segment.mark("subState")) == ("translated", f"{_AUTHOR}:machine-translation")
        or (status.get("conf"), status.get("origin")) == ("Draft", "mt")
    )
    is_confirmed = segment.mark(f"{MEMOQ}status") in _CONFIRMED_IN_MEMOQ
    return "unreviewed machine translation" if is_unreviewed and not is_confirmed else ""


def _mark_version_1(unit: etree._Element, written: Written) -> None:
    in_trados = [
        (status, target) for segment, target in written if (status := segment.trados_status) is not None
    ]
    for status, target in in_trados:
        _mark_trados(status, target)
    element = unit.find("{*}target")
    if not in_trados:
        _mark_target(element, written)
    if unit.get("approved") == "yes":
        unit.set("approved", "no")
    _remove_stale(unit.findall(f"{{*}}note[@from='{_AUTHOR}']"), written)
    # One <target> has one state, which cannot speak for each of several segments.
    states_say_origin = bool(in_trados) or written[0][0].number is None
    for text in _notes(written, states_say_origin):
        element = add_after(element, "note")
        element.text = text
        element.attrib.update({"from": _AUTHOR, "annotates": "target"})


def _mark_trados(status: etree._Element, target: Target) -> None:
    conf = "Draft" if target.needs_review else "Translated"
    status.attrib.update(
        {"conf": conf, "origin": "tm" if target.is_exact else "mt", "origin-system": _AUTHOR}
    )
    status.attrib.pop("text-match", None)
    _set_percent(status, "percent", target.match)


def _mark_target(element: etree._Element, written: Written) -> None:
    """Set the state of an XLIFF 1.2 target. A unit takes the marks of its least certain segment."""
    targets = [target for _, target in written]
    marks = segment_marks(element)
    is_whole = len(written) >= len(marks)
    has_gaps = not all(plain_text(mark).strip() for mark in marks)
    awaits_review = not is_whole and (has_gaps or element.get("state") == _NEEDS_REVIEW)
    was_machine = not is_whole and element.get("state-qualifier") == "mt-suggestion"
    is_exact = all(target.is_exact for target in targets) and not was_machine
    needs_review = awaits_review or any(target.needs_review for target in targets)
    element.set("state", _NEEDS_REVIEW if needs_review else "translated")
    element.set("state-qualifier", "exact-match" if is_exact else "mt-suggestion")
    unit = element.getparent()
    if unit.get(f"{MEMOQ}status"):
        unit.set(f"{MEMOQ}status", "PreTranslated" if is_exact else "MachineTranslated")
        _set_percent(unit, f"{MEMOQ}percent", min(target.match or 0 for target in targets))


def _set_percent(element: etree._Element, attribute: str, percent: int | None) -> None:
    if percent:
        element.set(attribute, str(percent))
    else:
        element.attrib.pop(attribute, None)


def _mark_version_2(unit: etree._Element, written: Written) -> None:
    for segment, target in written:
        origin = "exact-match" if target.is_exact else "machine-translation"
        segment.holder.attrib.update({"state": "translated", "subState": f"{_AUTHOR}:{origin}"})
    notes = unit.find("{*}notes")
    if notes is None:
        # Modules and extensions come before <notes>, and these after it.
        follower = next(unit.iterchildren("{*}originalData", "{*}segment", "{*}ignorable"))
        notes = new_child(unit, "notes")
        notes.tail = indentation(follower)
        follower.addprevious(notes)
    _remove_stale(notes.findall(f"{{*}}note[@category='{_AUTHOR}']"), written)
    for text in _notes(written, states_say_origin=True):
        append(notes, note := new_child(notes, "note"))
        note.text = text
        note.attrib.update({"category": _AUTHOR, "appliesTo": "target"})
    if notes.find("{*}note") is None:  # it may not be empty
        remove(notes)


def _notes(written: Written, states_say_origin: bool) -> list[str]:
    texts = []
    for segment, target in written:
        is_near = target.match is not None and not target.is_exact
        origin = [origin_note(target)] if is_near or not states_say_origin else []
        texts += [_label(segment) + text for text in origin + warning_notes(target)]
    return texts


def _label(segment: Segment) -> str:
    return f"Segment {segment.number}: " if segment.number else ""


def _remove_stale(notes: list[etree._Element], written: Written) -> None:
    labels = {"", *(_label(segment) for segment, _ in written)}
    for note in notes:
        if re.findall(r"^(?:Segment \d+: )?", note.text or "")[0] in labels:
            remove(note)
