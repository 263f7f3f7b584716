"""Near copies, and the true similarity that de-duplication only estimates."""


def ngrams(text):
    return {text[n : n + 5] for n in range(max(len(text) - 4, 1))}


def jaccard(one, other):
    shared = len(one & other)
    return shared / (len(one) + len(other) - shared)


def edited(text, edits, rng):
    characters = [*text]
    for _ in range(edits):
        characters[rng.randrange(len(text))] = chr(rng.randrange(0x4E00, 0x9FA5))
    return "".join(characters)
