"""The soft margin as a step of another problem. The error budget and ν both search over its C.

Every `Spec` that is passed in is the soft margin with C = 1, so its weights c are the user's s.
"""
