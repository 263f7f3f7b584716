"""What the summary and the report say of a chat dataset."""

from collections import Counter
from collections.abc import Iterator
from itertools import accumulate

from corpusmill.dataset.manifest import Manifest
from corpusmill.histograms import SAMPLE_TOKENS
from pipeline.next_steps import Line

_MOST = 0.99
_NOTES = {
    "conversations_split": "conversations are split, since a prompt rewrites earlier turns",
    "replies_differing": "replies are not as at inference (--no_split)",
    "conversations_spelling_controls": "conversations spell a control token, which stays text",
    "replies_as_context": "replies have no labels, being empty, first or of weight 0",
    "messages_after_last_reply": "messages after a last reply are left out",
    "reasoning_left_out": "replies have reasoning that the template leaves out",
    "text_beside_calls_left_out": "tool calls have text that the template leaves out",
}


def chat_rows(manifest: Manifest) -> Iterator[Line]:
    if not (lengths := manifest.tallies.get(SAMPLE_TOKENS)):
        return
    counts, stated = Counter(manifest.counts), manifest.settings.stated
    share = counts["trained_tokens"] / max(counts["tokens"] - counts["tokens_truncated"], 1)
    replies = f"{counts['replies']:,} replies that end with {stated['turn_end']}"
    yield "trained", f"{share:.1%} of the tokens, in {replies}"
    totals = zip(lengths, accumulate(lengths.values()), strict=True)
    enough = next(int(most) for most, total in totals if total >= _MOST * sum(lengths.values()))
    yield (
        "samples",
        f"{counts['samples']:,}; --sequence_length {enough} would keep {_MOST:.0%} whole",
    )
    if counts["replies_too_long"]:
        cut, dropped = counts["samples_shortened"], counts["samples_dropped"]
        lost = f"with {counts['replies_too_long']:,} replies"
        yield "too long", f"{cut:,} samples shortened and {dropped:,} dropped, {lost}"
    if date := stated.get("template_date"):
        yield "date", f"{date}, where the template asks for today's"
    yield from (
        ("note", f"{counts[name]:,} {what}") for name, what in _NOTES.items() if counts[name]
    )
