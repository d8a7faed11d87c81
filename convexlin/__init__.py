"""Convex models of machine learning, declared in CVXPY and solved with a certificate."""
