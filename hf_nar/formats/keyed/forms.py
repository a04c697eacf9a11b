"""Plurals whose forms are entries side by side, as in Android, i18next and Rails."""

import re
from collections import defaultdict
from collections.abc import Iterator

from ...text.messages.message import Message, Segment
from ...text.messages.plurals import CATEGORIES, Model, Plurals, find_counter
from ..saved import Replacement
from .trees import Form, Key, Node, joint

_COUNT = re.compile(r"\{\s*count\b")
_SUFFIXED = re.compile(rf"(.+_)({'|'.join(CATEGORIES)})")


def mark_forms(text: str, parent: Node) -> None:
    """Find the plurals in a mapping: keys that are all categories, or such as file_one and file_other."""
    are_categories = all(child.name in CATEGORIES for child in parent.children)
    groups = defaultdict(list)
    for child in parent.children:
        found = _SUFFIXED.fullmatch(child.name)
        if child.value and (found or are_categories):
            group, category = found.groups() if found else ("", child.name)
            key = re.search(rf"{category}['\"]?\s*:\s*$", text[child.start : child.value.start])
            form = key and Form(group, category, child.start + key.start(), group.endswith("_ordinal_"))
            groups[group].append((child, form))
    for members in groups.values():
        first, forms = members[0][0], [form for _, form in members]
        # Alone, reason_other is one more reason. And an entry with an anchor cannot be copied.
        is_plural = len(members) > 1 or _COUNT.search(text, first.start, first.end)
        if is_plural and all(forms) and any(form and form.category == "other" for form in forms):
            for child, form in members:
                child.form = form


class Adaptation:
    """The `edits` that give each plural the target language's categories, still in the source's words."""

    def __init__(self, text: str, root: Node, plurals: Plurals, keeps_zero: bool) -> None:
        self.edits: list[Replacement] = []
        # The wording of each form that is a copy of "other", by its parent's key, its group and its category.
        self._wordings: dict[tuple[Key, str, str], str] = {}
        self._plurals = plurals
        for key, parent in [((), root), *root.walk()]:
            for group, places in _groups(parent).items():
                forms = {name: _wording(parent.children[place]) for name, place in places.items()}
                other = parent.children[places["other"]].form
                models = plurals.models(forms, other is not None and other.is_ordinal)
                self.edits += _group_edits(text, parent, places, models, keeps_zero)
                self._wordings |= {
                    (key, group, name): model.wording for name, model in models.items() if model.label != name
                }

    def place(self, key: Key, form: Form | None, message: Message) -> Segment:
        """The message of an entry of the edited text, with what is known of it as a plural form."""
        if form is None:
            return Segment(message)
        wording = self._wordings.get((key[:-1], form.group, form.category))
        reworded = message.reworded(wording) if wording else message
        is_guess = wording is not None and reworded is message and self._plurals.is_guess(form.category)
        return Segment(reworded, (), form.category, find_counter(reworded.text), (form.category,) * is_guess)


def _groups(parent: Node) -> dict[str, dict[str, int]]:
    """For each plural among the children, the place of each category."""
    groups: dict[str, dict[str, int]] = defaultdict(dict)
    for place, child in enumerate(parent.children):
        if child.form and child.value:
            groups[child.form.group][child.form.category] = place
    return {group: places for group, places in groups.items() if "other" in places}


def _group_edits(
    text: str, parent: Node, places: dict[str, int], models: dict[str, Model], keeps_zero: bool
) -> Iterator[Replacement]:
    nodes = {category: parent.children[place] for category, place in places.items()}
    other = nodes["other"]
    assert other.form is not None
    before, after = text[other.start : other.form.start], text[other.form.start + len("other") : other.end]
    for category, model in models.items():
        if category not in nodes:
            follower = next(nodes[name] for name in models if name in nodes and _is_after(name, category))
            yield Replacement(
                follower.start, follower.start, before + category + after + joint(text, parent, follower)
            )
        elif model.label != category:
            yield Replacement(nodes[category].start, nodes[category].end, before + category + after)
    for category, node in nodes.items():
        if category in models or (category == "zero" and keeps_zero):
            continue
        # It goes with the gap on the side of "other", which stays.
        if node.start < other.start:
            gap = text[node.end : parent.children[places[category] + 1].start]
            yield Replacement(node.start, node.end + len(gap) - len(gap.lstrip(", \t\n")), "")
        else:
            gap = text[parent.children[places[category] - 1].end : node.start]
            yield Replacement(node.start - len(gap) + len(gap.rstrip(", \t\n")), node.end, "")


def _is_after(first: str, second: str) -> bool:
    return CATEGORIES.index(first) > CATEGORIES.index(second)


def _wording(node: Node) -> str:
    try:
        return Message(node.value.read(), Plurals(None)).wording if node.value else ""
    except ValueError:  # reported when its turn comes to be translated
        return ""
