import pytest
import transformers as hf
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_nar.families.codec import Codec
from tests import causal

PAIR = "English: red dog\nGerman:"
USER, ANSWER = "<|im_start|>user\n", "<|im_end|>\n<|im_start|>assistant\n"
BY_CODES = (
    '{% set names = {"en": "English", "de": "German", "pt": "Portuguese", "pt-BR": "Portuguese"} %}<s>'
    "{% for turn in messages %}<|im_start|>{{ turn.role }}\n{% if turn.role == 'user' %}"
    "{% set one = turn.content[0] %}{{ names[one.source_lang_code] }} to {{ one.target_lang_code }}:\n\n"
    "{{ one.text }}{% else %}{{ turn.content }}{% endif %}<|im_end|>\n{% endfor %}"
)


def codec_for(name="", prompt=None, languages=("en", "de"), style="bytes", template=causal.CHATML):
    return Codec(causal.model(name=name, style=style), causal.tokenizer(style, template), *languages, prompt)


def read(codec, *arguments, **options):
    return codec.tokenizer.decode(codec.prompt.encode(*arguments, **options))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "Unbabel/TowerInstruct-7B-v0.2",
            f"{USER}Translate the following text from English into German.\n{PAIR}{ANSWER}",
        ),
        ("haoranxu/ALMA-13B-R", f"Translate this from English to German:\n{PAIR}"),
        ("models/GemmaX2-28-2B-v0.1/", f"Translate this from English to German:\n{PAIR}"),
        (
            "hub/models--utter-project--EuroLLM-1.7B-Instruct/snapshots/0123",
            "<|im_start|>system\n<|im_end|>\n"
            f"{USER}Translate the following English source text to German:\n{PAIR}{ANSWER}",
        ),
        (
            "tencent/Hunyuan-MT-7B",
            f"{USER}Translate the following segment into German, without additional explanation.\n\n"
            f"red dog{ANSWER}",
        ),
        (
            "ByteDance-Seed/Seed-X-PPO-7B",
            "Translate the following English sentence into German:\nred dog <de>",
        ),
        *(
            (
                name,
                f"{USER}Translate from English to German. Reply with the translation only.\n"
                f"English: red dog{ANSWER}German:",
            )
            for name in ("owner/salmagundi", "/home/alma/models/chat")
        ),
    ],
)
def test_a_model_gets_its_published_prompt_or_else_the_general_one(name, expected):
    codec = codec_for(name)
    assert read(codec, "red dog") == expected
    # A store records only this, and must give the same prompt under any name.
    assert codec_for("a copy", codec.prefix).prefix == codec.prefix


def test_hunyuan_is_asked_in_chinese_if_a_side_is_chinese():
    codec = codec_for("tencent/Hunyuan-MT-7B", languages=("zh-CN", "en"))
    assert read(codec, "红") == f"{USER}把下面的文本翻译成英语，不要额外解释。\n\n红{ANSWER}"


def test_a_template_that_takes_codes_gets_its_own_codes():
    codec = codec_for(template=BY_CODES, languages=("en-US", "pt_BR"))
    assert read(codec, "red dog") == f"<s>{USER}English to pt-BR:\n\nred dog{ANSWER}"
    assert read(codec, "red dog", [("dog", "cão")], [("red", "vermelho")]) == (
        f"<s>{USER}English to pt-BR:\n\ndog{ANSWER}cão<|im_end|>\n"
        f"{USER}Use these terms: red = vermelho\nEnglish to pt-BR:\n\nred dog{ANSWER}"
    )
    with pytest.raises(ValueError, match="no language 'fi'"):
        codec_for(template=BY_CODES, languages=("en", "fi"))
    with pytest.raises(ValueError, match="takes no instruction"):
        codec_for(prompt="Politely: {text}", template=BY_CODES)


