"""Who a request is from, and what they may use."""

import hmac
from collections.abc import Sequence
from dataclasses import dataclass

from ..text.languages import find_language, same_language
from .detection import rank_languages
from .pairs import Pair
from .refusals import Forbidden, Refusal
from .uploads import Uploads


@dataclass(eq=False)
class Customer:
    """Someone's language pairs and uploads, which are reached only through this."""

    name: str
    api_key: str | None
    model_tag: str | None
    pairs: list[Pair]
    uploads: Uploads
    characters: int = 0  # sent through DeepL's protocol since the start

    @property
    def sources(self) -> list[str]:
        return list(dict.fromkeys(pair.src_lang for pair in self.pairs))

    @property
    def targets(self) -> list[str]:
        return list(dict.fromkeys(pair.tgt_lang for pair in self.pairs))

    def find_pair(self, src_lang: str, tgt_lang: str) -> Pair | None:
        """The pair for two codes as a client spells them. Only the source may be of another region."""
        for source in sorted(self.sources, key=lambda source: not same_language(src_lang, source)):
            if find_language(src_lang, [source], any_region=True):
                by_target = {pair.tgt_lang: pair for pair in self.pairs if pair.src_lang == source}
                if target := find_language(tgt_lang, by_target):
                    return by_target[target]
        return None

    def pair(self, src_lang: str, tgt_lang: str) -> Pair:
        if pair := self.find_pair(src_lang, tgt_lang):
            return pair
        raise self._lacking(f"{src_lang} to {tgt_lang}")

    def sources_for(self, tgt_lang: str) -> list[str]:
        if sources := [source for source in self.sources if self.find_pair(source, tgt_lang)]:
            return sources
        raise self._lacking(tgt_lang)

    def pair_for_text(self, text: str, tgt_lang: str) -> tuple[Pair, float]:
        """The pair whose source language a text is likeliest to be in, and how likely that is."""
        source, probability = rank_languages(text, self.sources_for(tgt_lang))[0]
        return self.pair(source, tgt_lang), probability

    def _lacking(self, wanted: str) -> Refusal:
        served = ", ".join(f"{pair.src_lang} to {pair.tgt_lang}" for pair in self.pairs)
        return Refusal(f"There is no model for {wanted}. The language pairs are {served}.")


def identify(customers: Sequence[Customer], names: Sequence[str], is_local: bool) -> Customer:
    """The customer whose key or tag a request gives in `names`.

    A tag is no secret, so it counts only on the server's own machine. Some clients must send something, so a
    sole customer that has a tag takes any name there.
    """
    if is_local and len(customers) == 1 and customers[0].model_tag:
        return customers[0]
    named = [
        customer
        for customer in customers
        if any(_is_key(name, customer) or (is_local and name == customer.model_tag) for name in names)
    ]
    if len(named) > 1:
        raise Forbidden("The API key and the model tag are those of different customers.")
    if not named:
        raise Forbidden("The API key or the model tag is missing or unknown.")
    return named[0]


def _is_key(name: str, customer: Customer) -> bool:
    return customer.api_key is not None and hmac.compare_digest(name.encode(), customer.api_key.encode())
