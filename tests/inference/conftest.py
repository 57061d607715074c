import numpy as np
import pymc as pm
import pytest

from bayescrime.inference import Prior, pooled


@pytest.fixture(scope="session")
def schools():
    """Group means seen with unit noise: a model whose posterior a grid can give exactly."""

    def build(seen, precision=1.0):
        with pm.Model(coords={"group": range(len(seen))}) as model:
            seen = pm.Data("seen", np.asarray(seen, float))
            sd = Prior("HalfNormal", sigma=2).variable("sd")
            effect = pooled("effect", 0.0, sd, pm.Data("precision", precision), seen, dims="group")
            pm.Potential("data", -((pm.Deterministic("effect", effect, dims="group") - seen) ** 2).sum() / 2)
        return model

    return build
