"""Benchmarks beside the peers. `make bench` runs them; docs/benchmarks.md has the results."""
