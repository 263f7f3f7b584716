"""The classes of bert4keras's pretraining script, on corpusmill's core. See docs/bert4keras.md."""

import multiprocessing
import os
import uuid
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from itertools import chain, islice
from typing import Any, ClassVar

import numpy as np

from corpusmill.arrays import IdArray, IntArray, offsets_of
from corpusmill.batching.options import check_whole
from corpusmill.errors import UsageError, printable
from corpusmill.records.masking import Masker
from corpusmill.records.options import MaskPolicy, check_sequence_length
from corpusmill.records.packing import IN_WORD, WORD_START, lay_out, place_sentences
from corpusmill.shards.tfrecord import frame
from corpusmill.shards.tfrecord.examples import encode_examples
from corpusmill.storage import create_file, delete, location, make_folder, move
from corpusmill.tokens.special import SpecialIds

__all__ = ["TrainingDatasetGPT", "TrainingDatasetRoBERTa", "TrainingDatasetUniLM"]

FileName = str | os.PathLike[str]
Instance = list[list[int]]  # a list of ids for each feature
Encoded = tuple[list[bytes], int]  # records, and the tokens that were cut off
Encode = Callable[[Iterable[str]], Encoded]

_CACHED_WORDS = 1 << 18
_PARAGRAPHS_AT_ONCE = 8
_NO_MASKS = SpecialIds(pad=0, unk=None, cls=0, sep=0, mask=None)

_workers_encode: Encode  # set in each worker


class _TrainingDataset(ABC):
    _task: ClassVar[str]
    _features: ClassVar[tuple[str, ...]]

    def __init__(self, tokenizer: Any, sequence_length: int = 512) -> None:
        check_sequence_length(sequence_length)
        self.tokenizer, self.sequence_length = tokenizer, sequence_length
        self.token_pad_id = _attribute(tokenizer, "_token_pad_id")
        self.token_cls_id = _attribute(tokenizer, "_token_start_id")
        self.token_sep_id = _attribute(tokenizer, "_token_end_id")
        self.token_mask_id = _attribute(tokenizer, "_token_mask_id")
        self.vocab_size = _attribute(tokenizer, "_vocab_size")

    @abstractmethod
    def sentence_process(self, text: str) -> Instance:
        """One sentence's ids, without [CLS] and [SEP]."""

    def paragraph_process(self, texts: Iterable[str]) -> list[Instance]:
        """Whole sentences packed into padded instances. One that is too long is truncated."""
        matrices, _ = self._pack(texts)
        instances: list[Instance] = np.stack(matrices, axis=1).tolist()
        return instances

    def tfrecord_serialize(self, instances: Sequence[Instance]) -> list[bytes]:
        """A serialized `tf.train.Example` for each instance."""
        if not instances:
            return []
        return self._encode(np.array(instances, np.int32).swapaxes(0, 1))

    def process(
        self,
        corpus: Iterable[Iterable[str]],
        record_name: FileName,
        workers: int = 8,
        max_queue_size: int = 2000,
    ) -> None:
        """Write a TFRecord file, whole or not at all, from paragraphs: lists of sentences."""
        check_whole("workers", workers, 1)
        path = location(record_name, "record_name")
        partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}")
        records = truncated = 0
        make_folder(path.parent)
        try:
            with create_file(partial) as file:
                for examples, cut in _encoded_in_order(
                    iter(corpus), self._paragraph_records, workers, max_queue_size
                ):
                    file.write(frame(examples))
                    records, truncated = records + len(examples), truncated + cut
            move(partial, path)
        finally:
            delete(partial)
        lost = f"; {truncated:,} tokens of over-long sentences were cut off" if truncated else ""
        print(printable(f"{records:,} records written to {record_name}{lost}"))

    @classmethod
    def load_tfrecord(
        cls, record_names: FileName | Sequence[FileName], sequence_length: int, batch_size: int
    ) -> Any:
        """An endless, shuffled `tf.data.Dataset` of `(x, y)`."""
        return _load(cls._task, record_names, sequence_length, batch_size)

    def _paragraph_records(self, texts: Iterable[str]) -> Encoded:
        if type(self).paragraph_process is not _TrainingDataset.paragraph_process:
            return self.tfrecord_serialize(self.paragraph_process(texts)), 0  # a subclass's own
        matrices, truncated = self._pack(texts)
        return self._encode(matrices), truncated

    def _encode(self, matrices: Iterable[IdArray]) -> list[bytes]:
        return encode_examples(dict(zip(self._features, matrices, strict=True)))

    def _pack(self, texts: Iterable[str]) -> tuple[list[IdArray], int]:
        """A matrix for each feature, and how many tokens were cut off."""
        sentences = [self.sentence_process(text) for text in texts]
        offsets = offsets_of([len(sentence[0]) for sentence in sentences])
        anywhere, capacity = np.ones(offsets[-1], np.bool_), self.sequence_length - 2
        one_article, one_paragraph = offsets_of([len(sentences)]), offsets_of([1])
        placements, count = place_sentences(
            offsets, one_article, one_paragraph, anywhere, capacity, True
        )
        own = SpecialIds(self.token_pad_id, None, self.token_cls_id, self.token_sep_id, None)
        matrices = []
        for feature, special in enumerate([own, _NO_MASKS][: len(self._features)]):
            ids = np.fromiter(chain.from_iterable(s[feature] for s in sentences), np.int32)
            if len(ids) != offsets[-1]:
                raise UsageError("sentence_process must return lists of one length.")
            rows = range(count)
            matrices.append(lay_out(ids, anywhere, placements, rows, capacity + 2, special)[0])
        return matrices, int(np.maximum(np.diff(offsets) - capacity, 0).sum())

    def _ids(self, text: str) -> list[int]:
        ids: list[int] = self.tokenizer.tokens_to_ids(self.tokenizer.tokenize(text=text)[1:-1])
        return ids


