"""Whether a hand-derived dual is right.

``exam`` runs these steps, on ``problems`` that are built from ``data``:

1. ``judge`` compares the optimal values in each case, and at other ``parameters``.
2. ``equal_values`` goes on where they agree, which proves little. It compares the two duals
   ``pointwise``, and looks for ``other_data`` on which a difference moves the optimum.
3. ``diagnosis`` says why a dual is wrong, and ``partial_credit`` how nearly it is right.

``check`` is the entry for one answer, and ``classroom`` that for many.
"""

from convexlin.duality.marking.check import check_dual
from convexlin.duality.marking.classroom.marks import Marks, check_duals
from convexlin.duality.marking.result import Counterexample, DualCheck

__all__ = ["Counterexample", "DualCheck", "Marks", "check_dual", "check_duals"]
