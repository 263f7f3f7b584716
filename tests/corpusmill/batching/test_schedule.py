import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from corpusmill.batching.schedule import Quotas, Schedule

quota_lists = st.lists(st.integers(0, 40) | st.integers(0, 3000), min_size=1, max_size=30).filter(
    any
)


def largest_error(quotas):
    """Of any source's count in any stretch."""
    sources = np.array([*Schedule(quotas).sources_from(0)])
    taken = np.cumsum(sources[:, None] == np.arange(len(quotas)), axis=0)
    ahead = taken - np.arange(1, len(sources) + 1)[:, None] * np.array(quotas) / sum(quotas)
    return np.ptp(ahead, axis=0).max()


@settings(max_examples=60)
@given(quota_lists)
def test_in_any_stretch_each_source_is_within_four_records_of_its_share(quotas):
    assert largest_error(quotas) < 4


def test_many_equal_sources_do_not_come_in_a_burst():
    assert largest_error([4950, *[50] * 99]) < 4


@settings(max_examples=60)
@given(quota_lists, st.floats(0, 1))
def test_a_seek_finds_what_reading_from_the_start_does(quotas, where):
    schedule, position = Schedule(quotas), int(where * sum(quotas))
    sources = [*schedule.sources_from(0)]
    assert np.bincount(sources, minlength=len(quotas)).tolist() == quotas
    assert [*schedule.sources_from(position)] == sources[position:]
    assert schedule.taken_before(position) == [*map(sources[:position].count, range(len(quotas)))]


def test_a_seek_into_a_hundred_trillion_records_is_exact():
    schedule, position = Schedule([7 * 10**13 + 1, 3 * 10**13]), 9 * 10**13
    following = [*zip(range(1000), schedule.sources_from(position), strict=False)]
    before, after = map(schedule.taken_before, [position, position + 1000])
    assert after[1] - before[1] == sum(source for _, source in following) == 300


@given(
    st.lists(
        st.tuples(st.integers(1, 50), st.sampled_from([0, 1, 1.37, 9])), min_size=1, max_size=6
    ),
    st.integers(1, 9),
    st.integers(0, 5),
)
def test_the_ranks_share_out_every_record_and_get_equally_many(sources, ranks, epoch):
    sources = [(20, 1), *sources]
    sizes, draws = [size for size, _ in sources], [size * times for size, times in sources]
    shares = [Quotas(sizes, draws, rank, ranks) for rank in range(ranks)]
    quotas = np.array([each.in_epoch(epoch) for each in shares])
    assert quotas.sum() == round(sum(draws))
    assert np.ptp(quotas.sum(axis=1)) <= 1
    for number, (size, times) in enumerate(sources):
        read = [
            each.parts[number][:count]
            for each, count in zip(shares, quotas[:, number], strict=True)
        ]
        records = sorted(record for part in read for record in part)
        if times <= 1 or size >= ranks:
            assert records == [*range(size if times else 0)]
        assert {*records} == {*range(size if times else 0)}
        assert times > 1 or quotas[:, number].sum() == size * times


def test_rounding_favours_no_source_over_many_epochs():
    quotas = Quotas([10, 1, 1], [10, 1.25, 2.75])
    assert np.allclose(
        np.mean([*map(quotas.in_epoch, range(400))], axis=0), [10, 1.25, 2.75], atol=0.01
    )
