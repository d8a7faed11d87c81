"""What fairness costs: an SVM whose score may hardly covary with a protected group.

The data are synthetic. The group is not a feature, but two features are proxies for it.
"""

import numpy as np

from convexlin.constraints import CovarianceBound
from convexlin.estimators import SVC

rng = np.random.default_rng(0)
n = 2000
group = rng.integers(0, 2, n)
X = rng.normal(size=(n, 4)) + np.outer(group, [1.2, 0.6, 0.0, 0.0])
hired = X @ [1.0, 0.5, 1.0, 1.0] + rng.normal(size=n) > 0.75

print("bound  accuracy  hired in group 0  in group 1  shadow price  certified gap")
for bound in (1.0, 0.2, 0.1, 0.0):
    svm = SVC(kernel="linear", constraints=[CovarianceBound(group, bound)]).fit(X, hired)
    offers = svm.predict(X)
    rates = [offers[group == g].mean() for g in (0, 1)]
    price = abs(svm.constraints_[0].shadow_price[0])  # objective saved per unit of bound
    print(
        f"{bound:5.1f}  {svm.score(X, hired):8.1%}  {rates[0]:16.1%}  {rates[1]:10.1%}"
        f"  {price:12.1f}  {svm.certificate_.gap:13.0e}"
    )
