import csv
import json
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from support import write

from leafcurate import CurateError, monitor
from leafcurate.detectors.monitoring.progression import BUILT_IN, most_probable_rates, read_prior, step
from leafcurate.pipeline.demo.orchard import RATES, READINGS, states_on

CHANCES = np.full((4, 4), 0.1) + 0.6 * np.eye(4)


def test_rates_are_recovered_from_visits_at_uneven_gaps():
    rng, moves = np.random.default_rng(0), Counter()
    for _ in range(250):
        states, days = states_on(rng, 70), np.sort(rng.choice(70, 9, replace=False))
        moves.update((states[a], states[b], b - a) for a, b in pairwise(days))
    learned = most_probable_rates(moves, read_prior().rates("any"))
    assert learned.diagonal(1) == pytest.approx(RATES.diagonal(1), rel=0.2)


def test_the_filter_beats_single_photos():
    rng, single, filtered = np.random.default_rng(0), [], []
    for _ in range(60):
        belief = np.array([0.75, 0.25, 0, 0])
        for visit, state in enumerate(states_on(rng, 60)[::3]):
            seen = rng.choice(4, p=CHANCES[state])
            belief = step(belief, RATES, 3 * (visit > 0), CHANCES[:, seen])
            single.append(seen == state)
            filtered.append(belief.argmax() == state)
    assert np.mean(filtered) > np.mean(single) + 0.1


def test_transitions_scale_with_the_days_between_photos():
    early, nothing = np.eye(4)[1], np.ones(4)
    assert step(step(early, RATES, 4, nothing), RATES, 6, nothing) == pytest.approx(step(early, RATES, 10, nothing))
    assert step(early, RATES, 16, nothing)[1] == pytest.approx(1 / np.e)


def test_a_tree_that_is_likelier_to_change_is_visited_sooner():
    prior = read_prior()
    assert [prior.days_to_next_visit(belief, RATES) for belief in np.eye(4)] == [6, 4, 4, 14]


def test_a_folder_and_its_table_give_each_tree_the_latest_stages_first(tmp_path, orchard, run):
    photos = orchard.path.with_name("photos")
    summary = monitor(run, photos, sensors=photos / READINGS, out=tmp_path / "out")
    rows = list(csv.DictReader((tmp_path / "out/monitor.csv").read_text("utf-8-sig").splitlines()))
    assert sorted(row["tree"] for row in rows) == sorted(f"tree {n}" for n in range(1, 13))
    order = [(["late", "middle", "early", "healthy"].index(row["stage"]), row["next visit"]) for row in rows]
    assert order == sorted(order)
    assert order[0][0] < order[-1][0]
    last = {f"tree {i.keys['tree']}": i.objects[0].stage for i in sorted(orchard.images(), key=lambda i: i.captured)}
    assert sum((row["stage"] == "healthy") == (last[row["tree"]] is None) for row in rows) >= 9
    assert summary.notes[0].startswith("Learned from the dated series")
    assert "apricot/brown_rot" in json.loads((run / "config.json").read_text())["progressions"]
    assert (tmp_path / "out/monitor.png").exists()


def test_a_users_progression_is_used_and_said_to_be_assumed(tmp_path, orchard, run):
    weekly = BUILT_IN.read_text().replace("least_days: 2", "least_days: 7").replace("most_days: 14", "most_days: 7")
    write(tmp_path, {"p.yaml": weekly, "typo.yaml": weekly.replace("  # apricot/brown_rot:", "  apricot/brwn: {}")})
    summary = monitor(run, orchard, progression=tmp_path / "p.yaml", out=tmp_path / "out")
    assert {(row["last visit"], row["next visit"]) for row in summary.table.values()} == {("2025-06-10", "2025-06-17")}
    assert "assumed" in summary.notes[0]
    with pytest.raises(CurateError, match="knows no 'apricot/brwn'"):
        monitor(run, orchard, progression=tmp_path / "typo.yaml", out=tmp_path / "other")


def test_photos_without_trees_and_dates_are_refused(tmp_path, orchard, run):
    with pytest.raises(CurateError, match="no photo has both a tree and a date"):
        monitor(run, orchard.path.with_name("photos"), out=tmp_path / "out")
