"""From what is handed in to a problem that CVXPY can solve, and its optimal value."""
