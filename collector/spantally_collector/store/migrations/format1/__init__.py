"""Format 1, of spantally 0.1. It kept each run's calls in one row, and its records only for `runs.remember`."""
