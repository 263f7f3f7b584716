"""From a list of samples to one padded batch."""

MAX_DEPTH = 63  # NumPy allows 64 dimensions, and the batch is one


# The steps of padding do not know the field's name, so the collator adds it to these.
class UnpaddableError(Exception):
    """The values make no array. The field is passed through, unless padding was asked for."""


class TooDeepError(Exception):
    """The values have more levels than an array can have."""
