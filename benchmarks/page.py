"""Readings as lines of Markdown, and the tables of the page that hold them."""

import fcntl
import os
import re

from rows import GOALS, ROWS, duration, ratio

COLUMNS = {
    "speed": ("Row", "Call", "New process", "Warm", "Growth", "Peak", "Baseline", "Gain", "Target"),
    "accuracy": ("Row", "Quantity", "Measured", "Target", "Beside"),
}
MISSED = "**MISSED**"


def _badness(reading):
    if reading.at_most:
        return reading.value / reading.at_most
    return reading.value / (reading.baseline.seconds if reading.baseline else 1)


def _target(readings, worst):
    """The target of the worst case, and every other case that misses its own."""
    if worst.at_most is None:
        return ""
    others = [
        f"{one.case} ({one.show(one.value)} for {one.show(one.at_most)})"
        for one in readings
        if one is not worst and one.value > one.at_most
    ]
    mark = f" {MISSED}" if worst.value > worst.at_most else ""
    return f"≤ {worst.show(worst.at_most)}{mark}" + (f", also by {'; '.join(others)}" if others else "")


def _beside(readings, worst):
    """The baseline of the worst case, the gain over it, and how many cases fall short of their goal."""
    kind, name, seconds, difference = worst.baseline
    agreement = "" if difference is None else f", {difference:.0e} off" if difference else ", equal"
    misses = sum(one.baseline.seconds < GOALS[kind] * one.value for one in readings)
    mark = f" {MISSED}" + f" by {misses}" * (len(readings) > 1) if misses else ""
    return {"Baseline": f"{kind}: {name}, {duration(seconds)}{agreement}", "Gain": ratio(seconds / worst.value) + mark}


def _cells(title, readings):
    worst = max(readings, key=_badness)
    title += f". Worst of {len(readings)}: {worst.case}" * (len(readings) > 1)
    return {
        "Call": title + f" ({worst.note})" * bool(worst.note),
        "New process": worst.new_process and duration(worst.new_process),
        "Warm": worst.value != worst.new_process and worst.show(worst.value),
        "Growth": worst.growth and ratio(worst.growth),
        "Peak": worst.peak and f"{worst.peak / 1e6:.2f} MB",
        "Target": _target(readings, worst),
        "Quantity": title,
        "Measured": worst.show(worst.value),
        "Beside": worst.note,
    } | (_beside(readings, worst) if worst.baseline else {})


def line(name, readings):
    """The line of a row, which shows the worst of its readings. Without any, the row has failed."""
    title = ROWS[name].title
    cells = _cells(title, readings) if readings else {"Call": title, "Quantity": title, "Target": "**FAILED**"}
    return _join([name, *(cells.get(column) or "" for column in COLUMNS[ROWS[name].table][1:])])


def _join(cells):
    return f"| {' | '.join(cells)} |"


def _table(table, lines, headings):
    columns, topic = COLUMNS[table], None
    text = [_join(columns), "|---" * len(columns) + "|"]
    for name, row in ROWS.items():
        if row.table == table:
            if table == "speed" and topic != (topic := name.partition(".")[0]):
                text.append(_join([f"**{topic}**", f"**{headings[topic]}**", *[""] * (len(columns) - 2)]))
            text.append(lines.get(name, _join([name, row.title, "not measured", *[""] * (len(columns) - 3)])))
    return "\n".join(text)


def update(path, name, new_line, headings):
    """Replace one row. The page is read and written under a lock, so several processes can share it."""
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        text = path.read_text(encoding="utf-8")
        lines = {found[1]: found[0] for found in re.finditer(r"^\| (\w+\.\w+) \|.*$", text, re.MULTILINE)}
        for table in COLUMNS:
            start, end = f"<!-- {table}: start -->", f"<!-- {table}: end -->"
            if text.count(start) != 1 or text.count(end) != 1:
                raise ValueError(f"{path} must hold {start} and {end} once each")
            body = _table(table, lines | {name: new_line}, headings)
            text = f"{text.partition(start)[0]}{start}\n\n{body}\n\n{end}{text.partition(end)[2]}"
        scratch = path.with_name(f".{path.name}.new")
        scratch.write_text(text, encoding="utf-8")
        scratch.replace(path)
    finally:
        os.close(folder)
