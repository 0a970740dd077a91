// How a component gets its data.
import { useLayoutEffect, useState } from "preact/hooks";
import { Feed } from "./feeds.js";

const MAX_REMEMBERED = 40;

// The last answers, so that Back shows a view at once and as it was.
const remembered = new Map();

function remember(key, answer) {
  remembered.delete(key);
  remembered.set(key, answer);
  if (remembered.size > MAX_REMEMBERED) {
    remembered.delete(remembered.keys().next().value);
  }
}

/** A browser takes the focus from a row that moves, as one does when it overtakes another. */
function useFocusKept() {
  const focused = document.activeElement;
  useLayoutEffect(() => {
    if (document.activeElement === document.body && focused?.isConnected) {
      focused.focus({ preventScroll: true });
    }
  });
}

/**
 * Gives what `load(api, ...inputs)` returns, and keeps it fresh: {data, notes, error, isLoading}.
 * While `isLoading`, the data is that of the previous inputs. `load` is told from other loaders by its name.
 */
export function useData(load, ...inputs) {
  const key = JSON.stringify([load.name, inputs]);
  const [shown, setShown] = useState({});
  useFocusKept();
  useLayoutEffect(() => {
    const show = (answer, error) => {
      if (answer) {
        remember(key, answer);
      }
      setShown({ ...answer, error, key });
    };
    const feed = new Feed((api) => load(api, ...inputs), show, remembered.get(key));
    return () => feed.stop();
  }, [key]);

  if (shown.key === key) {
    return shown;
  }
  return remembered.get(key) ?? { data: shown.data, isLoading: true };
}
