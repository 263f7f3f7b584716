"""Sizes and counts, as users read and write them."""

MB = 1_000_000


def size_text(size: float) -> str:
    """
    >>> [size_text(size) for size in (0, 999, 1500, 999_990, 32 * MB, 2e15)]
    ['0 B', '999 B', '1.5 KB', '1.0 MB', '32.0 MB', '2,000.0 TB']
    """
    for unit in "B", "KB", "MB", "GB", "TB":
        if size < 999.95 or unit == "TB":
            break
        size /= 1000
    return f"{size:,.{0 if unit == 'B' else 1}f} {unit}"


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "shard"), counted(1200, "shard")
    ('1 shard', '1,200 shards')
    """
    return f"{count:,} {noun}{'s' * (count != 1)}"
