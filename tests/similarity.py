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


def random_text(length, rng):
    return "".join(chr(rng.randrange(0x4E00, 0x9FA5)) for _ in range(length))


def template_pages(count, shared, own, rng):
    template = random_text(shared, rng)
    return [template + random_text(own, rng) for _ in range(count)]
