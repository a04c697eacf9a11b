"""Adding a source file's new entries to the file that holds its earlier translation."""

from ..saved import Replacement
from .trees import Key, Node, Tree, indentation, joint


class Merge:
    """The `edits` that give the target file the source's entries that it lacks or has left blank."""

    def __init__(self, source_text: str, source: Node, target_text: str, target: Tree) -> None:
        self._source_text, self._target_text = source_text, target_text
        self.edits: list[Replacement] = []
        self.new_keys: set[Key] = set()
        self.mismatches: list[Key] = []  # entries that are kept, although the source's have changed shape
        if target.root.children:
            self._merge((), source, target.root)
        elif target.room is not None and source.children:
            first, last = source.children[0], source.children[-1]
            lines = (
                "\n" + (indentation(source_text, first.start) or "\n") + source_text[first.start : last.end]
            )
            self.edits.append(Replacement(target.room, target.room, lines))
            self.new_keys = {key for key, _ in source.walk()}

    def _merge(self, key: Key, source: Node, target: Node) -> None:
        if source.is_list and len(source.children) != len(target.children):
            self.mismatches.append(key)  # nothing tells which of its items are new
            return
        present = {child.name: child for child in target.children}
        plurals = {child.form.group for child in target.children if child.form}
        previous = None
        for child in source.children:
            own, child_key = present.get(child.name), (*key, child.name)
            if own is None and not (child.form and child.form.group in plurals):
                self._insert(child_key, child, source, target, previous)
            elif own and own.is_blank and not child.is_blank:
                self.edits.append(
                    Replacement(own.start, own.end, self._copy(child_key, child, source, target, own))
                )
            elif own and own.children and child.children:
                self._merge(child_key, child, own)
            elif own and (own.children or child.children) and (own.value or child.value):
                self.mismatches.append(child_key)
            previous = own or previous

    def _insert(self, key: Key, child: Node, source: Node, target: Node, previous: Node | None) -> None:
        neighbour = previous or target.children[0]
        entry = self._copy(key, child, source, target, neighbour)
        between = joint(
            self._target_text, target, neighbour, indentation(self._source_text, child.start) or ""
        )
        if self._source_text.endswith("\n\n", 0, child.start):
            between = between.replace("\n", "\n\n")
        if previous:
            self.edits.append(Replacement(previous.end, previous.end, between + entry))
        else:
            self.edits.append(Replacement(neighbour.start, neighbour.start, entry + between))

    def _copy(self, key: Key, child: Node, source: Node, target: Node, neighbour: Node) -> str:
        """The source's entry, indented like its `neighbour` in the target."""
        if source.separator != target.separator:
            raise ValueError(f"Cannot add {'.'.join(key)}: only one of the two files has brackets round it.")
        self.new_keys |= {key, *(below for below, _ in child.walk(key))}
        entry = self._source_text[child.start : child.end]
        old, new = (
            indentation(self._source_text, child.start),
            indentation(self._target_text, neighbour.start),
        )
        return entry if old is None or new is None else entry.replace(f"\n{old}", f"\n{new}")
