"""The papers' algorithms for one sentence, written out with lists and loops."""

import math
from itertools import groupby

import torch


def runs_of_repeats(tokens):
    runs = [list(places) for _, places in groupby(range(len(tokens)), key=tokens.__getitem__)]
    return [run for run in runs if len(run) > 1]


def split_repeats(tokens, probs):
    kept = {max(run, key=probs.__getitem__) for run in runs_of_repeats(tokens)}
    return kept, {place for run in runs_of_repeats(tokens) for place in run} - kept


def choose_masks(tokens, probs, t, steps, repeats_first):
    count = max(1, math.floor(len(tokens) * (steps - t) / steps))
    kept, masked = split_repeats(tokens, probs) if repeats_first else (set(), set())
    others = sorted(set(range(len(tokens))) - kept - masked, key=lambda place: (probs[place], place))
    return masked | set(others[: max(0, count - len(masked))])


@torch.no_grad()
def run(model, source, tokens, seen):
    """The states and distributions at every position, when only the positions `seen` are given."""
    config = model.config
    canvas = [token if place in seen else config.mask_token_id for place, token in enumerate(tokens)]
    states = []
    with model.lm_head.register_forward_pre_hook(lambda _, inputs: states.append(inputs[0][0])):
        logits = model(
            torch.tensor([source]), decoder_input_ids=torch.tensor([[*canvas, config.eos_token_id]])
        ).logits[0]
    logits[:, [config.pad_token_id, config.eos_token_id, config.mask_token_id]] = -math.inf
    return states[0], logits.softmax(dim=-1)


@torch.no_grad()
def lengths(model, source, count):
    config = model.config
    logits = model(
        torch.tensor([source]), decoder_input_ids=torch.tensor([[config.eos_token_id]])
    ).length_logits[0]
    scored = {len(source) + i - config.max_length_offset: float(logit) for i, logit in enumerate(logits)}
    return sorted((length for length in scored if length >= 1), key=lambda length: -scored[length])[:count]


class Hypothesis:
    def __init__(self, length):
        self.tokens, self.distributions, self.history = [None] * length, [None] * length, []

    @property
    def probs(self):
        return [float(distribution.max()) for distribution in self.distributions]

    def score(self, extra_length=0):
        return sum(map(math.log, self.probs)) / (len(self.tokens) + extra_length)

    def update(self, distributions):
        before = list(self.tokens)
        for place, distribution in distributions.items():
            self.tokens[place], self.distributions[place] = int(distribution.argmax()), distribution
        self.history.append((list(self.tokens), self.probs, set(distributions)))
        return self.tokens != before


def mask_predict(model, source, beam, steps, uses_repeats=lambda t: False, stop_early=False, stops_from=0):
    candidates = [Hypothesis(length) for length in lengths(model, source, beam)]
    for t in range(steps):
        changed = False
        for hypothesis in candidates:
            everywhere = set(range(len(hypothesis.tokens)))
            masked = (
                choose_masks(hypothesis.tokens, hypothesis.probs, t, steps, uses_repeats(t))
                if t
                else everywhere
            )
            _, distributions = run(model, source, hypothesis.tokens, everywhere - masked)
            changed |= hypothesis.update({place: distributions[place] for place in masked})
        if stop_early and t >= stops_from and not changed:
            break
    return max(candidates, key=Hypothesis.score)


def easy_first(model, source, beam, steps, demote_repeats):
    candidates = [Hypothesis(length) for length in lengths(model, source, beam)]
    orders = []
    for hypothesis in candidates:
        places = range(len(hypothesis.tokens))
        hypothesis.update(dict(zip(places, run(model, source, hypothesis.tokens, set())[1], strict=False)))
        demoted = split_repeats(hypothesis.tokens, hypothesis.probs)[1] if demote_repeats else set()
        orders.append((_surest_first(set(places) - demoted, hypothesis), demoted))
    for t in range(1, steps):
        changed = []
        for hypothesis, (order, demoted) in zip(candidates, orders, strict=True):
            contexts = {place: set(order[:rank]) for rank, place in enumerate(order)} | dict.fromkeys(
                demoted, frozenset(order)
            )
            new = {
                place: run(model, source, hypothesis.tokens, seen)[1][place]
                for place, seen in contexts.items()
            }
            changed.append(hypothesis.update(new))
            if t == 1:
                order += _surest_first(demoted, hypothesis)
                demoted.clear()
        if not changed[candidates.index(max(candidates, key=Hypothesis.score))]:
            break
    return max(candidates, key=lambda hypothesis: hypothesis.score(extra_length=1))


def _surest_first(places, hypothesis):
    return sorted(places, key=lambda place: (-hypothesis.probs[place], place))


def windows(model, source, tokens, n):
    """The mean second-pass state of the window that ends at each position, </s> included."""
    states, _ = run(model, source, tokens, set(range(len(tokens))))
    return [states[max(0, t - n + 1) : t + 1].mean(dim=0) for t in range(len(states))]


def two_pass(model, source, hypothesis, entries, n, k, weight, temperature):
    """`entries` are (key, tokens from the window's last to its sentence's first)."""
    length, end = len(hypothesis.tokens), model.config.eos_token_id
    mixtures = [[] for _ in range(length)]
    for t, query in enumerate(windows(model, source, hypothesis.tokens, n)):
        nearest = sorted((float((key - query).square().sum()), value) for key, value in entries)[:k]
        # A window that ends a sentence can only speak for one that does.
        nearest = [(distance, value) for distance, value in nearest if (value[0] == end) == (t == length)]
        shares = torch.tensor([-distance / temperature for distance, _ in nearest]).softmax(dim=0)
        for place in range(max(0, t - n + 1), min(t + 1, length)):
            mixture = hypothesis.distributions[place] * (1 - weight if nearest else 1)
            for share, (_, value) in zip(shares, nearest, strict=True):
                if t - place < len(value):
                    mixture[value[t - place]] += weight * share
            mixtures[place].append(mixture)
    means = [sum(mixture) / len(mixture) for mixture in mixtures]
    return [int(mean.argmax()) for mean in means]
