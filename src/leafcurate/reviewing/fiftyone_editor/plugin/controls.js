// A button that shows its key, and answers to it.

const { createElement: h, useEffect, useRef } = window.React;

const TEXT_FIELDS = "textarea, select, [contenteditable], input:not([type=checkbox], [type=radio], [type=range])";
const SYMBOLS = { ArrowLeft: "←", ArrowRight: "→" };

export function KeyButton({ shortcut, onPress, disabled, pressed, title, children }) {
  const button = useRef();
  useEffect(() => {
    function onKey(event) {
      if (keyOf(event) !== shortcut || event.ctrlKey || event.metaKey || event.altKey) return;
      if (event.target.matches(TEXT_FIELDS)) return;
      event.stopPropagation(); // the App has its own use for some of these keys
      event.preventDefault();
      if (!event.repeat) button.current.click(); // a key held down must not decide a run of unseen photos
    }
    window.addEventListener("keydown", onKey, true);
    return () => window.removeEventListener("keydown", onKey, true);
  }, [shortcut]);
  return h(
    "button",
    { ref: button, className: "curate-button", onClick: onPress, disabled, title, "aria-pressed": pressed },
    children,
    shortcut && h("kbd", { "aria-hidden": true }, SYMBOLS[shortcut] ?? shortcut),
  );
}

/** A digit goes by its place on the keyboard, since some layouts type it only with Shift. */
function keyOf({ code, key }) {
  if (code.startsWith("Digit")) return code.at(-1);
  return key.length === 1 ? key.toUpperCase() : key;
}
