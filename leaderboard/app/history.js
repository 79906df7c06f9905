// One entry in the browser's history for each thing that the visitor does. Streamlit adds one for
// every change of the address, and a page completes its own in several, so Back would seem dead.
if (!Object.hasOwn(history, "pushState")) {
  let acted = false;
  for (const action of ["pointerdown", "click", "keydown"]) {
    addEventListener(action, () => (acted = true), { capture: true });
  }
  history.pushState = (...entry) => {
    History.prototype[acted ? "pushState" : "replaceState"].apply(history, entry);
    acted = false;
  };
}
