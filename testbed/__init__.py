"""What the tests and the benchmarks share: servers, signals with known modes, and commissioned bridges."""
