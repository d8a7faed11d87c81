"""Routes for a `Batch`: factorizations, active sets and Newton steps, with no CVXPY problem."""
