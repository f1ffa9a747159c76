// One conflict at a time, with its sides next to each other. A side is a card as in conflict_cards.py.

import { KeyButton } from "./controls.js";
import { has, withChanges } from "./samples.js";
import { callOperator, useSaveStatus } from "./saving.js";

const { createElement: h, Fragment, useEffect, useState } = window.React;
const { useRecoilValue } = window.recoil;
const fos = window.__fos__;

const DIGIT_KEYS = 9;

/** Read again whenever they come into sight, since a photo may have been edited or tagged meanwhile. */
export function useConflicts(datasetName, inSight) {
  const [loaded, setLoaded] = useState({ conflicts: [] });
  const [stale, setStale] = useState(true);
  const [position, setPosition] = useState();
  const saved = useSaveStatus() === "saved";
  useEffect(() => {
    if (!inSight) setStale(true);
    if (!inSight || !stale || !saved) return;
    let wanted = true;
    callOperator(datasetName, "conflicts", {}).then((answer) => {
      if (!wanted) return;
      setLoaded(answer);
      setStale(false);
    });
    return () => {
      wanted = false;
    };
  }, [datasetName, inSight, stale, saved]);

  function apply(changes) {
    const changed = (sides) => sides.map((side) => withChanges(side, side.sample, changes));
    setLoaded((now) => ({ ...now, conflicts: now.conflicts.map(changed) }));
  }

  const firstOpen = Math.max(0, loaded.conflicts.findIndex(isOpen));
  return {
    ...loaded,
    stale,
    apply,
    setPosition,
    position: Math.min(position ?? firstOpen, loaded.conflicts.length - 1),
  };
}

export function Conflicts({ samples, conflicts, position, setPosition, apply }) {
  const [forAll, setForAll] = useState(false);
  const openPhoto = fos.useSetExpandedSample();
  // The sidebar stays in sight, as the views are chosen there.
  const sidebarWidth = useRecoilValue(fos.sidebarWidth(false));
  const left = useRecoilValue(fos.sidebarVisible(false)) ? sidebarWidth : 0;
  const sides = conflicts[position];
  const alike = conflicts.filter((other) => other === sides || (isOpen(other) && samePair(other, sides)));
  const open = conflicts.filter(isOpen);

  function moveTo(next) {
    setPosition(next);
    setForAll(false);
  }

  function choose(right) {
    const decided = forAll ? alike : [sides];
    const counterpart = (other) => (other === sides ? right : other.find((side) => side.statement === right.statement));
    const changes = decided.flatMap((other) => changesIfRight(counterpart(other), other));
    const before = (id) => decided.flat().find((side) => side.sample === id);
    samples.decide(changes, before, (reverse) => {
      apply(reverse);
      moveTo(position);
    });
    apply(changes);
    const rest = open.filter((other) => !decided.includes(other)).map((other) => conflicts.indexOf(other));
    moveTo(rest.find((index) => index > position) ?? rest[0] ?? position);
  }

  const cards = sides.map((side, index) =>
    h(Card, {
      key: `${position} ${index}`,
      side,
      chosen: side.overrules.every((mark) => isMarked(mark, sides)),
      wrong: side.tags.includes("exclude") || side.wrong_files.includes(side.files[0]),
      shortcut: index < DIGIT_KEYS ? String(index + 1) : undefined,
      onChoose: () => choose(side),
      onEdit: () => {
        setPosition(position);
        openPhoto({ id: side.sample, hasNext: false, hasPrevious: false });
      },
    }),
  );
  const progress = open.length > 0 ? `${open.length} to decide` : "All are decided. End the review to apply them.";
  const step = (shortcut, name, next) =>
    h(KeyButton, { shortcut, disabled: !conflicts[next], onPress: () => moveTo(next) }, name);
  return h(
    Fragment,
    null,
    window.ReactDOM.createPortal(h("section", { className: "curate-conflict", style: { left } }, cards), document.body),
    step("ArrowLeft", "Back", position - 1),
    step("ArrowRight", "Skip", position + 1),
    h(
      KeyButton,
      { shortcut: "A", pressed: forAll, disabled: alike.length < 2, onPress: () => setForAll(!forAll) },
      alike.length < 2 ? "All of this pair" : `All ${alike.length} of this pair`,
    ),
    h(
      "div",
      { className: "curate-text" },
      h("b", null, `Conflict ${position + 1} of ${conflicts.length}`),
      h("span", null, forAll ? `Your next choice decides all ${alike.length} between these labels` : progress),
    ),
  );
}

function Card({ side, chosen, wrong, shortcut, onChoose, onEdit }) {
  const [width, height] = side.size;
  const boxes = side.boxes.filter((box) => box.bounding_box).map((box, index) => h(Box, { key: index, ...box }));
  const photo = h("img", { src: fos.getSampleSrc(side.filepath), alt: side.files[0] });
  return h(
    "figure",
    { "data-wrong": wrong },
    h("h2", null, side.corrected ? "Corrected by you" : side.statement),
    h("div", { className: "curate-frame" }, h("div", { style: { "--aspect": width / height } }, photo, boxes)),
    h("figcaption", null, `${side.files.join(", ")} · ${width} × ${height}`),
    h(
      "div",
      null,
      h(KeyButton, { shortcut, pressed: chosen, onPress: onChoose }, "This one is right"),
      h(KeyButton, { onPress: onEdit }, "Edit"),
    ),
  );
}

function Box({ label, stage, bounding_box }) {
  const [left, top, width, height] = bounding_box.map((share) => `${100 * share}%`);
  const name = stage && stage !== "none" ? `${label} (${stage})` : label;
  return h("div", { className: "curate-box", style: { left, top, width, height } }, h("span", null, name));
}

/** It first takes back whatever was decided about this conflict before. */
function changesIfRight(right, sides) {
  const earlier = sides.flatMap((side) => side.overrules).filter((mark) => isMarked(mark, sides));
  return [
    ...earlier.map((mark) => ({ ...mark, value: false })),
    ...right.overrules.map((mark) => ({ ...mark, value: true })),
  ];
}

function isMarked(mark, sides) {
  return sides.some((side) => side.sample === mark.sample && has(side, mark));
}

function isOpen(sides) {
  const chosen = sides.some((side) => side.overrules.every((mark) => isMarked(mark, sides)));
  return !chosen && !sides.some((side) => side.corrected || side.tags.includes("confirm"));
}

/** Conflicts whose sides all say the same differ in their boxes, so no choice carries over from one to another. */
function samePair(first, second) {
  const [ours, theirs] = [first, second].map((sides) => [...new Set(sides.map((side) => side.statement))].sort());
  return ours.length > 1 && JSON.stringify(ours) === JSON.stringify(theirs);
}
