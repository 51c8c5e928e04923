"""Results as text: a line for each row, and under it a line for each contender."""

from benchmarks.rows import Result, Score

HEADER = f"{'row':<28}{'best':>13}{'spread':>8}{'GFLOP/s':>9}{'of limit':>10}"
_SHOWN_UNITS = {"s": (1e3, "ms"), "B": (1e-6, "MB"), "nodes": (1, "  ")}


def format_result(result: Result) -> str:
    lines = ["", f"{result.row}: {_verdict(result)}"]
    lines += [_format_score(score, result) for score in result.scores]
    if result.bound:
        lines.append(f"  {'limit':<26}{_amount(result.bound.seconds, 's')}   {result.bound.description}")
    return "\n".join(lines)


def format_summary(results: list[Result]) -> str:
    lines = ["", f"{'row':<28}{'burnish':>13}{'best peer':>13}{'ratio':>9}{'typical':>9}{'goal':>8}{'of limit':>10}"]
    for result in results:
        if not (result.ours and result.best_peer):
            lines.append(f"{result.row:<28}{'not measured':>13}")
            continue
        share = f"{result.share:.0%}" if result.share else ""
        lines.append(
            f"{result.row:<28}{_amount(result.ours.best, result.unit)}{_amount(result.best_peer.best, result.unit)}"
            f"{result.ratio:>8.2f}x{result.typical_ratio:>8.2f}x{result.goal:>7.2f}x{share:>10}"
            f"  {'met' if result.met else 'missed'}"
        )
    lines.append(f"{sum(result.met for result in results)} of {len(results)} goals met")
    return "\n".join(lines)


def _verdict(result: Result) -> str:
    if not (result.ours and result.best_peer):
        return "not measured"
    outcome = "met" if result.met else f"missed, as {result.shortfall}" if result.shortfall else "missed"
    return f"{result.ratio:.2f}x against {result.best_peer.contender}, goal {result.goal:g}x, {outcome}"


def _format_score(score: Score, result: Result) -> str:
    line = f"  {score.contender:<26}"
    if not score.samples:
        return line + "; ".join(filter(None, [score.failure, score.note]))
    line += f"{_amount(score.best, result.unit)}{score.spread:>8.0%}"
    if result.bound:
        line += f"{result.bound.flops / score.best / 1e9:>9.0f}{result.bound.seconds / score.best:>10.0%}"
    return f"{line}   {score.note}".rstrip()


def _amount(value: float, unit: str) -> str:
    scale, shown = _SHOWN_UNITS[unit]
    return f"{value * scale:>10,.{3 if unit == 's' and value < 0.01 else 1}f} {shown}"
