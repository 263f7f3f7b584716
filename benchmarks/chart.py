"""Charts in SVG."""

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
    return _svg(parts, _LABELS + _BARS + 90, y + 8)


def line_chart(curves: Mapping[str, Mapping[float, float]], x_title: str, y_title: str) -> str:
    """Of two shares, against values from 0.65 to 1."""

    def at(x: float, y: float) -> tuple[int, int]:
        return round(60 + (x - 0.65) * 1600), round(250 - y * 220)

    def label(x: int, y: int, text: str, anchor: str = "middle") -> str:
        return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>'

    parts = [label(340, 290, x_title), label(52, 16, y_title, "end")]
    for step in range(8):
        x, _ = at(0.65 + step / 20, 0)
        parts += [
            f'<path d="M{x} 30v220" stroke="#e3e6eb"/>',
            label(x, 268, f"{0.65 + step / 20:.2f}"),
        ]
    for step in range(5):
        _, y = at(0, step / 4)
        parts += [
            f'<path d="M60 {y}h560" stroke="#e3e6eb"/>',
            label(52, y + 4, f"{step / 4:.0%}", "end"),
        ]
    for index, (name, curve) in enumerate(curves.items()):
        points = " ".join("{},{}".format(*at(*point)) for point in curve.items())
        line = 'stroke="#c2571a" stroke-dasharray="6 3"' if index else 'stroke="#2f6db5"'
        parts += [
            f'<polyline points="{points}" fill="none" stroke-width="2" {line}/>',
            f'<path d="M390 {205 + 20 * index}h24" stroke-width="2" {line}/>',
            label(420, 209 + 20 * index, name, "start"),
        ]
    return _svg(parts, 640, 300)


def _svg(parts: list[str], width: int, height: int) -> str:
    size = f'width="{width}" height="{height}"'
    style = 'font-family="sans-serif" font-size="13" fill="#1d2430"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>'
    return "\n".join([opening, f'<rect {size} fill="#fff"/>', *parts, "</svg>\n"])
