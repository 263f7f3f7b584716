"""Reading a little of the input first, so that a wrong flag costs seconds and not a night."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

from corpusmill.batch import Reject
from corpusmill.errors import InputError, warn
from corpusmill.reading.chunks import compression_of
from corpusmill.reading.encoding import (
    SAMPLE_BYTES,
    conversion,
    encoding_that_reads,
    first_undecodable_line,
    is_in_encoding,
    is_surely_utf8,
)
from corpusmill.reading.fields import NO_FIELD, NoFieldError, listing
from corpusmill.reading.formats.plain_text import PlainText
from corpusmill.reading.formats.text_shapes import is_book
from corpusmill.reading.input_file import InputFile, for_each_file, short_names
from corpusmill.reading.input_format import refuse_binary
from corpusmill.reading.input_plan import InputPlan
from corpusmill.reading.readers import ArticleReader, Reader
from corpusmill.reading.source import TOO_LONG, Slice, text_in
from corpusmill.sizes import MB
from corpusmill.storage import scheme_of

_FILES = 128
_ARTICLES_PER_FILE = 1000
_CHARACTERS_PER_FILE = 50_000
_QUICKLY_READ_BYTES = 200 * MB
_TOLERATED_SHARE = 0.1  # a sample is rough, so closer calls are left to the full count

_ANY = "any"  # the encoding of a file that is all ASCII
_NONE = "none"
_GLANCE_BYTES = 1024  # which settles it for most files, of which there may be millions


@dataclass
class _Sample:
    file: InputFile
    readable: int = 0
    rejects: list[Reject] = field(default_factory=list)
    present: set[str] = field(default_factory=set)
    absent: dict[str, str] = field(default_factory=dict)
    text_bytes: int = 0
    no_column: NoFieldError | None = None
    is_book: bool = False

    @property
    def lacks_field(self) -> bool:
        is_hopeless = self.rejects and not self.readable
        return bool(self.no_column or (is_hopeless and self.rejects[0].reason in NO_FIELD))

    @property
    def rows(self) -> float:
        """In the whole file, roughly."""
        return self.readable * max(self.file.size / max(self.text_bytes, 1), 1)


def check_sample(plan: InputPlan, max_rejected: float) -> None:
    """Fail if much of the sample is files with no readable article, or a field is in none."""
    check_encodings(plan)
    stride = -(-len(plan.files) // _FILES)
    samples = for_each_file(partial(_read_sample, reader=plan.reader), plan.files[::stride])
    _refuse_files_without_the_field(samples, plan.reader, max_rejected)
    hopeless = [sample for sample in samples if sample.rejects and not sample.readable]
    tolerated = max(max_rejected, _TOLERATED_SHARE) * sum(sample.file.size for sample in samples)
    if sum(sample.file.size for sample in hopeless) > tolerated:
        raise InputError(str(_typical(hopeless).rejects[0]))
    present = {path for sample in samples for path in sample.present}
    for sample in samples:
        for path, message in sample.absent.items():
            if path not in present:
                raise InputError(f"{sample.file.path}: {message}")
    check_other_fields(plan)
    if books := [sample.file.path for sample in samples if sample.is_book]:
        more = (
            f" and {len(books) - 1:,} more files look like books"
            if books[1:]
            else " looks like a book"
        )
        warn(
            f"{books[0]}{more}, but each line is read as an article, which sees none of the text "
            "before it. Pass --text_unit file. If lines are right, pass --format text."
        )


def _typical(samples: Sequence[_Sample]) -> _Sample:
    """The first of the large files. The advice for a small one may be wrong for the data."""
    largest = max(sample.file.size for sample in samples)
    return next(sample for sample in samples if 2 * sample.file.size >= largest)


def _refuse_files_without_the_field(
    samples: Sequence[_Sample], reader: Reader, max_rejected: float
) -> None:
    """A file's own advice, to pass another field, is right only if the others lack it too."""
    lacking = [sample for sample in samples if sample.lacks_field]
    good = [sample for sample in samples if sample.readable]
    if not lacking:
        return
    typical = _typical(lacking)
    if sum(sample.file.size for sample in good) < typical.file.size * _TOLERATED_SHARE:
        raise typical.no_column or InputError(str(typical.rejects[0]))
    rejects, rows = sum(len(each.rejects) for each in lacking), sum(each.rows for each in good)
    is_much = rejects >= _ARTICLES_PER_FILE or rejects > max_rejected * (rejects + rows / 3)
    if is_much or any(sample.no_column for sample in lacking):
        paths = [sample.file.path for sample in lacking]
        raise InputError(
            f"{', '.join([paths[0], *short_names(paths)[1:5]])}: no row has the field "
            f'"{reader.options.text_field}", which {good[0].file.path} has. If it only '
            "describes the data, move it away, or name the data in --input. If it is data, build "
            "it by itself."
        )


