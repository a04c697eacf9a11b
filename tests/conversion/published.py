"""Checkpoints in the published layouts, and the function that each stands for, written out plainly."""

import math
import sys
import types
from argparse import Namespace
from unittest import mock

import torch
from torch.nn import functional

from tests import tiny

WIDTH, HEADS, POSITIONS = 8, 2, 40
SYMBOLS = [*(word for pair in tiny.WORDS.items() for word in pair), "Haus", "%", "s", ".", "&quot;"]
ARCHITECTURES = {
    "mask_predict": {"arch": "bert_transformer_seq2seq", "encoder_learned_pos": False},
    "ccan": {"arch": "bert_transformer_seq2seq", "decoder_layers_to_apply_local": "2", "win_size": 1},
    "disco": {"arch": "disco_transformer", "share_layers": False},
    "fairseq": {"arch": "cmlm_transformer", "activation_fn": "relu"},
    "glat": {
        "arch": "glat", "activation_fn": "gelu", "src_embedding_copy": True,
        "encoder_learned_pos": True, "decoder_learned_pos": True,
    },
}  # fmt: skip


class Published:
    def __init__(self, kind, **flags):
        self.kind, self.is_fairseq = kind, kind in ("fairseq", "glat")
        shape = {"embed_dim": WIDTH, "ffn_embed_dim": 12, "attention_heads": HEADS, "layers": 2}
        self.flags = {
            **{f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in shape.items()},
            "max_source_positions": POSITIONS, "max_target_positions": POSITIONS, "dropout": 0.1,
            "source_lang": "en", "target_lang": "de", "share_all_embeddings": True,
            **ARCHITECTURES[kind], **flags,
        }  # fmt: skip
        self.target_symbols = SYMBOLS
        self.source_symbols = SYMBOLS if self.flags["share_all_embeddings"] else ["zoo", *SYMBOLS[::-1]]
        self.mask = 3 if self.is_fairseq else 4
        generator = torch.Generator().manual_seed(0)
        self.weights = {
            name: torch.randn(size, generator=generator) * 0.4
            + ("norm" in name and name[-4:] in "gamma weight")
            for name, size in self._shapes().items()
        }
        if self.flags["share_all_embeddings"]:
            self.weights["encoder.embed_tokens.weight"] = self.weights["decoder.embed_tokens.weight"]
            if self.is_fairseq:
                self.weights["decoder.output_projection.weight"] = self.weights["decoder.embed_tokens.weight"]
        if self.kind == "fairseq":  # so that the likeliest length is one that the model has positions for
            self.weights["decoder.embed_length.weight"][self._unlikely_lengths()] = 0

    def _unlikely_lengths(self):
        likely = range(126, 134) if self.flags.get("pred_length_offset") else range(5, 30)
        return [index for index in range(256) if index not in likely]

    def _shapes(self):
        flags, shapes = self.flags, {}

        def linear(name, outputs=WIDTH, inputs=WIDTH):
            shapes.update({f"{name}.weight": (outputs, inputs), f"{name}.bias": (outputs,)})

        def norm(name):
            for part in ("weight", "bias") if self.is_fairseq else ("gamma", "beta"):
                shapes[f"{name}.{part}"] = (WIDTH,)

        for side, symbols in (("encoder", self.source_symbols), ("decoder", self.target_symbols)):
            shapes[f"{side}.version"] = (1,)
            shapes[f"{side}.embed_tokens.weight"] = (self.mask + 1 + len(symbols), WIDTH)
            if self.is_fairseq and not flags.get(f"{side}_learned_pos"):
                shapes[f"{side}.embed_positions._float_tensor"] = (1,)
            else:
                shapes[f"{side}.embed_positions.weight"] = (POSITIONS + 2, WIDTH)
            if flags.get(f"{side}_normalize_before"):
                norm(f"{side}.layer_norm")
            for layer in dict.fromkeys(self._layers(side)):
                for attention in ("self_attn", "encoder_attn")[: 1 + (side == "decoder")]:
                    linear(f"{layer}.{attention}.out_proj")
                    norm(self._norm_name(layer, attention))
                    if self.is_fairseq:
                        for part in "qkv":
                            linear(f"{layer}.{attention}.{part}_proj")
                    else:
                        shapes[f"{layer}.{attention}.in_proj_weight"] = (3 * WIDTH, WIDTH)
                        shapes[f"{layer}.{attention}.in_proj_bias"] = (3 * WIDTH,)
                linear(f"{layer}.fc1", outputs=12)
                linear(f"{layer}.fc2", inputs=12)
                norm(self._norm_name(layer, "final"))
        if not flags["share_all_embeddings"]:
            name = "decoder.output_projection.weight" if self.is_fairseq else "decoder.embed_out"
            shapes[name] = shapes["decoder.embed_tokens.weight"]
        name = "decoder.embed_length.weight" if self.is_fairseq else "encoder.embed_lengths.weight"
        shapes[name] = (256 if self.kind == "fairseq" else POSITIONS, WIDTH)
        if self.kind == "ccan":
            linear("decoder.layers.1.encoder_attn.gate_linear", 1, WIDTH // HEADS)
        if self.kind == "glat":
            shapes["decoder.copy_attn.weight"] = (WIDTH, WIDTH)
        return shapes

    def write(self, folder, half=False, **extra):
        """As the reference's trainer does: with its meters in a pre-zip file, or its settings in `cfg`."""
        folder.mkdir(exist_ok=True)
        for language, symbols in (("en", self.source_symbols), ("de", self.target_symbols)):
            (folder / f"dict.{language}.txt").write_text("".join(f"{symbol} 7\n" for symbol in symbols))
        modules = {}

        def instance(name, **state):
            module, _, kind = name.rpartition(".")
            for part in (module.partition(".")[0], module):
                modules.setdefault(part, types.ModuleType(part))
            made = vars(modules[module]).setdefault(kind, type(kind, (), {"__module__": module}))()
            vars(made).update(state)
            return made

        args = Namespace(**self.flags)
        if self.kind == "glat":
            cfg = instance("omegaconf.dictconfig.DictConfig", _types=[dict, list, int])
            cfg._content = {"model": instance("omegaconf.nodes.AnyNode", _val=args, _parent=cfg)}
            contents = {"args": None, "cfg": cfg}
        elif self.kind == "fairseq":
            contents = {"args": None, "cfg": {"model": args, "task": {}}}
        else:
            meter = instance("fairseq.meters.AverageMeter", val=1.5, count=2)
            contents = {"args": args, "extra_state": {"train_meters": {"loss": meter}}}
        contents["model"] = {name: weight.half() if half else weight for name, weight in self.weights.items()}
        with mock.patch.dict(sys.modules, modules):
            path = folder / "checkpoint_best.pt"
            torch.save(contents | extra, path, _use_new_zipfile_serialization=self.is_fairseq)
        return path

    def encode(self, source):
        """The states of one sentence, and its length logits."""
        states = self._words("encoder", source) + self._positions("encoder", len(source))
        if not self.is_fairseq:
            states = torch.cat([self.weights["encoder.embed_lengths.weight"][:1], states])
        for layer in self._layers("encoder"):
            states = self._layer(layer, states)
        states = self._last_norm("encoder", states)
        if self.is_fairseq:
            return states, self.weights["decoder.embed_length.weight"] @ states.mean(0)
        return states[1:], self.weights["encoder.embed_lengths.weight"] @ states[0]

    def logits(self, source, target):
        """`target` is framed as the reference frames it."""
        encoded, hidden = self.encode(source)[0], torch.tensor(target) == self.mask
        words, positions = self._words("decoder", target), self._positions("decoder", len(target))
        states, context = words + positions, None
        if self.kind == "disco":
            states, context = positions, states[~hidden]
        if self.kind == "glat":
            read = self._words("encoder", source)
            queries = positions @ self.weights["decoder.copy_attn.weight"].T
            copied = (queries @ (read + self._positions("encoder", len(source))).T).softmax(-1) @ read
            states = torch.where(hidden[:, None], copied, words)
        for layer in self._layers("decoder"):
            states = self._layer(layer, states + positions * (self.kind == "glat"), encoded, context)
        names = ("decoder.output_projection.weight", "decoder.embed_out", "decoder.embed_tokens.weight")
        return (
            self._last_norm("decoder", states) @ next(self.weights[n] for n in names if n in self.weights).T
        )

    def mask_predict(self, source, passes, beam):
        """The best hypothesis, without its frame. Unlike the references, it never predicts padding."""
        lengths = self.encode(source)[1]
        if self.is_fairseq:
            offset = len(source) - 128 if self.flags.get("pred_length_offset") else 0
            first = int(lengths.argmax()) + offset - beam // 2
            candidates = [min(max(length, 3), POSITIONS) for length in range(first, first + beam)]
        else:
            candidates = (lengths[2:].topk(beam).indices + 2).tolist()
        banned = {"disco": [1, 2, 4]}.get(self.kind, [1] if self.is_fairseq else [1, 4])
        scored = []
        for length in candidates:
            tokens, scores = [self.mask] * length, [0.0] * length
            if self.is_fairseq or self.kind == "disco":
                tokens[-1] = 2
            if self.is_fairseq:
                tokens[0] = 0
            free = [place for place in range(length) if tokens[place] == self.mask]
            for step in range(passes):
                count = max(len(free) * (passes - step) // passes, 0 if self.is_fairseq else 1)
                for place in sorted(free, key=scores.__getitem__)[:count]:
                    tokens[place] = self.mask
                log_probs = self.logits(source, tokens).log_softmax(-1)
                log_probs[:, banned] = -math.inf
                for place in free:
                    if tokens[place] == self.mask:
                        scores[place], tokens[place] = (part.item() for part in log_probs[place].max(0))
            scored.append((sum(scores) / length, [tokens[place] for place in free if tokens[place] != 2]))
        return max(scored, key=lambda pair: pair[0])

    def _layers(self, side):
        is_shared = side == "decoder" and self.flags.get("share_layers")
        return [f"{side}.layers.{0 if is_shared else number}" for number in range(2)]

    def _norm_name(self, layer, sublayer):
        if layer.startswith("encoder") and not self.is_fairseq:
            return f"{layer}.layer_norms.{int(sublayer == 'final')}"
        return f"{layer}.{sublayer}_layer_norm"

    def _words(self, side, tokens):
        return self.weights[f"{side}.embed_tokens.weight"][tokens] * (
            WIDTH**0.5 if self.kind == "fairseq" else 1
        )

    def _positions(self, side, count):
        if f"{side}.embed_positions.weight" in self.weights:
            return self.weights[f"{side}.embed_positions.weight"][2 : 2 + count]
        waves = [
            (wave, 10000 ** (-i / (WIDTH / 2 - 1)))
            for wave in (math.sin, math.cos)
            for i in range(WIDTH // 2)
        ]
        return torch.tensor([[wave(place * rate) for wave, rate in waves] for place in range(2, 2 + count)])

    def _linear(self, name, states):
        return states @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]

    def _norm(self, name, states):
        parts, eps = (("weight", "bias"), 1e-5) if self.is_fairseq else (("gamma", "beta"), 1e-12)
        return functional.layer_norm(
            states, (WIDTH,), *(self.weights[f"{name}.{part}"] for part in parts), eps
        )

    def _last_norm(self, side, states):
        return (
            self._norm(f"{side}.layer_norm", states) if self.flags.get(f"{side}_normalize_before") else states
        )

    def _layer(self, layer, states, encoded=None, context=None):
        def feed_forward(entered):
            activation = getattr(functional, self.flags.get("activation_fn", "gelu"))
            return self._linear(f"{layer}.fc2", activation(self._linear(f"{layer}.fc1", entered)))

        sublayers = {
            "self_attn": lambda x: self._attend(f"{layer}.self_attn", x, x if context is None else context)
        }
        if encoded is not None:
            sublayers["encoder_attn"] = lambda x: self._attend(f"{layer}.encoder_attn", x, encoded)
        for name, run in (sublayers | {"final": feed_forward}).items():
            if self.flags.get("encoder_normalize_before"):
                states = states + run(self._norm(self._norm_name(layer, name), states))
            else:
                states = self._norm(self._norm_name(layer, name), states + run(states))
        return states

    def _attend(self, name, states, seen):
        def project(part, inputs):
            if self.is_fairseq:
                projected = self._linear(f"{name}.{part}_proj", inputs)
            else:
                fused = (
                    inputs @ self.weights[f"{name}.in_proj_weight"].T + self.weights[f"{name}.in_proj_bias"]
                )
                projected = fused.chunk(3, dim=1)["qkv".index(part)]
            return projected.view(len(inputs), HEADS, -1).transpose(0, 1)

        queries = project("q", states) / math.sqrt(WIDTH / HEADS)
        scores = queries @ project("k", seen).mT
        weights = scores.softmax(-1)
        if f"{name}.gate_linear.weight" in self.weights:
            far = (torch.arange(len(seen)) - scores.argmax(-1, keepdim=True)).abs() > self.flags["win_size"]
            gate = self._linear(f"{name}.gate_linear", queries).sigmoid()
            weights = gate * weights + (1 - gate) * scores.masked_fill(far, -math.inf).softmax(-1)
        return self._linear(f"{name}.out_proj", (weights @ project("v", seen)).transpose(0, 1).flatten(1))
