import random

from librt.vecs import vec
from mypy_extensions import i64

from spantally.otlp.attribute_cache import ShapeCache, ValueCache
from spantally.otlp.attributes import ABSENT
from spantally.otlp.scanner import Scanner
from support.wire import pair, request


def attributes_of(*pairs):
    scanner = Scanner(request(b"".join(pair(key, value) for key, value in pairs)), "traces")
    scanner.next()
    return scanner.attributes


def test_shapes_of_the_same_sizes_stay_apart():
    cache, rng, known = ShapeCache(1 << 20), random.Random(1), {}
    for number in range(3000):
        keys, context = (
            tuple(rng.choices([b"", b"a", b"b", b"ab", b"x" * 9 + b"a", b"x" * 9 + b"b"], k=2)),
            rng.choice([-1, 0, 512]),
        )
        attributes = attributes_of(*((key, b"%d" % number) for key in keys))
        assert cache.get(attributes, context) == known.get((keys, context))
        if (keys, context) not in known:
            cache.put(attributes, context, known.setdefault((keys, context), number))


def test_only_the_values_asked_for_count():
    cache, places = ValueCache(1 << 20), vec[i64]([2, ABSENT, 0])
    cache.put(attributes_of((b"a", b"1"), (b"b", b"2"), (b"c", b"3")), places, 7, "answer", b"name")
    same = attributes_of((b"x", b"1"), (b"y", b"other"), (b"z", b"3"))
    assert cache.get(same, places, 7, b"name") == "answer"
    assert cache.get(same, places, 8, b"name") is cache.get(same, places, 7) is cache.get(same, places[:2], 7, b"name") is None
    assert cache.get(attributes_of((b"a", b"3"), (b"b", b"2"), (b"c", b"1")), places, 7, b"name") is None


def test_memory_is_bounded():
    cache, shapes = ShapeCache(10_000), [attributes_of((b"%d" % number, b"")) for number in range(1000)]
    for shape in shapes:
        cache.put(shape, 0, True)
        assert cache.get(shape, 0)
    assert 0 < sum(bool(cache.get(shape, 0)) for shape in shapes) < 40
    cache.put(huge := attributes_of((bytes(5000), b"")), 0, True)
    assert cache.get(huge, 0) is None
