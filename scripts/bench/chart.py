"""Draws wall times as bars: a panel for each case, with mr-sort picked out."""

from html import escape

COLUMNS, PANEL_WIDTH, LABEL_WIDTH, BAR_WIDTH, ROW = 3, 300, 82, 165, 19


def draw(seconds: dict[str, dict[str, float]]) -> str:
    """`seconds` is by case, then by program."""
    panel_height = ROW * (max(map(len, seconds.values())) + 2)
    parts = []
    for place, (case, times) in enumerate(seconds.items()):
        left, top = 10 + place % COLUMNS * PANEL_WIDTH, 46 + place // COLUMNS * panel_height
        parts.append(f'<text x="{left}" y="{top}" font-weight="bold">{escape(case)}</text>')
        for row, (name, time) in enumerate(sorted(times.items(), key=lambda pair: pair[1]), 1):
            y, width = top + row * ROW, BAR_WIDTH * time / max(times.values())
            colour = "#1a6fc4" if name == "mr-sort" else "#a8adb3"
            parts.append(
                f'<text x="{left}" y="{y}">{escape(name)}</text>'
                f'<rect x="{left + LABEL_WIDTH}" y="{y - 11}" width="{width:.1f}" height="13" fill="{colour}"/>'
                f'<text x="{left + LABEL_WIDTH + width + 4:.1f}" y="{y}">{time:.1f}</text>'
            )
    width, height = COLUMNS * PANEL_WIDTH, 30 + -(-len(seconds) // COLUMNS) * panel_height
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" '
        f'font-size="12" fill="#222">\n<rect width="{width}" height="{height}" fill="#fff"/>\n'
        '<text x="10" y="18">Wall seconds; shorter is faster. Each panel has its own scale.</text>\n'
        + "\n".join(parts)
        + "\n</svg>\n"
    )
