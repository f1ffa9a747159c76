"""Finding the matches among images: the indexes propose pairs, and the likeliest are compared first."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from leafcurate.curation.dedupe.candidates import best_partners, by_keypoints, by_signature, spanning
from leafcurate.curation.dedupe.fingerprints import FINGERPRINT, Array, View, fingerprint_views, tiles_of
from leafcurate.curation.dedupe.mosaics import SAME_EDGE, quadrants_around
from leafcurate.curation.dedupe.runs import SHORTEST_RUN, Frames
from leafcurate.curation.dedupe.verdict import Pair, Shot, judge_pairs
from leafcurate.curation.resolve.components import group_names
from leafcurate.curation.resolve.duplicates import UNIT_CORNERS, both_ways
from leafcurate.curation.store.array_cache import Batches, cached
from leafcurate.files.content_id import content_id
from leafcurate.files.images import StoredFile
from leafcurate.parallel.pool import EVERY_CORE, LazyRows, Workers, map_shards, stream_shards
from leafcurate.schemas.boxes import around
from leafcurate.schemas.records import Box, Match

# Each image meets its few likeliest partners. After that, only a group that has just grown meets more, and only other
# groups. So the frames of a video, or the bearers of one watermark, are not compared all with all.
_PARTNERS_OF_AN_IMAGE = 3
_PARTNERS_OF_A_GROUP = 6
_SURELY_THE_PHOTO = 0.8  # a match's score; another shot of the leaf stays under it
_NARROWEST_TILE = 4.5  # its length over its width; a narrower one is a caption or a logo


class Search:
    """Rows of `prints` describe the shots, in their order, and then the tiles of the mosaics among them."""

    def __init__(self, shots: Sequence[Shot], cache: Path, workers: Workers, *, save_cache: bool) -> None:
        self._shots, self._cache, self._workers, self._save_cache = shots, cache, workers, save_cache
        self._row_of = {shot.id: row for row, shot in enumerate(shots)}
        self._prints = self._fingerprints({shot.id: View(shot.file) for shot in shots})
        self._shot_of = np.arange(len(shots))
        mosaic_rows = np.flatnonzero(self._prints["tiles"][:, 0, 2]).tolist()
        self._add_tiles([(row, region) for row in mosaic_rows for region in tiles_of(self._prints[row])])
        self._frames = Frames(shots, self._prints)

    def matches_of(self, is_new: Sequence[bool]) -> list[Match]:
        """All that the new shots match."""
        matches = self._matches_of_rows(np.array(is_new)[self._shot_of], [])
        known_rows = len(self._prints)
        self._add_tiles(self._tiles_implied_by(matches))
        if len(self._prints) > known_rows:
            matches += self._matches_of_rows(np.arange(len(self._prints)) >= known_rows, matches)
        return matches

    def _matches_of_rows(self, is_new: Array, earlier: list[Match]) -> list[Match]:
        alike = by_signature(self._prints, is_new, self._workers.local)
        matches, repeats = self._copies_in_runs(alike, is_new)
        # Whatever shares keypoints with a repeated frame shares them with its key frame too.
        rankings = [alike, by_keypoints(self._prints, is_new, repeats, self._workers.local)]
        of_images = [pairs[pairs.max(axis=1) < len(self._shots)] for pairs in rankings]
        of_tiles = [pairs[pairs.max(axis=1) >= len(self._shots)] for pairs in rankings]
        # Whole images first: they say more than their tiles would.
        matches += self._in_rounds(of_images, earlier + matches)
        return matches + self._in_rounds(of_tiles, earlier + matches)

    def _copies_in_runs(self, alike: Array, is_new: Array) -> tuple[list[Match], list[int]]:
        """The matches of the new frames that repeat a key frame, and those frames' rows."""
        links = alike[is_new[alike].all(axis=1) & (alike.max(axis=1) < len(self._shots))]
        pairs = self._frames.pairs_with_key_frames(links)
        copies = [match for match in self._judge_rows(pairs) if match.kind == "copy"]
        copied = self._rows_with_copies(copies)
        return copies, [frame for _, frame in pairs if frame in copied]

    def compare(self, pairs: Iterable[tuple[str, str, Array]]) -> list[Match]:
        """Two images' ids, and the move between their unit squares, for each pair."""
        return self._judge([(self._row_of[first], self._row_of[second], move) for first, second, move in pairs])

    def holds(self, *ids: str) -> bool:
        return all(image_id in self._row_of for image_id in ids)

    def look_identical(self, first: str, second: str) -> bool:
        return self._frames.look_identical(self._row_of[first], self._row_of[second])

    def _in_rounds(self, rankings: list[Array], earlier: list[Match]) -> list[Match]:
        earlier_groups = self._groups(earlier)
        rankings = [self._apart(pairs, earlier_groups) for pairs in rankings]
        found: list[Match] = []
        groups, partners = np.arange(len(self._prints)), _PARTNERS_OF_AN_IMAGE
        while any(map(len, rankings)):
            chosen = np.concatenate([pairs[best_partners(groups[pairs], partners)] for pairs in rankings])
            chosen = chosen[np.sort(np.unique(chosen, axis=0, return_index=True)[1])]
            found += self._matches_among(chosen, earlier + found)
            before, groups, partners = groups, self._groups(earlier + found), _PARTNERS_OF_A_GROUP
            grown = np.isin(groups, groups[groups != before])  # any other group has had its chance
            rankings = [self._apart(_without(pairs, chosen), groups) for pairs in rankings]
            rankings = [pairs[grown[pairs].any(axis=1)] for pairs in rankings]
        return found

    def _matches_among(self, ranked: Array, earlier: list[Match]) -> list[Match]:
        """First just enough pairs to link the groups, and then the rest, but for those that now lie in one run."""
        linking = spanning(self._groups(earlier)[ranked])
        found = self._judge_rows(sorted(ranked[linking].tolist()))
        groups, copied = self._groups(earlier + found), self._rows_with_copies(earlier + found)
        in_a_run = np.bincount(groups[: len(self._shots)])[groups] >= SHORTEST_RUN

        def adds_nothing(first: int, second: int) -> bool:
            if groups[first] != groups[second] or not in_a_run[first]:
                return False
            # Among the photos of a fixed camera, a copy's signature is no nearer than the next day's.
            return first in copied or second in copied or not self._frames.may_be_one_exposure(first, second)

        return found + self._judge_rows(sorted(pair for pair in ranked[~linking].tolist() if not adds_nothing(*pair)))

    def _rows_with_copies(self, matches: list[Match]) -> set[int]:
        copies = (match for match in matches if match.kind == "copy")
        return {self._row_of[image_id] for match in copies for image_id in (match.first, match.second)}

    def _groups(self, matches: list[Match]) -> Array:
        """A number for each row of `prints`. A mosaic joins nothing, as it may be excluded."""
        links = ((self._row_of[m.first], self._row_of[m.second]) for m in matches if m.kind != "tile")
        groups = np.arange(len(self._shots))
        for row, group in group_names(links).items():
            groups[row] = group
        return groups[self._shot_of]

    @staticmethod
    def _apart(pairs: Array, groups: Array) -> Array:
        return pairs[groups[pairs[:, 0]] != groups[pairs[:, 1]]]

    def _judge_rows(self, pairs: Iterable[Sequence[int]]) -> list[Match]:
        return self._judge([(first, second, None) for first, second in pairs])

    def _judge(self, pairs: Sequence[tuple[int, int, Array | None]]) -> list[Match]:
        def pair(number: int) -> Pair:
            first, second, move = pairs[number]
            shots = self._shots[self._shot_of[first]], self._shots[self._shot_of[second]]
            return Pair(shots, self._prints[first].tobytes() + self._prints[second].tobytes(), move)

        return map_shards(judge_pairs, LazyRows(len(pairs), pair), "Comparing pixels", self._workers) if pairs else []

    def _tiles_implied_by(self, matches: list[Match]) -> list[tuple[int, Box]]:
        """A photo in the corner of a mosaic shows where the other tiles are, though their seams may not."""
        implied: dict[int, list[Box]] = {}
        for match in matches:
            if match.kind == "copy" or match.score < _SURELY_THE_PHOTO:
                continue
            for _, mosaic, move in both_ways(match):
                corners = move[:2] @ UNIT_CORNERS
                quadrants = quadrants_around(around(corners.T.ravel().tolist()))
                if quadrants:
                    implied.setdefault(self._row_of[mosaic], quadrants)
        return [
            (row, region)
            for row, quadrants in implied.items()
            for region in quadrants
            if not any(np.allclose(region, known, rtol=0, atol=SAME_EDGE) for known in tiles_of(self._prints[row]))
        ]

    def _add_tiles(self, tiles: list[tuple[int, Box]]) -> None:
        """Each is the row of a mosaic, and a region of it."""
        views, mosaic_rows = {}, []
        for row, region in tiles:
            view = View(self._shots[row].file, region)
            if math.prod(view.size) * _NARROWEST_TILE >= max(view.size) ** 2:
                views[content_id(f"{self._shots[row].id} {region}".encode())] = view
                mosaic_rows.append(row)
        if views:
            self._shot_of = np.append(self._shot_of, mosaic_rows)
            self._prints.resize(len(self._shot_of), refcheck=False)  # in place: joining would copy gigabytes
            self._prints[-len(views) :] = self._fingerprints(views)

    def _fingerprints(self, views: dict[str, View]) -> Array:
        rows = list(views.items())

        def work_out(missing: list[int]) -> Batches:
            return stream_shards(fingerprint_views, [rows[row] for row in missing], "Fingerprinting", self._workers)

        return cached(self._cache, FINGERPRINT, list(views), work_out, save=self._save_cache)


def _without(pairs: Array, others: Array) -> Array:
    return pairs[~np.isin(pairs[:, 0] << 32 | pairs[:, 1], others[:, 0] << 32 | others[:, 1])]


def matching_ids(
    known: Mapping[str, StoredFile], others: Mapping[str, StoredFile], workers: Workers = EVERY_CORE
) -> set[str]:
    """The ids among `others` that would share a group with a known image."""
    shots = [Shot(image_id, file) for image_id, file in {**known, **others}.items()]
    with TemporaryDirectory() as no_cache:
        search = Search(shots, Path(no_cache), workers, save_cache=False)
    matches = search.matches_of([shot.id in others for shot in shots])
    group_of = group_names((match.first, match.second) for match in matches)
    known_groups = {group_of.get(image_id, image_id) for image_id in known}
    return {image_id for image_id in others if group_of.get(image_id, image_id) in known_groups}
