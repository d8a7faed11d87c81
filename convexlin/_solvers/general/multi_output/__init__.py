"""Methods for the scores X W + 1bᵀ of several outputs, such as classes or tasks.

`layout` finds them in a problem. A smooth loss of them is minimized by `quasi_newton`, with a
`whole_matrix` or a `block_diagonal` one. `levels` is Newton's system for a loss with kinks.
"""
