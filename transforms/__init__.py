"""corpusmill's steps as Beam transforms, for pipelines of your own. See docs/transforms.md."""

from corpusmill.curating.options import CleanPolicy
from corpusmill.reading.options import InputOptions
from corpusmill.records.options import MaskPolicy
from corpusmill.shards.options import OutputOptions
from corpusmill.tokens.loading import load_tokenizer
from corpusmill.words.segmenter import Segmenter
from transforms.batch_texts import BatchTexts
from transforms.bert_format import FormatForBert
from transforms.clean import CleanArticles, FoldCharacters
from transforms.deduplicate import Deduplicate
from transforms.filter import ApplyFunction, DropBlocked, Exclude, KeepIf, SaveDropped
from transforms.frame import FrameArticles
from transforms.hold_out import HoldOut
from transforms.mask import MarkWords, MaskWholeWords
from transforms.pack import Pack
from transforms.pairs import MakePairs
from transforms.paragraphs import GroupArticles
from transforms.read import ReadArticles
from transforms.sentences import CutSentences
from transforms.serialize import SerializeExamples
from transforms.tokenize import Tokenize
from transforms.write import WriteExamples

__all__ = [
    "ApplyFunction",
    "BatchTexts",
    "CleanArticles",
    "CleanPolicy",
    "CutSentences",
    "Deduplicate",
    "DropBlocked",
    "Exclude",
    "FoldCharacters",
    "FormatForBert",
    "FrameArticles",
    "GroupArticles",
    "HoldOut",
    "InputOptions",
    "KeepIf",
    "MakePairs",
    "MarkWords",
    "MaskPolicy",
    "MaskWholeWords",
    "OutputOptions",
    "Pack",
    "ReadArticles",
    "SaveDropped",
    "Segmenter",
    "SerializeExamples",
    "Tokenize",
    "WriteExamples",
    "load_tokenizer",
]
