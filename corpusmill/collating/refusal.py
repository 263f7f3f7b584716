"""How the steps of padding say no. They do not know the field's name, so the collator adds it."""


class UnpaddableError(Exception):
    """The values make no array. The field is passed through, unless padding was asked for."""


class TooDeepError(Exception):
    """The values have more levels than an array can have."""
