"""Turns to samples: their ids, which of those have labels, and what is cut to fit a record."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from corpusmill.arrays import IdArray
from corpusmill.articles import Articles
from corpusmill.tasks.chat.controls import MARK, Control, Controls, stand_in
from corpusmill.tasks.chat.turns import Turn
from corpusmill.text.sentences import Paragraphs, Sentences
from corpusmill.tokens.encoder import Encoder
from corpusmill.tokens.tokenizer import Tokenizer

_CHARACTERS_AT_ONCE = 1 << 20


@dataclass
class Findings:
    """Of one conversation. They count only if it is not rejected after all."""

    samples: list[list[IdArray]] = field(
        default_factory=list
    )  # parts without labels and with, in turn
    sizes: list[int] = field(default_factory=list)  # of each sample, if nothing were cut
    replies: int = 0
    shortened: int = 0
    differing: int = 0


class _Pending(NamedTuple):
    findings: Findings
    turn: Turn
    header: str  # the prompt from its last control token on
    joined: str  # the same with the reply


class SampleMaker:
    """Tokenizes many turns at a time. `tokenizer` has the stand-ins for the `controls`."""

    def __init__(
        self, tokenizer: Tokenizer, controls: Sequence[Control], length: int, *, splits: bool
    ) -> None:
        self._encoder, self._length, self._splits = Encoder(tokenizer), length, splits
        self.controls, self.counts = Controls(controls), Counter[str]()
        self.unknown_characters: Counter[str] = Counter()
        self._true_ids = np.arange(tokenizer.vocab_size + len(controls), dtype=np.int32)
        given = self._encoded([*map(stand_in, range(len(controls)))])
        self._true_ids[[ids[-1] for ids in given]] = [each["id"] for each in controls]
        self._pending: list[_Pending] = []
        self._texts: list[str] = []
        self._characters = 0
        # The text so far, as a later prompt has its ids, and the sample that is being made of it.
        self._history: list[IdArray] = []
        self._sample: list[IdArray] = []
        self._is_open = self._is_cut = False

    def add(self, turns: Iterable[Turn], findings: Findings) -> None:
        """The findings are whole after the next `flush`."""
        for turn in turns:
            context = self.controls.marked(turn.context)
            cut = max(context.rfind(MARK), 0)
            joined = self.controls.marked(turn.reply, context[cut:])
            self._pending.append(_Pending(findings, turn, context[cut:], joined))
            self._texts += context[:cut], joined
            self._characters += cut + len(joined)
            if self._characters > _CHARACTERS_AT_ONCE:
                self.flush()

    def flush(self) -> None:
        pending, texts, self._pending, self._texts = self._pending, self._texts, [], []
        headers, self._characters = [*dict.fromkeys(each.header for each in pending)], 0
        found = self._encoded(texts + headers)
        of_header = dict(zip(headers, found[len(texts) :], strict=True))
        for each, body, joined in zip(pending, found[::2], found[1::2], strict=False):
            header = of_header[each.header]
            # At inference the prompt is tokenized alone, so none of its tokens joins the reply's.
            is_stable = joined[: len(header)].tobytes() == header.tobytes()
            reply = joined[len(header) :] if is_stable else self._alone(each)
            context, natural = np.concatenate([body, header]), [body, joined]
            if each.turn.goes_on:  # the token that ended the turn before is there already
                context, natural = context[1:], [body[1:], joined] if len(body) else [joined[1:]]
            self._take(each, context, reply, natural, is_stable)

    def _take(
        self,
        turn: _Pending,
        context: IdArray,
        reply: IdArray,
        natural: list[IdArray],
        is_stable: bool,
    ) -> None:
        findings, goes_on = turn.findings, turn.turn.goes_on
        if not goes_on:
            self._history = []
        if not (goes_on and (self._is_open or not self._splits)):
            context = np.concatenate([*self._history, context]) if self._history else context
            self._sample, self._is_cut = [], False
            findings.sizes.append(0)
        findings.differing += turn.turn.differs or (goes_on and not (self._is_open or self._splits))
        findings.sizes[-1] += len(context) + len(reply)
        if findings.sizes[-1] <= self._length:
            findings.samples += [self._sample] * (not self._sample)
            self._sample += context, reply
        elif self._sample and not self._is_cut:
            findings.shortened, self._is_cut = findings.shortened + 1, True
        findings.replies += 1
        self._history += natural
        self._is_open = is_stable

    def _alone(self, turn: _Pending) -> IdArray:
        """After a control token, so that no tokenizer takes it for the start of a text."""
        return self._encoded([stand_in(0) + turn.joined[len(turn.header) :]])[0][1:]

    def _encoded(self, texts: Sequence[str]) -> list[IdArray]:
        if not texts:
            return []
        articles = Articles.from_texts(texts)
        whole = Paragraphs(Sentences(articles, articles.offsets), np.array([0, len(texts)]))
        tokens = self._encoder.encode_whole(whole)
        self.counts.update(tokens.counts(), tokens=-len(tokens.ids))
        self.unknown_characters.update(tokens.unknown_characters)
        ids, bounds = self._true_ids[tokens.ids], tokens.article_bounds.tolist()
        return [*map(ids.__getitem__, map(slice, bounds, bounds[1:]))]
