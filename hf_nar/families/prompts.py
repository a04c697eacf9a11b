"""Which prompt a decoder-only model gets: the user's, its makers', or a general one."""

import re
from pathlib import PurePath
from typing import Any, NamedTuple

import jinja2
from transformers import PreTrainedTokenizerBase

from ..text.languages import Language, language_name, parse_label
from .tags import target_code

TEXT, TRANSLATION, EXAMPLES, TERMS = "{text}", "{translation}", "{examples}", "{terms}"

# In a whole prompt, what stands between TRANSLATION and this leads from one exchange to the next one's TEXT.
NEXT = "{next}"

_PAIR = "{terms}{examples}{src_name}: {text}\n{tgt_name}:"
_INNER_FOLDER = re.compile(r"/(snapshots/\w+|checkpoint-\d+)$")
_LANGUAGE_FIELD = re.compile(r"\{(src|tgt)_(name|code)\}")
# Some chat templates write today's date, and a store's keys would fit for a day.
_FIXED_DATE = "{%- macro strftime_now(format) -%}1 January 2025{%- endmacro +%}"


class _Form(NamedTuple):
    """A prompt before the chat template is applied."""

    request: str  # the user's turn or, if it has TRANSLATION, the whole prompt
    answer: str = TRANSLATION  # the model's turn
    opening: str = ""  # of the user's first turn only
    system: str | None = None


# An answer that has begun with the language's name has no room for "Sure! Here it is".
_GENERAL = _Form(
    "{terms}{src_name}: {text}",
    "{tgt_name}: {translation}",
    opening="Translate from {src_name} to {tgt_name}. Reply with the translation only.\n",
)
_TOWER = "Translate the following text from {src_name} into {tgt_name}.\n" + _PAIR
_ALMA = _Form("Translate this from {src_name} to {tgt_name}:\n" + _PAIR + " {translation}")
_EUROLLM = "Translate the following {src_name} source text to {tgt_name}:\n" + _PAIR
_HUNYUAN = "Translate the following segment into {tgt_name}, without additional explanation.\n\n{text}"
_HUNYUAN_CHINESE = "把下面的文本翻译成{}，不要额外解释。\n\n"
_SEED_X = "Translate the following {src_name} sentence into {tgt_name}:\n{text} <{tgt_code}>{translation}"

# The first whose pattern is in the model's name serves. docs/decoder-only.md names their sources.
_PUBLISHED = {
    r"tower-?(instruct|plus)": _Form(_TOWER),
    r"(?<![a-z])alma(?![a-z])|gemmax2": _ALMA,
    r"eurollm.*instruct": _Form(_EUROLLM, system=""),
    r"hunyuan-mt": _Form(_HUNYUAN),
    r"seed-x": _Form(_SEED_X),
}


def as_prefix(prefix: str | None, prompt: str | None) -> str | None:
    """Inside the package and in a store, a decoder-only model's prompt takes the place of the prefix."""
    if prompt is None:
        return prefix
    if prefix is not None:
        raise ValueError("Give a prefix or a prompt, not both.")
    _check(prompt)
    return prompt


def whole_prompt(
    name: str, tokenizer: PreTrainedTokenizerBase, src_lang: str, tgt_lang: str, prompt: str | None
) -> str:
    """All that the model reads and writes for one text, with only its languages filled in.

    Given as `prompt`, the result comes back unchanged, so a store needs to record nothing else.
    """
    if prompt is not None:
        _check(prompt)
    if _takes_codes(tokenizer) and TRANSLATION not in (prompt or ""):
        return _by_codes(tokenizer, src_lang, tgt_lang, prompt or TEXT)
    form = _own_form(name, tokenizer, src_lang, tgt_lang) if prompt is None else _Form(prompt)
    request, answer, opening = (_with_languages(text, src_lang, tgt_lang) for text in form[:3])
    if TERMS not in request:
        request = request.replace(EXAMPLES, TERMS + EXAMPLES) if EXAMPLES in request else TERMS + request
    if TRANSLATION in request:
        return request
    if not tokenizer.chat_template:
        return request + " " * (not request[-1].isspace()) + TRANSLATION
    system = [] if form.system is None else [("system", form.system)]
    exchange = [*system, ("user", opening + request), ("assistant", answer)]
    return _chat(tokenizer, exchange, None if EXAMPLES in request else request)


