"""mBART, M2M100 and NLLB: BART with the norms first, for many languages."""

from . import bart
from .family import Family


class MBartFamily(Family):
    """The family of mBART and M2M100 models."""

    model_types = ("mbart", "m2m_100")
    has_plain_logits = True
    plain_weights = staticmethod(bart.plain_weights)
