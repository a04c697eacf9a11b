"""Plurals whose forms are entries side by side, as in Android, i18next and Rails."""

import re
from collections import defaultdict
from collections.abc import Iterator

from ..saved import Replacement
from .messages import Message
from .plurals import CATEGORIES, Plurals
from .trees import Form, Node, joint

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


def plural_edits(text: str, root: Node, plurals: Plurals, keeps_zero: bool) -> Iterator[Replacement]:
    """Give each plural the target language's categories, still in the source's words."""
    for parent in (root, *(node for _, node in root.walk())):
        groups: dict[str, dict[str, int]] = defaultdict(dict)
        for place, child in enumerate(parent.children):
            if child.form and child.value:
                groups[child.form.group][child.form.category] = place
        for places in groups.values():
            if "other" in places:
                yield from _group_edits(text, parent, places, plurals, keeps_zero)


def _group_edits(
    text: str, parent: Node, places: dict[str, int], plurals: Plurals, keeps_zero: bool
) -> Iterator[Replacement]:
    nodes = {category: parent.children[place] for category, place in places.items()}
    other = nodes["other"]
    assert other.form is not None
    models = plurals.models({name: _wording(node) for name, node in nodes.items()}, other.form.is_ordinal)
    before, after = text[other.start : other.form.start], text[other.form.start + len("other") : other.end]
    for category, model in models.items():
        if category not in nodes:
            follower = next(nodes[name] for name in models if name in nodes and _is_after(name, category))
            yield Replacement(
                follower.start, follower.start, before + category + after + joint(text, parent, follower)
            )
        elif model != category:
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
        return Message(node.value.read(), Plurals(None)).text if node.value else ""
    except ValueError:  # reported when its turn comes to be translated
        return ""