def _check(prompt: str) -> None:
    if not isinstance(prompt, str) or prompt.count(TEXT) != 1:
        raise ValueError(
            f"A decoder-only model takes a prompt with {TEXT} in it, once, where the source goes. "
            f"{prompt!r:.60} is not one."
        )
    before, after = prompt.split(TEXT)
    if TRANSLATION in before or after.count(TRANSLATION) > 1:
        raise ValueError(f"A prompt may have {TRANSLATION} once, after {TEXT}.")
    if not after.endswith(NEXT) and (EXAMPLES in after or TERMS in after):
        raise ValueError(f"A prompt may have {EXAMPLES} and {TERMS} only before {TEXT}.")


def _own_form(name: str, tokenizer: PreTrainedTokenizerBase, src_lang: str, tgt_lang: str) -> _Form:
    # A snapshot in the Hub's cache, or a checkpoint of a run, has its name further up its path.
    spelt = PurePath(_INNER_FOLDER.sub("", PurePath(name).as_posix())).name.lower().replace("_", "-")
    form = next((form for pattern, form in _PUBLISHED.items() if re.search(pattern, spelt)), None)
    if form == _Form(_HUNYUAN) and "zh" in (_language(src_lang).group, _language(tgt_lang).group):
        return _Form(_HUNYUAN_CHINESE.format(language_name(tgt_lang, speaker="zh")) + TEXT)
    return form or (_GENERAL if tokenizer.chat_template else _ALMA)


def _with_languages(text: str, src_lang: str, tgt_lang: str) -> str:
    def spelt(found: re.Match[str]) -> str:
        label = src_lang if found[1] == "src" else tgt_lang
        return language_name(label) if found[2] == "name" else _language(label).group

    return _LANGUAGE_FIELD.sub(spelt, text)


def _language(label: str) -> Language:
    language_name(label)  # refuses an unknown one
    language = parse_label(label)
    assert language is not None
    return language


def _chat(tokenizer: PreTrainedTokenizerBase, exchange: list[tuple[str, Any]], next_request: Any) -> str:
    """A finished exchange, which shows both how the model's turn starts and how it ends."""
    whole = _render(tokenizer, exchange)
    if whole.count(TEXT) != 1 or whole.count(TRANSLATION) != 1:
        raise ValueError(f"The model's chat template loses a turn. Give a prompt that ends in {TRANSLATION}.")
    if next_request is None:
        return whole
    following = _render(tokenizer, [*exchange, ("user", next_request)]).partition(TRANSLATION)[2]
    return whole.split(TRANSLATION)[0] + TRANSLATION + following.split(TEXT)[0] + NEXT


def _render(tokenizer: PreTrainedTokenizerBase, turns: list[tuple[str, Any]]) -> str:
    messages = [{"role": role, "content": content} for role, content in turns]
    template = _FIXED_DATE + tokenizer.get_chat_template()
    try:
        return str(
            tokenizer.apply_chat_template(
                messages, chat_template=template, tokenize=False, enable_thinking=False
            )
        )
    except jinja2.TemplateError as error:
        raise ValueError(f"The model's chat template refused the prompt: {error}") from error


def _takes_codes(tokenizer: PreTrainedTokenizerBase) -> bool:
    """Whether the chat template writes the request itself, as TranslateGemma's does."""
    return "source_lang_code" in str(tokenizer.chat_template)


def _by_codes(tokenizer: PreTrainedTokenizerBase, src_lang: str, tgt_lang: str, prompt: str) -> str:
    if prompt != TEXT:
        raise ValueError(
            f"This model's chat template takes no instruction. Give a prompt that ends in {TRANSLATION}."
        )
    listed = re.findall(r"""["']([a-z]{2,3}(?:-\w+)*)["']\s*:\s*["']""", str(tokenizer.chat_template))
    source, target = (target_code(label, listed) if listed else label for label in (src_lang, tgt_lang))
    content = [{"type": "text", "source_lang_code": source, "target_lang_code": target, "text": TEXT}]
    whole = _chat(tokenizer, [("user", content), ("assistant", TRANSLATION)], content)
    # What follows the request would be translated, so the terms go before it, after the turn's header.
    request = whole.split(TEXT)[0].split("\n", 1)[-1]
    return whole.replace(request + TEXT, TERMS + request + TEXT).replace(
        request + NEXT, TERMS + request + NEXT
    )
