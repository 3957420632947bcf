import weakref

from graphsvc.domain.memoization import memoize_weakly


class Key:
    pass


def create_result(*_):
    return Key()


def test_weak_entry_is_replaced_for_new_arguments_and_collected_with_its_key():
    memoized, key = memoize_weakly(create_result), Key()
    assert memoized(key, 1) is memoized(key, 1)
    assert memoized(key, 1) is not memoized(key, 2)
    result = weakref.ref(memoized(key, 2))
    assert result() is not None
    del key
    assert result() is None
