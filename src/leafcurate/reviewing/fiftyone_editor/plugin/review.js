// The bar at the foot of the App.

import { useEdits } from "./annotate.js";
import { Conflicts, useConflicts } from "./conflicts.js";
import { KeyButton } from "./controls.js";
import { Decisions } from "./decisions.js";
import { useSamples } from "./samples.js";
import { useSaveStatus } from "./saving.js";

const { createElement: h, useEffect, useState } = window.React;
const { useRecoilValue, useRecoilValueLoadable, useSetRecoilState } = window.recoil;
const fos = window.__fos__;

const CONFLICTS_VIEW = "Label conflicts"; // its title in queues.py
const STATUS = { saved: "Saved", saving: "Saving", failed: "Not saved: is the review still running?" };

export default function Review() {
  const datasetName = useRecoilValue(fos.datasetName);
  const photoIsOpen = useRecoilValue(fos.isModalActive);
  const loading = useRecoilValueLoadable(fos.modalSample);
  const openSample = photoIsOpen ? loading.valueMaybe()?.sample : undefined;
  const samples = useSamples(datasetName);
  useEdits(photoIsOpen, samples);

  // The App leaves tags out of the grid, whatever the dataset asks for, and they show what has been decided.
  const showTags = useSetRecoilState(fos.activeFields({ modal: false }));
  useEffect(() => showTags((paths) => [...new Set([...paths, "tags"])]), [showTags, datasetName]);

  const [asGrid, setAsGrid] = useState(false);
  const inConflictsView = useRecoilValue(fos.viewName) === CONFLICTS_VIEW && !photoIsOpen;
  const conflicts = useConflicts(datasetName, inConflictsView && !asGrid);
  const sideBySide = inConflictsView && !asGrid && !conflicts.stale && conflicts.conflicts.length > 0;
  const status = useSaveStatus();

  const bar = h(
    "footer",
    { className: "curate-bar" },
    sideBySide ? h(Conflicts, { samples, ...conflicts }) : h(Decisions, { samples, openSample }),
    inConflictsView &&
      h(KeyButton, { shortcut: "G", onPress: () => setAsGrid(!asGrid) }, asGrid ? "Side by side" : "Grid"),
    h(
      KeyButton,
      { shortcut: "U", disabled: !samples.canUndo, onPress: samples.undo, title: "The last decision" },
      "Undo",
    ),
    h("output", { "data-status": status }, STATUS[status]),
  );
  return window.ReactDOM.createPortal(bar, document.body);
}
