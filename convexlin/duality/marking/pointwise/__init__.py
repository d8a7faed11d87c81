"""Two duals compared point by point: which variable is which, and whether they then agree."""
