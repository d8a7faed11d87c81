"""How an estimator's parameters ask for its problems to be solved."""

from __future__ import annotations

from typing import Any, NamedTuple


class Options(NamedTuple):
    """Checked, and named as in `Model.solve`."""

    tol: float
    max_iter: int | None = None
    solver: str = "auto"
    device: Any = None
    progress: bool = False

    @property
    def allow_shortcuts(self) -> bool:
        """A solver or a device that the user has chosen is only found by way of a model."""
        return self.solver == "auto" and self.device is None
