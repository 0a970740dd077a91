"""The accounting as a Python library. `spantally` itself exports what is public."""
