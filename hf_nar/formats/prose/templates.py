"""Patterns for the tags of Jinja, Liquid, Hugo, ERB, PHP and the like, which a page must keep as they are."""

import re


def _enclosed(opening: str, closing: str, stop: str = "```") -> str:
    """A regex for anything from `opening` to `closing`, unless another opening or `stop` comes first."""
    return rf"(?<!`){opening}(?:(?!{opening}|{closing}|{stop})(?s:.))*+{closing}"


_CODE_NAME = r"(?:comment|highlight|javascript|schema|style|stylesheet)\b"
# A tag that runs into code, </ or an empty line is none, unless it starts with a name.
_CHARACTER = r"(?!\{[{%#]|</|\n\n)[^`]"
_CONTENT = rf"""(?>'[^'\n]{{0,200}}'|"[^"\n]{{0,200}}"|`[^`\n]{{0,200}}`|{_CHARACTER}){{0,2000}}?"""
# A captured text with no space in it is a value, such as a name or a path.
_CAPTURED_VALUE = (
    r"\{%-? *(?:capture|set) \w+ *-?%\}(?:\{\{[^{}]{0,200}\}\}|[^\s{}]){1,200}+"
    r"\{%-? *end(?:capture|set) *-?%\}"
)

TEMPLATE_TAG = "|".join(
    [
        _enclosed(rf"\{{%-? *{_CODE_NAME}", rf"\{{%-? *end{_CODE_NAME} *-?%\}}", stop="(?!)"),
        _enclosed(r"\{\{< *highlight\b", r"\{\{< */ *highlight *>\}\}"),
        _CAPTURED_VALUE,
        rf"\{{(?:\{{\{{?+|%)(?! ?`\W){_CONTENT}(?:\}}\}}\}}?|%\}})",
        rf"\{{#\s(?:{_CHARACTER}){{0,2000}}?#\}}",
        _enclosed(r"\{%-?\s*[a-z]", r"%\}"),
        _enclosed("<%", "%>"),
        _enclosed(r"<\?(?:php\b|=)", r"\?>"),
    ]
)
# A tag that steers a template, as against one that prints a value.
STATEMENT = re.compile(
    r"\{[%#]|\{\{[#/^]|\{\{-? *(?:if|else|end|range|with)\b|<%(?!=)|<\?php(?!\s+echo\b)",
)
