"""What the solutions of all kinds of model have."""

from __future__ import annotations

from dataclasses import dataclass
from html import escape

from convexlin._base.display import Table
from convexlin._certificate.certificate import Certificate
from convexlin._solvers.progress import Step


@dataclass(frozen=True, eq=False, repr=False)
class BaseSolution:
    """``solver`` and ``form`` name the route, and ``history`` holds the bounds at each check."""

    objective: float
    certificate: Certificate
    solver: str
    form: str
    history: tuple[Step, ...]

    _EXACT = "exact fit"

    def _standing(self) -> str:
        bounds = self.certificate
        gap = self._EXACT if bounds.exact_fit else f"gap {bounds.gap:.1e}"
        return f"{gap}, {'certified' if bounds.certified else 'NOT certified'}"

    def _summary(self) -> str:
        return f"objective {self.objective:.10g}, {self._standing()}, by {self.solver}"

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self._summary()}>"

    def _repr_html_(self) -> str:
        return f"<p><code>{escape(repr(self))}</code></p>{self.certificate._repr_html_()}"


class ShownAsTable:
    """Prints as its ``table()``, in a terminal and in a notebook."""

    def table(self) -> Table:
        raise NotImplementedError

    def __repr__(self) -> str:
        return str(self.table())

    def _repr_html_(self) -> str:
        return self.table()._repr_html_()


def standing_of(solution: BaseSolution) -> str:
    """How near the optimum a solution is, in words."""
    return solution._standing()
