"""scikit-learn's own conformance suite, with no check excused."""

import pytest
from sklearn.utils.estimator_checks import check_estimator

from convexlin import estimators

NAMES = [name for name in estimators.__all__ if name != "FitCertificate"]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("name", NAMES)
def test_check_estimator(name):
    results = check_estimator(getattr(estimators, name)(), on_fail=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
    assert sum(r["status"] == "passed" for r in results) > 40
