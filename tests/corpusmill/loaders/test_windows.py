from itertools import islice

import numpy as np
import pytest

import corpusmill
from tests.loading import listed

TOKENS = 15_000


def starts_of(batches, num_steps):
    """Where each window begins, once it is seen to be a run of the stream with y one ahead."""
    x, y = map(np.concatenate, zip(*batches, strict=True))
    assert (x == x[:, :1] + np.arange(num_steps)).all()
    assert (y == x + 1).all()
    return (x[:, 0] - 1).tolist()


@pytest.mark.parametrize(("num_steps", "ranks"), [(1, 1), (35, 1), (35, 3), (4999, 2)])
def test_ranks_share_an_offset_and_tile_the_stream_across_records(stream, num_steps, ranks):
    loaders = [
        stream.to_numpy(300, num_steps=num_steps, rank=n, world_size=ranks) for n in range(ranks)
    ]
    for _ in range(3):
        shares = [[*loader] for loader in loaders]
        assert {len(share) for share in shares} == {len(loaders[0])}
        starts = sorted(start for share in shares for start in starts_of(share, num_steps))
        assert starts[0] < num_steps
        assert starts == [*range(starts[0], TOKENS - num_steps, num_steps)][: len(starts)]
        assert len(starts) == TOKENS // num_steps - 1


def test_each_epoch_and_seed_has_its_own_offset_and_order(stream):
    loader = stream.to_numpy(100, num_steps=5)
    epochs = [starts_of(loader, 5) for _ in range(30)]
    assert {min(starts) for starts in epochs} == set(range(5))
    assert len({tuple(starts) for starts in epochs}) == 30
    assert starts_of(stream.to_numpy(100, num_steps=5), 5) == epochs[0]
    assert starts_of(stream.to_numpy(100, num_steps=5, seed=1), 5) != epochs[0]


def test_a_given_offset_has_every_window_that_fits(stream):
    loader = stream.to_numpy(num_steps=7, offset=3, shuffle=False)
    assert starts_of(loader, 7) == [*range(3, TOKENS - 7, 7)]


def test_single_windows_repeating_and_to_tf_agree_with_batches(stream):
    batches = [*stream.to_numpy(50)]
    assert listed(stream.to_tf(50).as_numpy_iterator()) == listed(batches)
    assert listed(islice(stream.to_numpy(None), 50)) == [*zip(*listed(batches)[0], strict=True)]
    assert {x.shape for x, _ in islice(stream.to_numpy(50, repeat=True), 30)} == {(50, 35)}


def test_a_stream_shorter_than_a_window_is_refused(stream):
    with pytest.raises(corpusmill.UsageError, match="15,000 tokens, too few"):
        stream.to_numpy(num_steps=8000)