class TrainingDatasetRoBERTa(_TrainingDataset):
    """Whole-word masking. `word_segment` turns a sentence into its words."""

    _task, _features = "roberta", ("token_ids", "mask_ids")

    def __init__(
        self,
        tokenizer: Any,
        word_segment: Callable[[str], Iterable[str]],
        mask_rate: float = 0.15,
        sequence_length: int = 512,
    ) -> None:
        super().__init__(tokenizer, sequence_length)
        self.word_segment, self.mask_rate = word_segment, mask_rate
        self._all_ids = np.arange(self.vocab_size, dtype=np.int32)
        self._word_ids: dict[str, list[int]] = {}

    def sentence_process(self, text: str) -> Instance:
        """`[token_ids, mask_ids]`. The masks follow from `np.random`'s state."""
        if len(self._word_ids) > _CACHED_WORDS:
            self._word_ids.clear()
        words, known = [*self.word_segment(text)], self._word_ids
        known.update({word: self._ids(word) for word in words if word not in known})
        pieces = [known[word] for word in words]
        token_ids = [*chain.from_iterable(pieces)]
        roles = np.full((1, len(token_ids) + 1), IN_WORD, np.uint8)
        roles[0, offsets_of([*map(len, pieces)])] = WORD_START
        policy = MaskPolicy(mask_rate=self.mask_rate, compat="bert4keras")
        mask_ids = Masker(policy, self.token_mask_id, self._all_ids).mask_ids(
            np.array([token_ids], np.int32),
            roles[:, :-1],
            np.random.randint(0, 1 << 63, 1, np.uint64),
        )
        return [token_ids, mask_ids[0].tolist()]


class TrainingDatasetGPT(_TrainingDataset):
    """A left-to-right language model."""

    _task, _features = "gpt", ("token_ids",)

    def sentence_process(self, text: str) -> Instance:
        """`[token_ids]`."""
        return [self._ids(text)]


class TrainingDatasetUniLM(TrainingDatasetGPT):
    """GPT's records, each split in two when it is loaded."""

    @staticmethod
    def load_tfrecord(  # type: ignore[override]
        record_names: FileName | Sequence[FileName],
        sequence_length: int,
        batch_size: int,
        token_sep_id: int,
    ) -> Any:
        """An endless, shuffled `tf.data.Dataset` of `(x, y)`."""
        return _load("unilm", record_names, sequence_length, batch_size, token_sep_id)


def _attribute(tokenizer: Any, name: str) -> int:
    if not hasattr(tokenizer, name):
        raise UsageError(
            f"the tokenizer has no {name}. Pass one of bert4keras's, with [PAD], [CLS], [SEP] and "
            "[MASK] in its vocabulary."
        )
    return int(getattr(tokenizer, name))


def _load(
    task: str, names: FileName | Sequence[FileName], length: int, batch_size: int, sep: int = 0
) -> Any:
    from corpusmill.compat.tensorflow import load_record_files

    paths = [names] if isinstance(names, str | os.PathLike) else names
    return load_record_files(task, [os.fspath(path) for path in paths], length, batch_size, sep)


def _encoded_in_order(
    corpus: Iterator[Iterable[str]], encode: Encode, workers: int, queued: int
) -> Iterator[Encoded]:
    """Runs the user's functions in parallel."""
    seeds = np.random.RandomState(np.random.randint(1 << 31))
    # Forked, since a tokenizer or a word_segment function seldom pickles.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _remember, (encode,))
    pending: deque[Future[list[Encoded]]] = deque()
    try:
        while paragraphs := [[*each] for each in islice(corpus, _PARAGRAPHS_AT_ONCE)]:
            pending.append(pool.submit(_encode_all, paragraphs, seeds.randint(1 << 32, size=4)))
            if len(pending) > max(queued // _PARAGRAPHS_AT_ONCE, workers):
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _remember(encode: Encode) -> None:
    global _workers_encode
    _workers_encode = encode


def _encode_all(paragraphs: list[list[str]], seed: IntArray) -> list[Encoded]:
    np.random.seed(seed)
    return [*map(_workers_encode, paragraphs)]
