"""The only code that knows CVXPY's insides, so that a new CVXPY is mended in one place.

``ops`` names the atoms and constraints, ``nodes`` reads one of them, and ``tree`` walks many.
``build`` makes what CVXPY does not export, ``conic`` gives conic forms, ``compiled`` hands a
problem to a solver, and ``values`` writes answers back. ``problems`` are solved more carefully than
CVXPY's own, with the help of ``balancing``.
"""
