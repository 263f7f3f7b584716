"""Other people's code, which says what the right answer is."""

import os
from functools import cache
from itertools import chain

import numpy as np
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from corpusmill.words.hmm import import_jieba
from tests.corpora import CLS, PAD, SEP, VOCABULARY

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")


@cache
def library_tokenizer(lower_case=True, vocabulary=tuple(VOCABULARY)):
    """BERT's tokenizer with no special tokens, so that it reads `[MASK]` as text."""
    ids = {token: number for number, token in enumerate(vocabulary)}
    tokenizer = Tokenizer(models.WordPiece(ids, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=lower_case)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    return tokenizer


def library_ids(texts, tokenizer=None):
    library = tokenizer or library_tokenizer()
    encodings = library.encode_batch_fast(texts, add_special_tokens=False)
    return [token_id for encoding in encodings for token_id in encoding.ids]


def jieba_starts(texts, jieba=None):
    words = [word for text in texts for word in (jieba or import_jieba()).lcut(text)]
    return np.cumsum([0, *map(len, words)])[:-1].tolist()


def lists_by_tensorflow(paths, feature):
    """One feature of all records."""
    import tensorflow as tf

    paths = sorted(map(str, paths))
    records = tf.data.TFRecordDataset(paths, "GZIP" if paths[0].endswith(".gz") else "")
    serialized = chain.from_iterable(records.batch(1024).as_numpy_iterator())
    examples = map(tf.train.Example.FromString, serialized)
    return [list(each.features.feature[feature].int64_list.value) for each in examples]


def read_with_tensorflow(paths, feature="token_ids"):
    return np.array(lists_by_tensorflow(paths, feature))


def text_ids(token_ids):
    return token_ids[~np.isin(token_ids, [PAD, CLS, SEP])].tolist()


def visible_text(markup):
    """By lexbor, which parses as browsers do. White space is left out."""
    from resiliparse.parse.html import HTMLTree

    body = HTMLTree.parse(f"<!doctype html><body>{markup}").body
    unseen = "script,style,textarea,title,iframe,noembed,noframes,xmp,svg,select,template,video,"
    for element in reversed(
        body.query_selector_all(unseen + "audio,canvas,datalist,rp,rt,annotation")
    ):
        element.remove()
    return "".join(body.text.split())


def our_visible_text(markup):
    from corpusmill.pages.main_text import lines_of_runs
    from corpusmill.pages.outline import Outline

    outline = Outline(markup.encode())
    return "".join("".join(lines_of_runs(outline, outline.runs.sizes >= 0)).split())
