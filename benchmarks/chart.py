"""Rates as a bar chart in SVG."""

from collections.abc import Mapping
from html import escape

_LABELS, _BARS, _ROW = 290, 340, 24


def bar_chart(groups: Mapping[str, Mapping[str, float]]) -> str:
    """Each group has a scale of its own, and its first bar is ours."""
    parts, y = [], 4
    for title, rates in groups.items():
        y += _ROW
        parts.append(f'<text x="12" y="{y}" font-weight="bold">{escape(title)}</text>')
        for index, (name, rate) in enumerate(rates.items()):
            y, width = y + _ROW, max(_BARS * rate / max(rates.values()), 1)
            colour = "#9aa3b2" if index else "#2f6db5"
            parts += [
                f'<text x="{_LABELS - 8}" y="{y}" text-anchor="end">{escape(name)}</text>',
                f'<path d="M{_LABELS} {y - 4}h{width:.0f}" stroke="{colour}" stroke-width="17"/>',
                f'<text x="{_LABELS + width + 6:.0f}" y="{y}">{rate:.3g} MB/s</text>',
            ]
        y += _ROW // 2
    size = f'width="{_LABELS + _BARS + 90}" height="{y + 8}"'
    style = 'font-family="sans-serif" font-size="13" fill="#1d2430"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>'
    return "\n".join([opening, f'<rect {size} fill="#fff"/>', *parts, "</svg>\n"])
