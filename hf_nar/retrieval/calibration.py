"""The constants of the calibrated vote, for each kind of key.

`recipes.studies.calibration` fits them on validation data, and docs/method.md has the details.
"""

from typing import NamedTuple


class Calibration(NamedTuple):
    """A neighbour's vote, against the model's own vote of 1, is

    exp(bias - distance * its distance + similarity * its similarity - surprise * its surprise).
    """

    bias: float
    distance: float
    similarity: float
    surprise: float
    update: float = 1.0  # how much of the beam update's change a beam gets


# By a parallel model's key pass, or None for an autoregressive model, and then for n = 1, 2 and so on.
CALIBRATIONS: dict[str | None, list[Calibration]] = {
    None: [
        Calibration(1.3, 4.8, 5.2, 0.55),
        Calibration(1.58, 3.96, 3.03, 0.67, 0.2),
        Calibration(0.46, 2.1, 3.82, 0.82, 0.2),
    ],
    "first": [Calibration(0.45, 1.5, 1.3, 0.37), Calibration(1.15, 1.3, 0.55, 0.47)],
    "second": [Calibration(-0.5, 1.6, 2.35, 0.36), Calibration(1.05, 1.9, 1.2, 0.42)],
    "reference": [Calibration(-1.95, 1.3, 3.1, 0.28), Calibration(0.3, 1.8, 1.9, 0.37)],
    "mixed": [Calibration(0.7, 2.5, 1.5, 0.24), Calibration(1.6, 1.8, 0.45, 0.4)],
}


def calibration_for(key_pass: str | None, ngram: int) -> Calibration:
    """An n beyond those that were fitted gets the last."""
    return CALIBRATIONS[key_pass][:ngram][-1]
