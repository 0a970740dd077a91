"""Python's garbage collector, tuned for work that makes many objects and hardly any cycles."""

import gc


def collect_seldom() -> None:
    gc.freeze()  # what exists by now lives for ever
    gc.set_threshold(20_000, 100, 100)
