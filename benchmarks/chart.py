"""Draws speed-ups as bars on a logarithmic axis, so that half as fast looks as large as twice as fast."""

import math
import statistics
from html import escape

_WIDTH, _ROW, _TOP, _MARGIN, _CHARACTER = 780, 22, 84, 68, 7.5
_WIN, _LOSS, _INK, _FAINT, _GRID = "#2a6fb0", "#d1500f", "#1f2328", "#59636e", "#dfe3e8"


def _text(x: float, y: float, words: str, anchor: str = "start", colour: str = _INK, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="{colour}" {style}>{escape(words)}</text>'


def draw(ratios: dict[str, float], failures: list[str], subtitle: str) -> str:
    """An SVG image, with the fastest case first."""
    rows = sorted(ratios.items(), key=lambda row: -row[1])
    mean_label = "geometric mean"
    names_end = 16 + _CHARACTER * max(map(len, [*ratios, *failures, mean_label]))
    lowest = min(math.floor(math.log2(rows[-1][1])), -1)
    highest = max(math.ceil(math.log2(rows[0][1])), 1)
    bottom = _TOP + _ROW * (len(rows) + len(failures) + 1.5)

    def x_of(ratio: float) -> float:
        left, right = names_end + _MARGIN, _WIDTH - _MARGIN
        return left + (right - left) * (math.log2(ratio) - lowest) / (highest - lowest)

    def bar(row: float, name: str, ratio: float, style: str = "") -> list[str]:
        y, start, end, wins = _TOP + _ROW * row, x_of(1), x_of(ratio), ratio >= 1
        box = f'x="{min(start, end):.1f}" y="{y + 3}" width="{abs(end - start):.1f}" height="{_ROW - 6}"'
        return [
            _text(names_end, y + 15, name, "end", style=style),
            f'<rect {box} fill="{_WIN if wins else _LOSS}"/>',
            _text(end + (5 if wins else -5), y + 15, f"{ratio:.2f}×", "start" if wins else "end", style=style),
        ]

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{bottom + 32:.0f}" '
        f'viewBox="0 0 {_WIDTH} {bottom + 32:.0f}" font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        _text(16, 26, "Stretto's speed as a multiple of XLA:CPU's", style='font-size="16" font-weight="bold"'),
        _text(16, 46, subtitle, colour=_FAINT),
        _text(x_of(1) - 8, _TOP - 8, "← slower", "end", _LOSS),
        _text(x_of(1) + 8, _TOP - 8, "faster →", "start", _WIN),
    ]
    for exponent in range(lowest, highest + 1):
        x, label = x_of(2.0**exponent), f"{2**exponent}×" if exponent >= 0 else f"1/{2**-exponent}×"
        parts.append(f'<path d="M{x:.1f} {_TOP}V{bottom}" stroke="{_GRID if exponent else _INK}"/>')
        parts.append(_text(x, bottom + 18, label, "middle", _FAINT))
    for row, (name, ratio) in enumerate(rows):
        parts += bar(row, name, ratio)
    for row, name in enumerate(failures, len(rows)):
        y = _TOP + _ROW * row + 15
        parts += [_text(names_end, y, name, "end"), _text(x_of(1) - 5, y, "failed", "end", _LOSS)]
    mean = statistics.geometric_mean(ratios.values())
    parts += bar(len(rows) + len(failures) + 0.5, mean_label, mean, 'font-weight="bold"')
    return "\n".join([*parts, "</svg>\n"])
