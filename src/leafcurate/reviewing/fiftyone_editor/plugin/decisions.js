// The buttons that decide about the open photo, or about those selected in the grid. Each sets one of the tags.

import { KeyButton } from "./controls.js";
import { boxesOf } from "./samples.js";

const { createElement: h, Fragment, useEffect, useRef } = window.React;
const { useRecoilState, useRecoilValue } = window.recoil;
const fos = window.__fos__;

const DECISIONS = [
  { tag: "confirm", shortcut: "C", name: "Confirm", help: "The boxes are right and complete" },
  { tag: "exclude", shortcut: "E", name: "Exclude", help: "Leave the photo out" },
  {
    tag: "accept_label",
    shortcut: "A",
    name: "Accept class",
    help: "Take the suggested class",
    fits: (sample) => boxesOf(sample, "suggested").length > 0,
  },
  {
    tag: "accept_stage",
    shortcut: "T",
    name: "Accept stage",
    help: "Take the suggested stage",
    fits: (sample) => boxesOf(sample, "labels").some((box) => box.suggested_stage),
  },
  {
    tag: "keep",
    shortcut: "K",
    name: "Not a copy",
    help: "Keep this photo, as it is no duplicate",
    fits: (sample) => sample.status === "duplicate" || sample.tags.includes("keep"),
  },
];

export function Decisions({ samples, openSample }) {
  const [selection, setSelection] = useRecoilState(fos.selectedSamples);
  const modal = useRecoilValue(fos.modalSelector);
  const inPatches = useRecoilValue(fos.isGeneratedView);
  const leaving = useRef(false);
  useEffect(() => {
    leaving.current = false;
  }, [openSample?._id]);

  const ids = modal ? [openSample?._id].filter(Boolean) : [...selection.keys()];
  const allHave = (tag) => ids.length > 0 && ids.every((id) => samples.get(id)?.tags.includes(tag));
  const anyFits = (fits = () => true) => ids.some((id) => !samples.get(id) || fits(samples.get(id)));

  function press(tag) {
    if (leaving.current) return; // a second press is meant for a photo that is not yet on screen
    const adding = !allHave(tag);
    const changes = ids.flatMap((sample) => [
      { sample, field: "tags", key: tag, value: adding },
      ...(adding ? contraryTo(tag) : []).map((key) => ({ sample, field: "tags", key, value: false })),
    ]);
    const advancing = adding && modal?.hasNext;
    samples.decide(changes, samples.get, () => advancing && pressArrow("ArrowLeft"));
    if (!modal) setSelection(new Map());
    if (advancing) {
      leaving.current = true;
      pressArrow("ArrowRight");
    }
  }

  if (inPatches) return h("div", { className: "curate-text" }, "Leave the patches to decide about whole photos");
  const buttons = DECISIONS.map(({ tag, shortcut, name, help, fits }) => {
    const state = { disabled: !anyFits(fits), pressed: allHave(tag) };
    return h(KeyButton, { key: tag, shortcut, title: help, onPress: () => press(tag), ...state }, name);
  });
  return h(Fragment, null, buttons, h("div", { className: "curate-text" }, describe(openSample, ids.length)));
}

function contraryTo(tag) {
  return tag === "exclude" ? DECISIONS.map((decision) => decision.tag).filter((other) => other !== tag) : ["exclude"];
}

/** The App's own way to the next photo also ends what was being drawn on this one. */
function pressArrow(key) {
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, code: key, bubbles: true }));
}

function describe(openSample, selected) {
  if (!openSample) return selected > 0 ? `${selected} selected` : "Open a photo, or tick several, to decide about them";
  const reasons = Object.entries(openSample.why ?? {}).filter(([view, reason]) => view !== "_cls" && reason);
  return [
    h("b", { key: "file" }, openSample.file),
    h("span", { key: "why" }, reasons.map(([, why]) => why).join(" · ")),
  ];
}
