"""Choosing validation articles by their text, so that copies of one land in the same split."""

import hashlib

import numpy as np

from corpusmill.articles import Articles


def text_hash(text: str) -> int:
    """64 well-mixed bits. They decide splits, so they must never change."""
    data = text.strip().encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest())


def hold_out(articles: Articles, fraction: float) -> tuple[Articles, Articles]:
    """The articles to train on, and those held out."""
    limit = fraction * 2**64
    is_held = np.array([text != "" and text_hash(text) < limit for text in articles.texts()], bool)
    return articles.where(~is_held), articles.where(is_held)
