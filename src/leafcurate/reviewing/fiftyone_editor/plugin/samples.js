// The App's samples as the user has changed them: each change is saved, and shown in the grid and in the open photo.

import { save } from "./saving.js";

const { useState } = window.React;
const fos = window.__fos__;

/** From the App's cache, which has a record for the open photo and one for the grid. Undefined if neither is loaded. */
function get(id) {
  const records = fos.getCurrentEnvironment().getStore().getSource();
  const sample = (records.get(`${id}-modal`) ?? records.get(id))?.sample;
  return typeof sample === "string" ? JSON.parse(sample) : sample;
}

export function useSamples(datasetName) {
  const show = fos.useRefreshSample();
  const [history, setHistory] = useState([]);

  function edit(sample, changes) {
    save(datasetName, changes);
    queueMicrotask(() => show(sample)); // the App's engine takes no change while it reports one
  }

  function mark(changes) {
    save(datasetName, changes);
    for (const id of new Set(changes.map((change) => change.sample))) {
      const sample = get(id);
      if (sample) show(withChanges(sample, id, changes));
    }
  }

  /** `before(id)` has a sample's tags and files as they are now, and `onUndo(changes)` leads the user back. */
  function decide(changes, before, onUndo) {
    const reverse = changes.map((change) => ({ ...change, value: has(before(change.sample), change) }));
    setHistory([...history, { reverse, onUndo }]);
    mark(changes);
  }

  function undo() {
    const { reverse, onUndo } = history.at(-1);
    setHistory(history.slice(0, -1));
    mark(reverse);
    onUndo(reverse);
  }

  const canUndo = history.length > 0;
  return { get, edit, decide, undo, canUndo, save: (changes) => save(datasetName, changes) };
}

// In the App's view of patches, a sample is one box of a photo.
export function photoOf(sample) {
  return sample._sample_id ?? sample._id;
}

export function boxesOf(sample, field) {
  if (sample[field]?._cls === "Detection") return [sample[field]];
  return sample[field]?.detections ?? [];
}

export function has(sample, { field, key }) {
  return Boolean(sample?.[field]?.includes(key));
}

/** For changes to lists, such as `tags`. */
export function withChanges(sample, id, changes) {
  const result = { ...sample };
  for (const { field, key, value } of changes.filter((change) => change.sample === id)) {
    const others = (result[field] ?? []).filter((entry) => entry !== key);
    result[field] = value ? [...others, key] : others;
  }
  return result;
}
