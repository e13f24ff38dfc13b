"""What the comparison of runs still reads of the earlier sampler."""
