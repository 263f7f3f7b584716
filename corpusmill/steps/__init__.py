"""The steps of a build, one in each file. `step` says what one may declare."""
