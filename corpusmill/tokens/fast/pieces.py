"""Text on its way to a tokenizer's model, and the stages that it passes through."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from corpusmill.arrays import CodeArray, IdArray, IntArray, end_to_end, join_offsets, offsets_of

TEXT = -1  # in place of an id: a piece that is still to be tokenized

Result = TypeVar("Result")


@dataclass(frozen=True)
class Pieces:
    """Some articles, cut into pieces that no token crosses. Each article has at least one.

    A long article comes in windows. Its first piece may then have begun in the window before, and
    its last may go on in the next.
    """

    codes: CodeArray
    offsets: IntArray
    ids: IdArray  # of the added token that each piece is, or TEXT
    firsts: IntArray  # the first piece of each article that begins here
    origins: IdArray | None = None  # each character's place before any stage, if that is wanted
    opens: bool = True  # whether the first piece begins here
    closes: bool = True

    @staticmethod
    def of(codes: CodeArray, offsets: IntArray, origins: IdArray | None = None) -> "Pieces":
        count = len(offsets) - 1
        return Pieces(codes, offsets, np.full(count, TEXT, np.int32), np.arange(count), origins)

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def is_closed(self) -> bool:
        """Whether the next window's text is the first of a piece."""
        is_empty = len(self.ids) > 1 and self.offsets[-2] == len(self)
        return bool(self.closes or self.ids[-1] != TEXT or is_empty)

    def windows(self, size: int) -> Iterator["Pieces"]:
        """Views of about that many characters. No added token is cut."""
        rest = self
        while len(rest) > size:
            piece = rest.offsets.searchsorted(size, "right") - 1
            place = size if rest.ids[piece] == TEXT else int(rest.offsets[piece + 1])
            if place == len(rest):
                break
            window, rest = rest.cut_at(place)
            yield window
        yield rest

    def cut_into(self, offsets: IntArray, ids: IdArray, first_parts: IntArray) -> "Pieces":
        """`first_parts` says which of the new pieces each of the old ones begins with."""
        return replace(self, offsets=offsets, ids=ids, firsts=first_parts[self.firsts])

    def cut_at(self, place: int) -> tuple["Pieces", "Pieces"]:
        """The text before a character, and the rest."""
        piece = int(self.offsets.searchsorted(place, "right")) - 1
        is_between = bool(self.offsets[piece] == place)
        count = piece + (not is_between)
        before = Pieces(
            self.codes[:place],
            np.append(self.offsets[:count], place),
            self.ids[:count],
            self.firsts[self.firsts < count],
            None if self.origins is None else self.origins[:place],
            self.opens,
            is_between,
        )
        after = Pieces(
            self.codes[place:],
            np.append(0, self.offsets[piece + 1 :] - place),
            self.ids[piece:],
            self.firsts[self.firsts >= count] - piece,
            None if self.origins is None else self.origins[place:],
            is_between,
            self.closes,
        )
        return before, after

    @staticmethod
    def join(windows: Sequence["Pieces"]) -> "Pieces":
        """Windows that follow each other. A piece that spans two becomes one."""
        if len(windows) == 1:
            return windows[0]
        piece_offsets = offsets_of([len(each.ids) for each in windows])
        spanning = piece_offsets[1:-1][[not each.opens for each in windows[1:]]]
        firsts = np.concatenate(
            [w.firsts + n for w, n in zip(windows, piece_offsets, strict=False)]
        )
        origins = [each.origins for each in windows if each.origins is not None]
        return Pieces(
            end_to_end([each.codes for each in windows]),
            np.delete(join_offsets([each.offsets for each in windows]), spanning),
            np.delete(np.concatenate([each.ids for each in windows]), spanning),
            firsts - spanning.searchsorted(firsts, "right"),
            end_to_end(origins) if origins else None,
            windows[0].opens,
            windows[-1].closes,
        )


class Stage(ABC, Generic[Result]):
    """One thing that a tokenizer does to a text: normalizing, splitting, or at last its model."""

    @abstractmethod
    def __call__(self, text: Pieces) -> Result: ...

    def settled(self, text: Pieces) -> int:
        """How much of a window has the same result whatever comes after the window."""
        return len(text)

    def partly(self, text: Pieces) -> tuple[Result, Pieces | None] | None:
        """The result for what is settled, if anything is, and what must wait for more text."""
        if (place := self.settled(text)) == len(text):
            return self(text), None
        if not place:
            return None
        before, after = text.cut_at(place)
        return self(before), after

    def in_windows(self, windows: Iterable[Pieces]) -> Iterator[Result]:
        """For one long article. Text is held only while none of it is settled."""
        held: list[Pieces] = []
        size, wanted, is_closed = 0, 1, True
        for window in windows:
            held.append(replace(window, opens=window.opens or is_closed))
            size, is_closed = size + len(window), window.is_closed
            del window
            if size < wanted:
                continue
            held = [Pieces.join(held)]
            if found := self.partly(held[0]):
                held = [] if found[1] is None else [found[1]]
                size = sum(map(len, held))
                yield found[0]
            del found
            wanted = 2 * size + 1  # so that the time grows in step with the text
        if held:
            held = [replace(Pieces.join(held), closes=True)]
            yield self(held.pop())
