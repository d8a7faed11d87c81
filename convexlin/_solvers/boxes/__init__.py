"""`Boxes` by sequential minimal optimization, with Newton steps that finish it exactly."""
