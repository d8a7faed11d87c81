"""scikit-learn's two methods that change how a linear classifier holds its coefficients."""

from __future__ import annotations

from typing import Any, Self

import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from convexlin.estimators.inputs import dense


class SparseCoefficients:
    coef_: Any

    def sparsify(self) -> Self:
        """Hold ``coef_`` as a sparse matrix, which is smaller if most of it is zero."""
        check_is_fitted(self)
        self.coef_ = sp.csr_matrix(self.coef_)
        return self

    def densify(self) -> Self:
        """Hold ``coef_`` as an array again."""
        check_is_fitted(self)
        self.coef_ = dense(self.coef_)
        return self
