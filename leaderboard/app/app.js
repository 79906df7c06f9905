// What Streamlit's own frame gets wrong for this app. It is called with the path of each page.
(pages) => {
  if (Object.hasOwn(history, "pushState")) return; // It has run in this tab already.
  const find = (id) => document.querySelector(`[data-testid="${id}"]`);
  const on = (action, handler) => addEventListener(action, handler, { capture: true });
  const searched = () => new URLSearchParams(location.search).get("search") ?? "";

  // One entry in the browser's history for each thing that the visitor does. Streamlit adds one for
  // every change of the address, and a page completes its own in several, so Back would seem dead.
  let acted = false;
  for (const action of ["pointerdown", "click", "keydown"]) {
    on(action, (event) => (acted = event.target.type !== "search" || !searched()));
  }
  history.pushState = (...entry) => {
    History.prototype[acted ? "pushState" : "replaceState"].apply(history, entry);
    acted = false;
  };

  // Streamlit remembers the theme for each path by itself, so a link to another page would lose it.
  const loaded = new URL(performance.getEntriesByType("navigation")[0].name);
  const key = (url) => `stActiveTheme-${url.pathname}-v2`;
  for (const action of ["pointerdown", "keydown", "pagehide"]) {
    on(action, () => {
      const theme = localStorage.getItem(key(loaded)) ?? '"System"';
      for (const page of pages) localStorage.setItem(key(new URL(page, location)), theme);
    });
  }

  // A download that is clicked while the page changes would fail, or hold the rows from before.
  const settled = () =>
    find("stApp").dataset.testScriptState === "notRunning" &&
    (document.querySelector("input[type=search]")?.value ?? searched()) === searched();
  on("click", (event) => {
    const button = event.target.closest('[data-testid="stDownloadButton"] button');
    if (!button || settled()) return;
    event.stopPropagation();
    const waiting = setInterval(() => {
      if (!settled()) return;
      clearInterval(waiting);
      button.click();
    }, 100);
  });

  // On a phone, the menu would stay in front of the page that it opened.
  on("click", (event) => {
    if (event.target.closest('[data-testid="stSidebarNavLink"]')) {
      find("stSidebarCollapseButton").querySelector("button").click();
    }
  });
}
