"""Errors, arrays and display. Nothing here imports the rest of the package."""

VERSION = "0.2.0"
SUMMARY = "Convex models of machine learning, declared in CVXPY and solved with a certificate."
