"""How numbers are written, in the terminal and in the page alike."""

import math


def number(value: float | None) -> str:
    """With separators, and with decimals only where fewer than four digits would be left."""
    if value is None or math.isnan(value):
        return "–"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def percent(share: float) -> str:
    """Says 0% or 100% only when it is exactly so."""
    if math.isnan(share):
        return "–"
    return f"{share:.0%}" if share in (0, 1) else "<0.1%" if share < 0.001 else f"{min(share, 0.999):.1%}"


def counted(count: int, one: str, several: str = "") -> str:
    return f"{count:,} {one if count == 1 else several or one + 's'}"
