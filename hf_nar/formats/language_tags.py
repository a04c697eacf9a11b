"""Naming a language inside a file."""

from ..text.languages import parse_label


def language_tag(label: str) -> str:
    """The BCP 47 tag for a language as a user or a model spells it: pt-BR for pt_br, de for deu_Latn."""
    language = parse_label(label)
    if language is None:
        return label
    is_usual_script = (
        language.likely_script == language._replace(script="").likely_script and language.base != "zh"
    )
    script = "" if is_usual_script else language.script.title()
    subtags = (language.base, script, language.region.upper(), language.variant)
    return "-".join(filter(None, subtags))
