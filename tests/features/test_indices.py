"""Each formula of Kadar and Pletikosa's section 5.2, worked by hand."""

from math import log

import numpy as np
import pandas as pd
import pytest

from bayescrime.errors import InputError
from bayescrime.features import diversity, local_quotient, offering_advantage
from bayescrime.features.indices import fractions

COUNTS = pd.DataFrame([[6, 3, 0], [0, 0, 0], [4, 1, 14]], columns=["food", "shop", "college"])


def test_diversity():
    first = -(0.7 * log(0.7) + 0.4 * log(0.4) + 0.1 * log(0.1)) / log(3)
    third = -(0.25 * log(0.25) + 0.1 * log(0.1) + 0.75 * log(0.75)) / log(3)
    assert diversity(COUNTS).tolist() == pytest.approx([first, 0, third])


def test_diversity_runs_from_one_use_to_an_even_mix():
    assert diversity(pd.DataFrame([[1e7, 0, 0], [1e7, 1e7, 1e7]])).tolist() == pytest.approx([0, 1], abs=1e-5)
    assert np.isnan(diversity(pd.DataFrame([[1, np.nan]]))[0])
    with pytest.raises(InputError, match="two categories"):
        diversity(COUNTS[["food"]])


def test_fractions():
    np.testing.assert_allclose(fractions(COUNTS)[:2], [[2 / 3, 1 / 3, 0], [0, 0, 0]])


def test_offering_advantage():
    assert offering_advantage(COUNTS).loc[0].tolist() == pytest.approx([0.7 * 2.8, 0.4 * 7, 0.1 * 2])


def test_local_quotient():
    quotient = local_quotient(pd.Series([79, 21]), pd.Series([9, 31]))
    assert quotient.tolist() == pytest.approx([80 / 100 * 40 / 10, 22 / 100 * 40 / 32])
