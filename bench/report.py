"""Results as text for a terminal, and as Markdown for docs/performance.md."""
from collections.abc import Sequence

from .results import Entry, Row


def _amount(value: float, unit: str) -> str:
    if unit == "s" and value < 1:
        value, unit = value * 1e3, "ms"
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f} {unit}"


def figure_text(row: Row, entry: Entry) -> str:
    if entry.failure:
        return "failed"
    text = _amount(entry.median(), row.unit)
    if entry.timed_out:
        return f"over {text}"
    return f"{text} ±{entry.spread():.0%}" if len(entry.trials) > 1 else text


def ratio_text(row: Row, other: Entry | None) -> str:
    if not other or other.failure or not row.sound:
        return ""
    return f"{'over ' if other.timed_out else ''}{row.ratio(other):.2f}×"


def _limit_text(row: Row, entry: Entry) -> str:
    """Whichever of the link and the processors is nearer to full."""
    link, cores = row.shares(entry)
    return f"{link:.0%} of link" if link >= cores else f"{cores:.0%} of cores"


def _costs(row: Row, entry: Entry) -> list[str]:
    if entry.failure or entry.timed_out:
        return ["", "", ""]
    return ["" if row.unit != "s" else _limit_text(row, entry),
            _amount(entry.median("cpu_s"), "s"), _amount(entry.median("memory_mib"), "MiB")]


def _target_text(row: Row) -> str:
    verdicts = []
    if row.target:
        ratio, name = row.target
        other = next((entry for entry in row.entries if entry.name == name), None)
        if other and ratio_text(row, other):
            met = "met" if row.ratio(other) >= ratio else "unknown" if other.timed_out else "missed"
            verdicts.append(f"{ratio:g}× {name}: {met} ({ratio_text(row, other)})")
            if row.cpu_target and not other.timed_out:
                share = row.ours.median("cpu_s") / other.median("cpu_s")
                verdicts.append(f"its CPU: {'met' if share <= 1 else 'missed'} ({share:.0%})")
    if row.least_share and row.sound:
        met = "met" if max(row.shares(row.ours)) >= row.least_share else "missed"
        verdicts.append(f"{row.least_share:.0%} of the limit: {met}")
    if row.max_memory_mib and row.sound:
        met = "met" if row.ours.median("memory_mib") <= row.max_memory_mib else "missed"
        verdicts.append(f"{row.max_memory_mib:g} MiB: {met}")
    return "; ".join(verdicts)


def row_text(row: Row) -> str:
    """Every contender of one row."""
    lines = [f"{row.name}: {row.title} ({row.link})"]
    width = max(len(entry.name) for entry in row.entries)
    for entry in row.entries:
        limit, cpu, memory = _costs(row, entry)
        ratio = "" if entry is row.ours else ratio_text(row, entry)
        lines.append(f"  {entry.name:{width}} {figure_text(row, entry):>15} {ratio:>11} "
                     f"{limit:>14} {cpu and 'CPU ' + cpu:>12} {memory:>9}".rstrip())
        if entry.failure:
            lines.append(f"    {entry.failure}")
    if target := _target_text(row):
        lines.append(f"  target {target}")
    return "\n".join(lines)


def _table(lines: list[list[str]]) -> str:
    lines.insert(1, ["---"] * len(lines[0]))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def summary_table(rows: Sequence[Row]) -> str:
    lines = [["Workload", "Link", "Hawser", "Best peer on its defaults", "Ratio",
              "Best peer of all", "Ratio", "Limit", "CPU", "Memory", "Target"]]
    for row in rows:
        line = [row.title, row.link, figure_text(row, row.ours)]
        for best in row.best("default"), row.best("default", "tuned"):
            line += [f"{best.name} {figure_text(row, best)}" if best else "", ratio_text(row, best)]
        lines.append([*line, *_costs(row, row.ours), _target_text(row)])
    return _table(lines)


def full_table(rows: Sequence[Row]) -> str:
    lines = [["Row", "Contender", "Result", "Limit", "CPU", "Memory"]]
    for row in rows:
        lines += [[f"`{row.name}`" if entry is row.entries[0] else "", entry.name,
                   figure_text(row, entry), *_costs(row, entry)] for entry in row.entries]
    return _table(lines)
