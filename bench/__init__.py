"""The benchmark. Run it with `make bench`; workload.py says how to add to it."""
