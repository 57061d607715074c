"""Both models on example data, through to maps and documents."""

from collections.abc import Iterator
from pathlib import Path

from bayescrime.specs.running import run_spec
from bayescrime.specs.schema import parse_spec

_ST_LOUIS = {
    "areas": {"example": "st_louis", "id": "county"},
    "model": {
        "kind": "rate_regression",
        "formula": "homicides ~ deprivation + log(police_spending)",
        "population": "population",
        "years": 6,
    },
    "fit": {"seed": 1},
    "hotspots": {"ratio": 1.5, "fdr": 0.1},
    "outputs": {
        "title": "Homicide around St Louis, 1988 to 1993",
        "labels": {"police_spending": "police spending per resident"},
    },
}
_BOGOTA = {
    "areas": {"example": "bogota_districts", "id": "district"},
    "incidents": {"example": "bogota_incidents", "time": "time"},
    "reporting": {
        "kind": "survey",
        "example": "bogota_survey",
        "id": "district",
        "reported": "told_police",
        "victims": "victims",
        "respondents": "respondents",
        "population": "population",
        "recall": 183,
    },
    "model": {"kind": "latent_sepp", "cell_size": 500},
    "fit": {"seed": 1},
    "hotspots": {"share": 0.02},
    "outputs": {"title": "Simulated crime in a schematic Bogotá", "horizon": "7D"},
}
PARTS = [
    ("st_louis", _ST_LOUIS, "What goes with homicide rates in the counties around St Louis?"),
    (
        "bogota",
        _BOGOTA,
        "Where will true crime concentrate next week, when districts report it unequally?\nThe crimes are "
        "simulated in a schematic Bogotá, with a branching ratio of 0.5, a decay of 5 days and a spread of "
        "200 m. The model sees only those reported, and a survey.",
    ),
]


def run_demo(out: Path, *, progress: bool = True) -> Iterator[str]:
    """Run each example into its own folder under `out`, and yield what there is to say as it goes."""
    for name, content, question in PARTS:
        yield f"== {question}\n"
        yield f"{run_spec(parse_spec(content), out, out / name, progress=progress)}\n"
    yield "Open these first:"
    for name, _, _ in PARTS:
        yield from (f"  {out / name / file}" for file in ("map.png", "briefing.html", "diagnostics.html"))
    yield f"  {out / 'bogota/reported_and_true.png'}"
