"""What building keys costs beyond its matrix products, and what a memory's second pass costs a GLAT.

python benchmarks/knn_speed.py TEST_PAIRS MEMORY_PAIRS --glat FOLDER
"""

import argparse
from collections.abc import Sequence
from functools import partial

import torch
from systems import generating
from timing import Translate, interleave, rounds_of
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, PreTrainedModel

from hf_nar import Datastore, KNNConfig
from hf_nar.families.codec import Codec
from hf_nar.families.registry import output_layer
from hf_nar.formats.files import read_entries
from hf_nar.retrieval.keys import KeyMaker
from hf_nar.text.entries import Entry

_BLOCK = 512  # rows of a bare product: enough for its full speed


def layers_used(maker: KeyMaker) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
    """The weights that each source token meets, and those that each target token does."""
    probe, calls = Entry("", "a " * 20, "a a a"), []
    head = output_layer(maker.model)  # its weights are used without a call
    hooks = [
        layer.register_forward_pre_hook(
            lambda layer, inputs: calls.append((layer.weight, inputs[0][..., 0].numel()))
        )
        for layer in maker.model.modules()
        if isinstance(layer, torch.nn.Linear) and layer is not head
    ]
    maker.compute([probe])
    for hook in hooks:
        hook.remove()
    length = len(maker.codec.encode_sources([probe.source])[0])
    for_targets = [w for w, rows in calls if 1 < rows < length]
    return [w for w, rows in calls if rows == length], [*for_targets, head.weight]


def time_building(model: PreTrainedModel, codec: Codec, entries: Sequence[Entry], repeats: int) -> None:
    maker = KeyMaker(model, codec, ngram=2)
    sides = (
        codec.encode_sources([e.source for e in entries]),
        codec.encode_targets([e.target for e in entries]),
    )
    counts, layers = [sum(map(len, side)) for side in sides], layers_used(maker)
    shapes = {weight.shape for weights in layers for weight in weights}
    buffers = {shape: (torch.randn(_BLOCK, shape[1]), torch.empty(_BLOCK, shape[0])) for shape in shapes}

    def build(_: Sequence[str]) -> list[str]:
        maker.compute(entries)
        return []

    @torch.inference_mode()
    def bare(_: Sequence[str]) -> list[str]:
        """With no padding, and nothing allocated."""
        for count, weights in zip(counts, layers, strict=True):
            for rows in map(len, torch.arange(count).split(_BLOCK)):
                for weight in weights:
                    states, result = buffers[weight.shape]
                    torch.mm(states[:rows], weight.T, out=result[:rows])
        return []

    timings = interleave({"build": build, "bare": bare}, [[]] * repeats)
    rate = repeats * counts[1] / sum(timings["build"].seconds)
    ratio = timings["bare"].times_as_fast_as(timings["build"])
    print(f"{model.config.model_type}: {rate:.0f} keys a second, {ratio} times the bare products", flush=True)


def time_two_passes(
    model: PreTrainedModel, test: Sequence[Entry], memory: Sequence[Entry], src: str, tgt: str
) -> None:
    tokenizer = model.tokenizer
    pairs, config = [(entry.source, entry.target) for entry in memory], KNNConfig("similar")
    store = Datastore.build(model, tokenizer, pairs, src_lang=src, tgt_lang=tgt, ngram=2, knn_config=config)
    system = partial(generating, model, Codec(model, tokenizer, src, tgt), 1)
    sources, references = [entry.source for entry in test], [entry.target for entry in test]
    retriever = store.inner.retriever_for(model)
    retriever.start(
        sources, store.inner.settings(None), model.device
    )  # computes the keys that they will need
    for fast in (False, True):
        systems: dict[str, Translate] = {"one": system(fast=fast), "two": system(fast=fast, datastore=store)}
        one, two = interleave(systems, rounds_of(sources, 4), warm_up=sources[-2:]).values()
        times = f"{one.milliseconds_a_sentence:.1f} ms, and {two.milliseconds_a_sentence:.1f} with the memory"
        scores = f", BLEU {one.bleu(references):.1f} and {two.bleu(references):.1f}"
        print(f"fast={fast}: {times}, {one.times_as_fast_as(two)} times as long{scores}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("test", help="pairs in any form that a memory may have")
    parser.add_argument("memory")
    parser.add_argument("--stock", default="google-t5/t5-small")
    parser.add_argument("--glat")
    parser.add_argument("--src", default="en")
    parser.add_argument("--tgt", default="de")
    parser.add_argument("--entries", type=int, default=1024, help="how many to build keys for")
    parser.add_argument("--limit", type=int, default=16, help="how many sentences to translate")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    languages = arguments.src, arguments.tgt
    memory = list(read_entries(arguments.memory, *languages))
    test = list(read_entries(arguments.test, *languages))[: arguments.limit]
    stock = AutoModelForSeq2SeqLM.from_pretrained(arguments.stock)
    models = [(stock, AutoTokenizer.from_pretrained(arguments.stock))]
    glat = AutoModelForSeq2SeqLM.from_pretrained(arguments.glat) if arguments.glat else None
    if glat is not None:
        models.append((glat, glat.tokenizer))
    for model, tokenizer in models if arguments.entries else []:
        time_building(
            model, Codec(model, tokenizer, *languages), memory[: arguments.entries], arguments.repeats
        )
    if glat is not None and test:
        time_two_passes(glat, test, memory, *languages)


if __name__ == "__main__":
    main()
