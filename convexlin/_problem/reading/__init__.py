"""From a user's CVXPY problem to a `Problem`, without cones and without copying the data.

``linear`` reads the affine atoms and ``atoms`` the others, as `Expression`s. ``builder`` collects
the terms and the auxiliary variables, and ``reader`` walks the objective and the constraints.
``refusals`` checks what it is given.
"""
