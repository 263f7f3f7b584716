"""The NumPy loader: Hugging Face's names, and a position that can be saved."""

from collections.abc import Iterator, Mapping
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple

from corpusmill.batching.batches import USE_CACHE, Batches, Tree, map_arrays, size_of_batch
from corpusmill.batching.options import check_whole
from corpusmill.errors import UsageError


class Position(NamedTuple):
    epoch: int
    batch: int


class NumpyLoader:
    """What `to_numpy` returns. Each iteration is the next epoch."""

    def __init__(self, batches: Batches) -> None:
        self._batches = batches
        self._next = Position(0, 0)  # where the next iteration begins
        self._reached = self._next

    def __len__(self) -> int:
        return len(self._batches)

    def __iter__(self) -> Iterator[Tree]:
        start = self._begin()
        yield from self._read(start, step=1)
        self._reached = Position(start.epoch + 1, 0)

    def set_epoch(self, epoch: int) -> None:
        """Make the next iteration this epoch. A state that was loaded for it still holds."""
        check_whole("epoch", epoch, 0)
        if epoch != self._upcoming().epoch:
            self._move_to(Position(int(epoch), 0))

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch that was handed out, as plain JSON values."""
        return self._state(self._reached)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next iteration go on from a saved position. One rank's state serves all."""
        self._move_to(self._position(state))

    def _upcoming(self) -> Position:
        return self._next

    def _begin(self) -> Position:
        start, self._next = self._next, Position(self._next.epoch + 1, 0)
        return start

    def _move_to(self, position: Position) -> None:
        self._next = self._reached = position

    def _read(self, start: Position, step: int) -> Iterator[Tree]:
        self._reached = start
        items: Iterator[Tree]
        if self._batches.options.batch_size is None:
            items = chain.from_iterable(map(self._singly, self._batches.read_runs(*start)))
        else:
            items = map(self._shown, self._batches.read(*start, step))
        for done, item in enumerate(items, 1):
            self._reached = Position(start.epoch, start.batch + done * step)
            yield item

    def _shown(self, batch: Tree) -> Tree:
        return batch

    def _singly(self, run: Tree) -> Iterator[Tree]:
        arrays = self._shown(run)
        has_switch = isinstance(arrays, dict) and arrays.pop(USE_CACHE, None) is not None
        records = (map_arrays(itemgetter(row), arrays) for row in range(size_of_batch(run)))
        return map(self._with_cache_off, records) if has_switch else records

    def _with_cache_off(self, record: Tree) -> Tree:
        """An array cannot say that: a collator would stack it."""
        return record

    def _state(self, position: Position) -> dict[str, Any]:
        return position._asdict() | self._batches.settings

    def _position(self, state: Mapping[str, Any]) -> Position:
        for name, value in self._batches.settings.items():
            if state.get(name) != value:
                raise UsageError(
                    f"the state was saved with {name}={state.get(name)!r}, and this loader has "
                    f"{value!r}. Load it with the same, or begin an epoch afresh with set_epoch."
                )
        for name in Position._fields:
            check_whole(name, state.get(name), 0)
        return Position(state["epoch"], state["batch"])
