"""Benchmarks. Each `bench_NAME.py` has a generator `rows()`."""
