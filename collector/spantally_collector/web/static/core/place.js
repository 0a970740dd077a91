// Where the reader is in a view: the scroll, and the link that has the focus.

const READER_ACTS = ["wheel", "touchstart", "pointerdown", "keydown"];

function linksTo(href) {
  return [...document.querySelectorAll("a[href]")].filter((link) => link.getAttribute("href") === href);
}

export function focusHeading() {
  document.querySelector("main h1")?.focus({ preventScroll: true });
}

export function placeNow() {
  const href = document.activeElement?.getAttribute("href");
  return { top: scrollY, href, index: linksTo(href).indexOf(document.activeElement) };
}

export function startAtTop() {
  scrollTo(0, 0);
  focusHeading();
}

/** The view may still be loading, so this tries on each frame until it is whole or the reader acts. Returns a way to stop. */
export function returnTo(place) {
  const attempts = new AbortController();
  const attempt = () => {
    if (attempts.signal.aborted) {
      return;
    }
    linksTo(place.href)[place.index]?.focus({ preventScroll: true });
    scrollTo(0, place.top);
    if (document.querySelector("[aria-busy=true]")) {
      requestAnimationFrame(attempt);
    } else {
      attempts.abort();
    }
  };
  for (const name of READER_ACTS) {
    addEventListener(name, () => attempts.abort(), { signal: attempts.signal });
  }
  requestAnimationFrame(attempt);
  return () => attempts.abort();
}
