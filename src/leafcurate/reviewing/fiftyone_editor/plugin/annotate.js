// Every private part of the App that we use: the engine behind its Annotate tab, and that tab's list of classes.
//
// The App keeps edits in the engine, saves them on a timer of three seconds, and empties the engine when the photo
// closes. So we take the saving over. pyproject.toml bounds FiftyOne's version for this file's sake too.

import { boxesOf, photoOf } from "./samples.js";

const { useEffect, useRef, useState } = window.React;

const SEARCH_MS = 50;
const CLASS_LIST = "[data-cy=root_label_container] input";

/** `samples` is from useSamples. */
export function useEdits(photoIsOpen, samples) {
  const engine = useEngine(photoIsOpen);
  const latest = useRef();
  latest.current = samples;
  useEffect(() => engine && watchEdits(engine, (sample, changes) => latest.current.edit(sample, changes)), [engine]);
  useEffect(() => engine && takeTypedClasses(engine, (changes) => latest.current.save(changes)), [engine]);
}

/** There is one engine, which React holds from the first time that a photo opens. */
function useEngine(photoIsOpen) {
  const [engine, setEngine] = useState();
  useEffect(() => {
    if (engine || !photoIsOpen) return;
    const timer = setInterval(() => setEngine(findEngine()), SEARCH_MS);
    return () => clearInterval(timer);
  }, [engine, photoIsOpen]);
  return engine;
}

function findEngine() {
  const root = document.getElementById("root");
  const container = Object.keys(root).find((key) => key.startsWith("__reactContainer"));
  const fibers = [root[container].stateNode.current];
  for (const fiber of fibers) {
    for (let hook = fiber.memoizedState; hook; hook = hook.next) {
      const engine = Array.isArray(hook.memoizedState) && hook.memoizedState.find(isEngine);
      if (engine) return engine;
    }
    fibers.push(...[fiber.child, fiber.sibling].filter(Boolean));
  }
}

function isEngine(value) {
  return typeof value?.registerStore === "function" && typeof value.getJsonPatch === "function";
}

function watchEdits(engine, onEdit) {
  const lastSent = new WeakMap();

  function report() {
    for (const { source } of engine.stores.values()) {
      if (!source.isDirty()) continue;
      const shown = source.getData();
      const edited = { ...shown, labels: source.getResolved("labels"), tags: source.getResolved("tags") ?? [] };
      // `shown` lags a little, so an edit that is undone at once differs only from what was last sent.
      const earlier = lastSent.get(source);
      const before = earlier?.shown === shown ? earlier.edited : shown;
      const changes = [...boxChanges(before, edited), ...tagChanges(before, edited)];
      lastSent.set(source, { shown, edited });
      if (changes.length > 0) onEdit(edited, changes);
    }
  }

  engine.getJsonPatch = () => []; // the App's own saving would add each new box a second time
  report();
  const unsubscribe = engine.subscribe(report);
  return () => {
    unsubscribe();
    delete engine.getJsonPatch;
  };
}

function boxChanges(before, after) {
  const [old, now] = [before, after].map((sample) => new Map(boxesOf(sample, "labels").map((box) => [box._id, box])));
  const changed = [...new Set([...old.keys(), ...now.keys()])].filter(
    (id) => JSON.stringify(old.get(id)) !== JSON.stringify(now.get(id)),
  );
  return changed.map((id) => ({ sample: photoOf(after), field: "labels", key: id, value: now.get(id) ?? false }));
}

function tagChanges(before, after) {
  const changed = [...before.tags, ...after.tags].filter(
    (tag) => before.tags.includes(tag) !== after.tags.includes(tag),
  );
  return changed.map((tag) => ({ sample: photoOf(after), field: "tags", key: tag, value: after.tags.includes(tag) }));
}

/** The App's list drops a name that it does not have. We choose that name when the user leaves the list. */
function takeTypedClasses(engine, save) {
  let typed;

  /** The server hears of each letter, since the tab may close before the user leaves the list. */
  function remember({ target }) {
    if (!target.matches(CLASS_LIST)) return;
    typed = { list: target, name: target.value.trim() };
    saveSelectedBox(typed.name ? { label: typed.name } : {});
  }

  function saveSelectedBox(fields) {
    const [selected] = engine.interaction.getActive();
    const box = selected && engine.getLabel(selected);
    if (!box) return;
    const sample = photoOf(engine.stores.get(selected.sample).source.getData());
    save([{ sample, field: "labels", key: box._id, value: { ...box, ...fields } }]);
  }

  function take() {
    if (typed?.name) formFieldOf(typed.list)?.onChange(typed.name);
    typed = undefined;
  }

  function drop() {
    if (typed) saveSelectedBox({});
    typed = undefined;
  }

  function onKey({ key }) {
    if (!typed || !["Enter", "Tab", "Escape"].includes(key)) return;
    // While the list offers a class for what was typed, these keys take that class or end the search.
    if (typed.list.getAttribute("aria-activedescendant")) drop();
    else take();
  }

  function onPress({ target }) {
    if (target.closest("[role=option]")) drop();
    else if (!target.closest(`${CLASS_LIST}, [role=listbox]`)) take();
  }

  const handlers = { input: remember, keydown: onKey, pointerdown: onPress, focusout: take };
  const listening = new AbortController();
  for (const [type, handler] of Object.entries(handlers)) {
    window.addEventListener(type, handler, { capture: true, signal: listening.signal });
  }
  return () => listening.abort();
}

function formFieldOf(input) {
  let fiber = input[Object.keys(input).find((key) => key.startsWith("__reactFiber"))];
  while (fiber && !(fiber.memoizedProps?.schema && fiber.memoizedProps.onChange)) fiber = fiber.return;
  return fiber?.memoizedProps;
}
