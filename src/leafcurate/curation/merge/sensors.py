"""Joining a sensor table to the photos."""

import bisect
import posixpath
import statistics
from collections import defaultdict
from datetime import datetime, timedelta
from itertools import pairwise

from leafcurate.converters.sensor_columns import column_name
from leafcurate.converters.sensor_table import SensorRow, SensorTable
from leafcurate.converters.source import folders_of, stem_of
from leafcurate.curation.store import Contents
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.exclusions import REPLACED
from leafcurate.schemas.names import name_key
from leafcurate.schemas.records import Finding, GroupKey, Origin

# A reading counts for a photo within the log's usual interval, but weather holds for an hour and not past a day.
_NEAR_AT_LEAST = timedelta(hours=1)
_NEAR_AT_MOST = timedelta(days=1)


def carry_over(before: Origin, now: Origin) -> None:
    """A source merged again without its table keeps what the table gave."""
    now.keys = _updated(before.keys, now.keys)
    now.sensors = before.sensors or now.sensors


def _updated(keys: list[GroupKey], newer: list[GroupKey]) -> list[GroupKey]:
    replaced = {key.name for key in newer}
    return sorted({*newer, *(key for key in keys if key.name not in replaced)})


def join(contents: Contents, table: SensorTable, sources: list[str]) -> str:
    origins = [origin for origin in contents.origins if origin.source in sources and origin.excluded != REPLACED]
    if any(row.file for row in table.rows):
        pairs, unmatched = _by_file(origins, table)
    else:
        pairs, unmatched = _by_time(contents, origins, table)
    if not pairs:
        raise FileError(table.name, f"no row matches a photo. Line {unmatched[0][0].line}: {unmatched[0][1]}")
    for origin, row in pairs:
        # A column may have become the other kind since the table was last joined.
        origin.keys = _updated([key for key in origin.keys if key.name not in table.reading_names], row.keys)
        readings = [reading for reading in origin.sensors if column_name(reading.name) not in table.key_names]
        origin.sensors = list({reading.name: reading for reading in (*readings, *row.readings)}.values())
        image = contents.images[origin.image]
        if row.file and row.time and not image.captured:
            image.captured = row.time.isoformat()
    contents.findings = [f for f in contents.findings if (f.kind, f.path) != ("unmatched_row", table.name)]
    contents.findings += [Finding("unmatched_row", "", table.name, why, "not used", row.line) for row, why in unmatched]
    note = f"{table.name}: joined to {len(pairs)} of {len(origins)} files"
    if unmatched:
        note += f"; {len(unmatched)} rows match no photo, such as line {unmatched[0][0].line}"
    return note


Joined = tuple[list[tuple[Origin, SensorRow]], list[tuple[SensorRow, str]]]


def _by_file(origins: list[Origin], table: SensorTable) -> Joined:
    by_name: dict[str, list[Origin]] = defaultdict(list)
    for origin in origins:
        for name in (posixpath.basename(origin.path), stem_of(origin.path)):
            by_name[name.casefold()].append(origin)
    pairs: dict[tuple[str, str], tuple[Origin, SensorRow]] = {}
    unmatched = []
    for row in table.rows:
        found = _named_by(row, by_name)
        if len({origin.image for origin in found}) != 1:
            unmatched.append((row, f"{len(found)} photos are named '{row.file or ''}'"))
            continue
        for origin in found:
            first = pairs.setdefault((origin.source, origin.path), (origin, row))[1]
            if first._replace(line=row.line, file=row.file) != row:
                raise FileError(table.name, f"lines {first.line} and {row.line} give different values for '{row.file}'")
    return list(pairs.values()), unmatched


def _named_by(row: SensorRow, by_name: dict[str, list[Origin]]) -> list[Origin]:
    """Among photos of one name, the row's folders and then its plot choose."""
    names = (row.file or "").replace("\\", "/").casefold().split("/")
    found = by_name.get(names[-1]) or by_name.get(stem_of(names[-1]), [])
    for depth in range(2, len(names) + 1):
        ending = "/" + "/".join(names[-depth:])
        found = [origin for origin in found if f"/{origin.place}".casefold().endswith(ending)] or found
    if len(found) > 1 and row.plot:
        found = [origin for origin in found if _in_folder_of(origin, row.plot)] or found
    return found


def _by_time(contents: Contents, origins: list[Origin], table: SensorTable) -> Joined:
    """A photo takes its plot's nearest reading, if that is within the log's usual interval."""
    logs: dict[str | None, list[tuple[datetime, SensorRow]]] = defaultdict(list)
    for row in table.rows:
        if row.time:
            logs[row.plot].append((row.time, row))
    reach = {}
    for plot, log in logs.items():
        log.sort(key=lambda timed: timed[0])
        gaps = [later[0] - earlier[0] for earlier, later in pairwise(log)] or [_NEAR_AT_LEAST]
        reach[plot] = min(max(statistics.median_low(gaps), _NEAR_AT_LEAST), _NEAR_AT_MOST)
    pairs = []
    plots_of: dict[tuple[str, ...], list[str | None]] = {}  # a folder's photos share the answer, and plots may be many
    for origin in origins:
        captured = contents.images[origin.image].captured
        stated = [key.value for key in origin.keys if key.name == "plot"]
        place = (origin.source, posixpath.dirname(origin.path), *stated)
        if place not in plots_of:
            plots_of[place] = [plot for plot in logs if _in_plot(origin, stated, plot)]
        plots = plots_of[place]
        if len(logs) == 1 and not stated:
            plots = list(logs)
        if captured and len(plots) == 1:
            log, time = logs[plots[0]], datetime.fromisoformat(captured)
            after = bisect.bisect(log, time, key=lambda timed: timed[0])
            read_at, row = min(log[max(after - 1, 0) : after + 1], key=lambda timed: abs(timed[0] - time))
            if abs(read_at - time) <= reach[plots[0]]:
                pairs.append((origin, row))
    used = {row.line for _, row in pairs}
    why = "no photo with a capture time, in a folder named for this plot, is nearest to it"
    return pairs, [(row, why) for row in table.rows if row.line not in used]


def _in_plot(origin: Origin, stated: list[str], plot: str | None) -> bool:
    if plot is None:
        return True
    return name_key(plot) in map(name_key, stated) if stated else _in_folder_of(origin, plot)


def _in_folder_of(origin: Origin, plot: str) -> bool:
    folders = {name_key(name).removeprefix("plot") for name in (origin.source, *folders_of(origin.path))}
    return name_key(plot).removeprefix("plot") in folders
