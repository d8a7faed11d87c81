"""Kernels k(x, z). Models also accept any function of two matrices that returns their kernel."""

from convexlin.kernels.base import Kernel, Precomputed
from convexlin.kernels.dot_product import Linear, Polynomial, Sigmoid
from convexlin.kernels.gaussian import Gaussian

__all__ = ["Gaussian", "Kernel", "Linear", "Polynomial", "Precomputed", "Sigmoid"]