def check_other_fields(plan: InputPlan) -> None:
    """Fail if no row has a field that a flag names. Usually the very first row has them all."""
    reader = plan.reader
    if not reader.other_fields:
        return
    unseen, names = dict(enumerate(reader.other_fields)), dict[str, None]()
    files = [f for f in plan.files if reader.format_of(f.path).has_fields or "=" in f.path]
    for rows, some in (_ARTICLES_PER_FILE, files[:: -(-len(files) // _FILES) or 1]), (None, files):
        if rows is None and sum(file.size for file in files) > _QUICKLY_READ_BYTES:
            warn(f"{_no_row_has(unseen, names, 'of a sample ')} Looking through all the input.")
        for file in some:
            with reader.open(Slice.whole(file), peek=bool(rows)) as source:
                for row in islice(reader.read(source), rows):
                    values = () if isinstance(row, Reject) else row.fields
                    for number in [n for n in unseen if values and values[n] is not None]:
                        del unseen[number]
                    if not unseen:
                        return
                names |= dict.fromkeys(source.field_names)
    raise InputError(_no_row_has(unseen, names, ""))


def _no_row_has(unseen: Mapping[int, str], names: Iterable[str], among: str) -> str:
    path = next(iter(unseen.values()))
    return f'no row {among}has the field "{path}" (found: {listing(names)}). Check its name.'


def _read_sample(file: InputFile, reader: Reader) -> _Sample:
    with reader.open(Slice.whole(file), peek=True) as source:
        sample = _Sample(file, present=source.fields.present, absent=source.fields.absent)
        try:
            _read_into(sample, reader.read(source))
        except NoFieldError as error:
            sample.no_column = error
        is_text = isinstance(reader.format_of(file.path), PlainText)
        is_by_line = is_text and not reader.options.format and reader.options.text_unit == "line"
        sample.is_book = is_by_line and isinstance(reader, ArticleReader) and is_book(source)
    return sample


def _read_into(sample: _Sample, articles: Iterable[object]) -> None:
    characters = 0
    for article in islice(articles, _ARTICLES_PER_FILE):
        if not isinstance(article, Reject):
            text = text_in(article)
            sample.readable, characters = sample.readable + 1, characters + len(text)
            sample.text_bytes += len(text.encode(errors="ignore"))
        elif article.reason != TOO_LONG:  # that says nothing about the flags
            sample.rejects.append(article)
        if characters > _CHARACTERS_PER_FILE:
            break


def check_encodings(plan: InputPlan) -> None:
    """Look at the beginning of every text file, and name all that are in another encoding."""
    options = plan.reader.options
    files = [file for file in plan.files if not plan.reader.format_of(file.path).is_binary]
    findings = for_each_file(partial(_encoding_of, reader=plan.reader), files)
    places = defaultdict(list)  # by encoding: each file and line
    for file, (encoding, line) in zip(files, findings, strict=True):
        places[encoding].append(f"{file.path}:{line}")
    places.pop(_ANY, None)
    has_fitting = places.pop(options.codec, None) is not None
    if len(places) == 1 and not has_fitting and _NONE not in places:
        ((encoding, (first, *others)),) = places.items()
        more = f", nor are {len(others):,} more files" if others else ""
        raise InputError(
            f"{first}: not {options.codec} text{more}. By its first lines, this is "
            f"{encoding.upper()}. Pass --encoding {encoding}."
        )
    if places:
        raise _mixed(places, options.codec)


def _encoding_of(file: InputFile, reader: Reader) -> tuple[str, int]:
    """If it is not the stated one, also the first line that shows it."""
    options = reader.options
    if compression_of(file.path):
        with reader.open(Slice.whole(file), peek=True) as source:
            head = next(source.stored_chunks, b"")
    else:
        head = file.head(SAMPLE_BYTES if scheme_of(file.path) else _GLANCE_BYTES)
        if options.codec == "utf-8" and is_surely_utf8(head):
            refuse_binary(file.path, head)
            return options.codec, 0
        head = file.head(SAMPLE_BYTES) if len(head) == _GLANCE_BYTES else head
    refuse_binary(file.path, head)
    if is_in_encoding(head, options.codec):
        return _ANY if head.isascii() and b"\0" not in head else options.codec, 0
    other = encoding_that_reads(head)
    line = first_undecodable_line(head, options.codec)
    return other if other and other != options.codec else _NONE, line


def _mixed(places: Mapping[str, Sequence[str]], codec: str) -> InputError:
    """--encoding would mend these files and break the others, so the remedy is to convert them."""
    problems = []
    for encoding, group in places.items():
        names = ", ".join([group[0], *short_names(group)[1:]])
        if encoding == _NONE:
            problem = "nor text in any common encoding. Fetch it again, or leave it out"
        else:
            command = conversion(encoding, codec)
            problem = f"but {encoding.upper()}. Replace each with the output of `{command}`"
        problems.append(f"{names}: not {codec} text, {problem}.")
    return InputError(" ".join(problems))
