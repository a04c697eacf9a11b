"""A decoding and an architecture from outside the package, a draft, and a look at a memory's neighbours.

Run it from the repository's root: python examples/own_ideas.py
"""

import subprocess
import sys
from tempfile import TemporaryDirectory

import torch
from transformers import AutoModelForSeq2SeqLM

import hf_nar


def below_half(state: hf_nar.DecodingState) -> torch.Tensor:
    """Predict again each token with a probability under a half, and always the least likely one."""
    return (state.log_probs.exp() < 0.5) | state.least_likely(torch.ones_like(state.tokens[:, 0]))


hf_nar.register_decoding("below_half", below_half, lambda state: ~state.changed.any(dim=1), num_iterations=6)


class FixedShareConfig(hf_nar.CMLMConfig):
    model_type = "fixed_share"
    masked_share: float = 0.5


@hf_nar.register_model
class FixedShareModel(hf_nar.CMLMForConditionalGeneration):
    """A CMLM that always hides about the same share of a target in training."""

    config_class = FixedShareConfig

    def _training_view(self, targets, free, source):
        hidden = free & (torch.rand_like(free, dtype=torch.float) < self.config.masked_share)
        return ~hidden, hidden  # which tokens are visible, and which are predicted


def train(folder: str) -> None:
    command = (
        "train examples/memory.tsv --validation examples/memory.tsv --src en --tgt de --steps 2"
        " --model examples/models/cmlm-en-de --architecture fixed_share"
        " --set model.masked_share=0.7 --set generation.decoding=below_half"
    )
    subprocess.run(
        [sys.executable, "-m", "hf_nar", *command.split(), "--import", __file__, "-o", folder], check=True
    )


def show(folder: str) -> None:
    model = AutoModelForSeq2SeqLM.from_pretrained(folder)
    tokenizer = model.tokenizer
    inputs = tokenizer("My brother has a new car.", return_tensors="pt")

    def say(label: str, tokens: torch.Tensor) -> None:
        print(f"{label}: {tokenizer.decode(tokens, skip_special_tokens=True).strip()}")

    say(f"{type(model).__name__}, {model.generation_config.decoding}", model.generate(**inputs)[0])

    draft = tokenizer("Mein Bruder besitzt ein neues Auto.", return_tensors="pt").input_ids
    draft[0, -3] = model.config.mask_token_id
    say("From a draft", model.generate(**inputs, decoder_input_ids=draft)[0])

    memory = [("My sister has a new car.", "Meine Schwester hat ein neues Auto.")]
    store = hf_nar.Datastore.build(model, tokenizer, memory, src_lang="en", tgt_lang="de", ngram=2)
    output = model.generate(**inputs, datastore=store, output_memory=True, output_passes=True)
    for number, tokens in enumerate(output.pass_tokens[:, 0], 1):
        say(f"Pass {number}", tokens)
    strongest = output.neighbour_weights[0].argmax()
    entry, position, distance, weight = (
        output[f"neighbour_{name}"][0].flatten()[strongest].item()
        for name in ("entries", "positions", "distances", "weights")
    )
    target = list(store)[entry].target
    print(f"Strongest neighbour: token {position} of {target!r}, {distance=:.1f}, {weight=:.2f}")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        train(scratch)
        show(scratch)
