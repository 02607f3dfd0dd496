// Shows the page that the address names.
"use strict";

let page = null, shownId;

async function route() {
  const id = state().episode ?? null;
  if (id === shownId) return page?.refresh();
  for (const error of document.querySelectorAll("#errors .passing")) error.remove();
  shownId = id;
  page?.close?.();
  page = null;
  const main = document.querySelector("main");
  main.replaceChildren();
  try {
    if (id && !episodes.some((episode) => episode.id === id)) throw new Error(`There is no episode ${id}`);
    const next = id ? await episodePage(id) : overviewPage();
    if (id !== shownId || page) return next.close?.();
    page = next;
    main.append(page.element);
  } catch (error) {
    showError(error);
    main.append(el("nav", {}, neighbours(id)));
  }
}

addEventListener("keydown", (event) => page?.press?.(event));
loadEpisodes(() => page?.refresh()).then(() => {
  addEventListener("hashchange", route);
  route().then(showNotice);
}, showError);
