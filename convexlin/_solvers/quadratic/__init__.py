"""Quadratic subproblems on the host, which the Newton methods of several routes share."""
