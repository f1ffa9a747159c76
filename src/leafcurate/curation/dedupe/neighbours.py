"""Pairs of 256-bit codes that differ in few bits. Such codes lie close when sorted by one of their words."""

import numpy as np

from leafcurate.curation.dedupe.fingerprints import Array
from leafcurate.parallel.executors import thread_pool

MOST_CODES = 1 << 32  # a position takes half of a sort key
_ORDERS = 16  # each 32-bit word, from either end
_MOST_THREADS = 4  # each holds a sorted copy of the index
_CHUNK = 1 << 16  # codes at a time: no step makes a temporary as large as the index
_BUCKET_BITS = 3  # a bucket of the sorted index holds 2³ codes or more, which covers any window


def near_codes(codes: Array, present: Array, is_new: Array, bits_off: int, window: int, threads: int) -> Array:
    """Sorted `first << 32 | second`, of positions in the flat `present`: two images' codes, one of them new.

    `codes` is images × codes × 32 bytes, and is never copied. `window` is how many neighbours in each order are tried.
    """
    each = np.uint32(codes.shape[1])
    whole, first_words = codes.view("V32")[..., 0], codes.view(np.uint64)[..., 0].flatten()

    def words_at(positions: Array) -> Array:
        return whole[np.divmod(positions, each)].view(np.uint64).reshape(-1, 4)

    def close_in(order_number: int) -> Array:
        keys = _sorted_keys(codes, present, is_new, order_number)
        pairs = [np.empty(0, np.uint64)]
        for start in range(0, len(keys), _CHUNK):
            order = keys[start : start + _CHUNK + window].astype(np.uint32)
            ordered = first_words.take(order)
            for step in range(1, window + 1):
                near = np.flatnonzero(np.bitwise_count(ordered[step:] ^ ordered[:-step]) <= bits_off // 4)
                first, second = order[near], order[near + step]
                useful = (first // each != second // each) & (is_new[first // each] | is_new[second // each])
                first, second = first[useful], second[useful]
                apart = np.bitwise_count(words_at(first) ^ words_at(second))
                close = apart[:, 1] + apart[:, 2] + apart[:, 3] <= bits_off - apart[:, 0]
                pairs.append((np.minimum(first, second).astype(np.uint64) << 32 | np.maximum(first, second))[close])
        return np.concatenate(pairs)

    with thread_pool(min(threads, _MOST_THREADS)) as executor:
        found = np.concatenate(list(executor.map(close_in, range(_ORDERS))))
    found.sort()
    is_first = np.ones(len(found), bool)  # np.unique would sort a copy
    is_first[1:] = found[1:] != found[:-1]
    return found[is_first]


def _sorted_keys(codes: Array, present: Array, is_new: Array, order_number: int) -> Array:
    """Each code's word above its position, which sorts several times faster than argsort.

    An old code is left out unless a new one starts as it does, so a few newcomers do not cost a sort of everything.
    """
    word_number, big_endian = divmod(order_number, 2)
    words = codes.view(">u4" if big_endian else "<u4")[..., word_number]
    step = _CHUNK // codes.shape[1]
    shift = 32 - max(present.size.bit_length() - _BUCKET_BITS - 1, 1)
    started_by_new = None
    if not is_new.all():
        started_by_new = np.zeros(1 << (32 - shift), bool)
        started_by_new[words[is_new] >> shift] = True
    keys, count = np.empty(present.size, np.uint64), 0
    for start in range(0, len(codes), step):
        chunk = words[start : start + step].astype(np.uint32).ravel()
        wanted = present[start : start + step].ravel()
        if started_by_new is not None:
            wanted = wanted & started_by_new.take(chunk >> shift)
        rows = np.flatnonzero(wanted)
        positions = rows.view(np.uint64) + start * codes.shape[1]
        keys[count : count + len(rows)] = chunk.take(rows).astype(np.uint64) << 32 | positions
        count += len(rows)
    keys[:count].sort()
    return keys[:count]