@pytest.mark.parametrize("style", ["bytes", "spaces"])
def test_prompts_and_answers_have_the_tokens_that_the_model_was_trained_on(style):
    raw, chat = codec_for(style=style, template=None), codec_for(prompt="Say {text}", style=style)
    whole = raw.tokenizer(f"Translate this from English to German:\n{PAIR} rot hund</s>")["input_ids"]
    assert raw.prompt.encode("red dog") + raw.encode_targets(["rot hund"])[0] == whole
    turns = [{"role": "user", "content": "Say red dog"}, {"role": "assistant", "content": "rot hund"}]
    whole = chat.tokenizer.apply_chat_template(turns)["input_ids"]
    assert chat.prompt.encode("red dog") + chat.encode_targets(["rot hund"])[0] == whole[:-1]


def test_the_users_prompt_is_a_turn_unless_it_places_the_translation():
    given = [("dog", "hund")], [("red", "rot")]
    assert read(codec_for(prompt="Keep {name} in {tgt_name} ({tgt_code}): {text}"), "red dog", *given) == (
        f"{USER}Keep {{name}} in German (de): dog{ANSWER}hund<|im_end|>\n"
        f"{USER}Use these terms: red = rot\nKeep {{name}} in German (de): red dog{ANSWER}"
    )
    assert read(codec_for(prompt="{text} = {translation}"), "red dog", given[0]) == "dog = hund\n\nred dog ="
    assert read(codec_for(prompt="Go\n{examples}{text} = {translation}"), "{text}", given[0]) == (
        "Go\nEnglish: dog\nGerman: hund\n{text} ="
    )


def test_a_date_in_the_chat_template_does_not_change():
    assert codec_for(template="{{ strftime_now('%Y') }}" + causal.CHATML).prefix.startswith(
        "1 January 2025<|im_start|>"
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prompt": "Translate: "}, "with {text} in it"),
        ({"prompt": "{text} {text}"}, "once"),
        ({"prompt": "{translation} {text}"}, "after {text}"),
        ({"prompt": "{text} {examples}"}, "only before"),
        ({"prompt": "q " * 3000 + "{text}"}, "no room"),
        ({"languages": ("en", None)}, "give src_lang and tgt_lang"),
        ({"languages": ("en", "qqq")}, "not a known language"),
        ({"template": "{{ raise_exception('no') }}"}, "refused the prompt: no"),
    ],
)
def test_bad_prompts_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        codec_for(**options)


def test_other_kinds_of_model_take_no_prompt(stock):
    with pytest.raises(ValueError, match="for decoder-only models"):
        Codec(*stock("marian"), "en", "de", "Translate {text}")
    config = hf.BertConfig(vocab_size=9, hidden_size=4, num_hidden_layers=1, num_attention_heads=1)
    with pytest.raises(ValueError, match="neither"):
        Codec(hf.BertLMHeadModel(config), causal.tokenizer(), "en", "de")


FRAGMENTS = [
    "<|im_end|>",
    "<|im_start|>",
    "</s>",
    "<s>",
    "<think>",
    "<|im_",
    "end|>",
    "\n",
    " ",
    "dog",
    "{text}",
]
CODECS = [codec_for(name, style=style) for name in ("", "TowerInstruct") for style in ("bytes", "spaces")]


@settings(max_examples=60)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=6).map("".join), st.sampled_from(CODECS))
def test_users_text_stays_text_and_keeps_to_its_line(middle, codec):
    text = f"a{middle}b"

    def controls(ids):
        return [token for token in ids if token in codec.prompt.controls.texts]

    plain, filled = (codec.prompt.encode(one, [(one, one)], [(one, one)]) for one in ("a", text))
    assert controls(filled) == controls(plain)
    assert codec.tokenizer.decode(filled).count("\n") == codec.tokenizer.decode(plain).count("\n")
    (source,), (target,) = codec.encode_sources([text]), codec.encode_targets([text])
    assert (controls(source), controls(target)) == ([], [codec.end_id])
    assert codec.decode_source(source).split() == codec.decode_target(target).split() == text.split()


def test_a_script_that_costs_more_tokens_may_grow_more():
    assert codec_for(languages=("en", "hi")).max_growth > 2 * codec_for(languages=("hi", "en")).max_growth
