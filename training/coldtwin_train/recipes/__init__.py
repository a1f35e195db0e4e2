"""What differs between models. Splitting, fitting, quantising and the model card are the same for all."""

from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol, cast

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import keras

    from coldtwin.bundle import Bundle


class Recipe(Protocol):
    """A module of this package, named `KIND_METHOD`."""

    SCALE: float
    ZERO_POINT: int
    """The network sees `(int8 - ZERO_POINT) * SCALE`. Its int8 output is on that same scale."""
    LOSS: Any
    EPOCHS: int
    BATCH_SIZE: int
    MIN_WINDOWS: int
    """Fewer training windows than this is too little data."""
    MAX_WINDOWS: int
    """More than this are thinned at random, which bounds time and memory."""
    FALSE_ALERTS_PER_1000H: float
    """The rate to calibrate for when the user names none."""

    def simulated(self, seed: int) -> Sequence[Any]:
        """Healthy recordings, one a unit: enough to train, validate and calibrate the shipped model."""
        ...

    def windows(self, recording: Any, learn_s: int) -> NDArray[np.int8]:
        """The model's inputs, one a row, from the node's own feature code.

        Where the module sets `DENOISING`, each row is a pair: an input, and the output wanted for it.
        """
        ...

    def unhealthy(self, recording: Any, learn_s: int) -> str | None:
        """Why this recording is plainly not healthy, if it is not."""
        ...

    def network(self) -> keras.Model: ...

    def calibrate(
        self, bundle: Bundle, recordings: Sequence[Any], learn_s: int, false_alerts_per_1000h: float
    ) -> dict[str, int]:
        """The bundle's `params`, from the node's integer scores on held-out healthy recordings."""
        ...

    def f1(self, bundle: Bundle, seed: int) -> float:
        """Event-level F1 on a small set of simulated faults or impacts."""
        ...


def recipe_for(kind: str, method: str) -> Recipe:
    return cast(Recipe, import_module(f"{__name__}.{kind}_{method}"))
