"""Times Burnish beside its peers. `make bench` runs it, and docs/development.md gives the method."""
