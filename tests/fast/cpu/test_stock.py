import pytest
import torch
import transformers as hf

from hf_nar.fast.cpu import stock
from hf_nar.fast.cpu.stock import CpuEngine
from hf_nar.fast.engines import engine_of
from hf_nar.fast.tree import Rows, Tree

SOURCES = [[5, 9, 7, 1], [4, 1], [*range(3, 30), 1]]
T5 = {"d_kv": 8, "d_ff": 96, "num_layers": 2, "num_heads": 3}
BART = {"init_std": 0.1, "scale_embedding": True} | {
    f"{side}_{name}": size
    for side in ("encoder", "decoder")
    for name, size in (("layers", 2), ("ffn_dim", 96), ("attention_heads", 4))
}


def model_of(kind, settings):
    torch.manual_seed(0)
    ids = {"pad_token_id": 0, "eos_token_id": 1, "decoder_start_token_id": 0}
    config = hf.AutoConfig.for_model(kind, vocab_size=50, d_model=64, **ids, **settings)
    model = hf.AutoModelForSeq2SeqLM.from_config(config).eval()
    with torch.no_grad():  # new norms and biases are ones and zeros, which would hide their loss
        for name, tensor in model.state_dict().items():
            if "norm" in name or "bias" in name:
                tensor += 0.2 * torch.randn_like(tensor)
    return model


@torch.inference_mode()
def logits_of_a_search(engine):
    """Branches, uneven sentences, a cache that must grow, and a sentence that leaves."""
    decoder, found = engine.start(SOURCES, 40), []

    def run(counts, tokens, paths):
        found.append(engine.logits(decoder.run(Tree(Rows(counts, torch.device("cpu")), tokens, paths))))

    run([3, 1, 1], [0, 8, 9, 0, 0], [[0], [0, 1], [0, 2], [0], [0]])
    run([1, 0, 30], [6, *range(10, 40)], [[0, 2, 1], *(list(range(end)) for end in range(2, 32))])
    decoder.keep([0, 2])
    run([1, 1], [7, 7], [[0, 2, 1, 3], [0, 1, 2, 31]])
    return torch.cat(found)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("t5", T5),
        ("mt5", T5),
        ("marian", BART | {"activation_function": "swish"}),
        ("bart", BART),
        ("m2m_100", BART),
    ],
)
def test_int8_is_close_to_the_models_own_precision(kind, settings):
    model = model_of(kind, settings)
    engine = engine_of(model, own_precision=False)
    assert isinstance(engine, CpuEngine)
    found, expected = logits_of_a_search(engine), logits_of_a_search(engine_of(model, own_precision=True))
    assert ((found - expected).norm(dim=1) / expected.norm(dim=1)).max() < 0.05


def test_an_activation_that_the_graph_lacks_keeps_the_models_precision():
    model = model_of("bart", BART | {"activation_function": "mish"})
    found, expected = (logits_of_a_search(engine_of(model, own_precision=own)) for own in (False, True))
    torch.testing.assert_close(found, expected)


@torch.inference_mode()
def test_a_sentence_gets_the_same_states_alone_as_in_a_batch_that_others_leave(monkeypatch):
    monkeypatch.setattr(stock, "TOKENS_AT_ONCE", 12)
    engine, cpu = engine_of(model_of("t5", T5), own_precision=False), torch.device("cpu")
    sources = [torch.randint(2, 50, (length,)).tolist() for length in (5, 9, 3, 7, 4, 6)]
    steps = [1, 16, 2, 5, 3, 15]

    def states_of(numbers):
        decoder, found = engine.start([sources[number] for number in numbers], 40), {}
        for step in range(max(steps[number] for number in numbers)):
            live = [number for number in numbers if step < steps[number]]
            if step == 4:
                decoder.keep([numbers.index(number) for number in live])
                numbers = live
            rows = Rows([int(number in live) for number in numbers], cpu)
            states = decoder.run(Tree(rows, [step + 2] * len(live), [list(range(step + 1))] * len(live)))
            found |= dict(zip(live, states, strict=True))
        return found

    for number, together in states_of(list(range(6))).items():
        assert (together - states_of([number])[number]).norm() < 0.02 * together.norm()
