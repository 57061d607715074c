import io

import matplotlib.pyplot as plt
import numpy as np
import pytest

from bayescrime.regression import plots


@pytest.fixture(autouse=True)
def _closed():
    yield
    plt.close("all")


def test_effects_are_drawn_where_the_table_has_them_and_names_stay_text(fit):
    figure = plots.plot_effects({r"$\bad{$": fit, "again": fit})
    figure.savefig(io.BytesIO())
    np.testing.assert_allclose(figure.axes[0].lines[0].get_xdata(), fit.effects()["percent_per_sd"], rtol=1e-6)
    assert figure.legends[0].texts[0].get_text() == r"$\bad{$"


def test_predictions_show_every_area(fit):
    scatter = plots.plot_predictions(fit).axes[0].collections[0]
    np.testing.assert_allclose(scatter.get_offsets(), fit.loo()[["observed_log_rate", "log_rate"]])


def test_noise_and_maps_are_labelled(fit):
    assert plots.plot_noise({"full": fit}).legends[0].texts[0].get_text() == "full"
    assert {"Observed", "Fitted", "count"} <= {text.get_text() for text in plots.plot_maps(fit).texts}
