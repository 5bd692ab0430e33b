"""Draws how many times faster picodelta is than the fastest peer on each workload."""

from dataclasses import dataclass
from math import log10

NAMES = {"polars": "Polars", "duckdb": "DuckDB", "deltalake": "delta-rs"}
LEFT, UNIT, ROW, TOP = 130, 190, 24, 40


@dataclass
class Bar:
    workload: str
    seconds: float
    peer: str
    peer_seconds: float


def draw(bars: list[Bar]) -> str:
    height = TOP + ROW * len(bars) + 10
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 {height}" font-family="sans-serif" font-size="13">',
        f'<rect width="720" height="{height}" fill="white"/>',
        '<text x="10" y="22" font-weight="bold">Times faster than the fastest of Polars, DuckDB and delta-rs (log scale)</text>',
    ]
    for index, bar in enumerate(bars):
        ratio, top = bar.peer_seconds / bar.seconds, TOP + ROW * index
        width = max(1.0, UNIT * log10(ratio))
        label = f"{ratio:.1f}x: {bar.seconds:.3g} s, {NAMES[bar.peer]} {bar.peer_seconds:.3g} s"
        parts.append(f'<text x="{LEFT - 8}" y="{top + 13}" text-anchor="end">{bar.workload}</text>')
        parts.append(f'<rect x="{LEFT}" y="{top}" width="{width:.0f}" height="17" fill="#2a7ab0"/>')
        parts.append(f'<text x="{LEFT + width + 6:.0f}" y="{top + 13}">{label}</text>')
    return "\n".join([*parts, "</svg>\n"])
