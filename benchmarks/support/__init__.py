"""Sites, servers and measuring, for the benchmarks and for the tests that need a real site."""
