"""Both models on real data with default settings, through to a hotspot map.

    python benchmarks/first_maps.py --data DIR

Vehicle thefts in New York, 2014 to 2016, and domestic assault by New South Wales postcode, 2013 to 2017.
The New York fit is shared with sepp_cities.py through --nyc-fit.
"""

import argparse
from pathlib import Path

from regression_data import nsw_postcodes
from sepp_cities import training_data

import bayescrime as bc


def show(fit, hotspots, path):
    print(f"{fit}\n{fit.diagnose()}")
    hotspots.plot().savefig(path, dpi=110)
    print(f"The map is {path}\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, default=Path("out/first-maps"))
    parser.add_argument("--nyc-fit", type=Path, default=Path("out/sepp-cities/nyc.nc"))
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    if options.nyc_fit.exists():
        fit = bc.load(options.nyc_fit)
    else:
        fit = bc.LatentSEPP().fit(*training_data("nyc", options.data), seed=1)
    show(fit, fit.forecast("7D").hotspots(share=0.02), options.out / "nyc.png")

    areas, settings = nsw_postcodes(options.data, "dv_assault")
    fit = bc.RateRegression(**settings).fit(areas, seed=1)
    show(fit, fit.predict().hotspots(ratio=1.5), options.out / "nsw.png")


if __name__ == "__main__":
    main()
