"""Static and interactive maps. `layers` decides what is shown; `sheet` and `web` draw it."""
