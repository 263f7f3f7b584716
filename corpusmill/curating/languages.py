"""Telling each text's language.

Chinese, Japanese and Korean are told by their scripts, which is surer than any model that was
tried: those take much traditional Chinese for Japanese or Cantonese, and Chinese with code for
English. CLD2 tells the others apart.
"""

import re

import numpy as np
import pycld2

from corpusmill.arrays import ByteArray, CodeArray, IntArray, text_of
from corpusmill.articles import Articles
from corpusmill.kernel import kernel

UNKNOWN = "und"
_NO_LETTER, _LETTER, _HAN, _HIRAGANA, _KATAKANA, _HANGUL = range(6)
_SCRIPTS = {
    _HAN: [(0x3400, 0x4DBF), (0x4E00, 0x9FFF), (0xF900, 0xFAFF), (0x20000, 0x2FFFF)],
    _HIRAGANA: [(0x3041, 0x3096)],
    _KATAKANA: [(0x30A1, 0x30FA), (0xFF66, 0xFF9D)],
    _HANGUL: [(0xAC00, 0xD7A3)],
}
_LETTERS_IN_A_CHARACTER = 3  # it says about as much as so many
_LEAST_SHARE = 0.25  # of a text, since terms, code and references are in Latin letters
# Among those characters. Chinese quotes Japanese names, which have little hiragana.
_LEAST_HIRAGANA, _LEAST_OWN_SCRIPT = 0.12, 0.4
_SAMPLE = 20_000  # characters that CLD2 is shown
_TODAYS_CODES = {"iw": "he", "jw": "jv", "un": UNKNOWN, "xx": UNKNOWN}
_REFUSED_BY_CLD2 = re.compile(
    "[\0-\x08\x0b\x0e-\x1f\x7f-\x9f\ufdd0-\ufdef"
    + "".join(chr(plane << 16 | last) for plane in range(17) for last in (0xFFFE, 0xFFFF))
    + "]"
)


def known_languages() -> set[str]:
    codes = dict(pycld2.LANGUAGES)
    return {_plain(codes[name]) for name in pycld2.DETECTED_LANGUAGES} - {UNKNOWN}


def _plain(code: str) -> str:
    code = code.partition("-")[0]
    return _TODAYS_CODES.get(code, code)


class LanguageFinder:
    def __init__(self) -> None:
        letters = np.array([*map(chr, range(0x10000))])
        self._scripts = np.zeros(0x30001, np.uint8)
        self._scripts[:0x10000] = np.strings.isalpha(letters)
        for script, blocks in _SCRIPTS.items():
            for first, last in blocks:
                self._scripts[first : last + 1] = script

    def __call__(self, texts: Articles) -> tuple[list[str], list[float]]:
        """Each one's language, and the share of its letters that are in that.

        >>> texts = Articles.from_texts(["渡船六點開出", "船は六時に出ます", "用 Git 管理"])
        >>> LanguageFinder()(texts)
        (['zh', 'ja', 'zh'], [1.0, 1.0, 0.75])
        """
        counts = np.zeros((len(texts), _HANGUL + 1), np.int64)
        _count_scripts(self._scripts, texts.codes, texts.offsets, counts)
        _, letters, _, hiragana, katakana, hangul = counts.T
        wide = counts[:, _HAN:].sum(axis=1)
        weight = _LETTERS_IN_A_CHARACTER * wide
        shares = weight / np.maximum(weight + letters, 1)
        is_japanese = (hiragana > _LEAST_HIRAGANA * wide) | (
            hiragana + katakana > _LEAST_OWN_SCRIPT * wide
        )
        is_korean = hangul > _LEAST_OWN_SCRIPT * wide
        languages = np.select([is_korean, is_japanese], ["ko", "ja"], "zh").tolist()
        scores = shares.round(2).tolist()
        for row in np.flatnonzero(shares < _LEAST_SHARE).tolist():
            sample = texts.codes[texts.offsets[row] : texts.offsets[row + 1]][:_SAMPLE]
            languages[row], scores[row] = _by_model(text_of(sample))
        return languages, scores


def _by_model(text: str) -> tuple[str, float]:
    text = _REFUSED_BY_CLD2.sub(" ", text)
    _, code, percent, _ = pycld2.detect(text, isPlainText=True, bestEffort=True)[2][0]
    return _plain(code), percent / 100


@kernel
def _count_scripts(
    scripts: ByteArray, codes: CodeArray, offsets: IntArray, counts: IntArray
) -> None:
    for row in range(len(offsets) - 1):
        for code in codes[offsets[row] : offsets[row + 1]]:
            counts[row, scripts[min(code, len(scripts) - 1)]] += 1
