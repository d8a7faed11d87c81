"""The ways from a `Recipe` and its data to a fitted `Part`. None of them knows scikit-learn.

`batch`, `smo` and `dual_descent` are shortcuts that build no model, and answer None where they do
not apply or do not certify. What they leave goes to `models`. `multitask` and `crammer_singer` are
problems that no `Model` states, and `degenerate` has the fits that need no solver.
"""
