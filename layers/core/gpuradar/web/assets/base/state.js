// The view's state. It is in the URL's fragment, which works from a file and is never sent to a server.

const stateInUrl = () => new URLSearchParams(location.hash.includes("=") ? location.hash.slice(1) : "");
let state = stateInUrl();
let typingIn = null; // the field whose edit made the browser's latest step

const get = (name) => state.get(name) ?? "";
const getAll = (name) => unique(state.getAll(name).filter(Boolean));

function urlWith(changes) {
  const changed = new URLSearchParams(state);
  for (const [name, value] of Object.entries(changes)) {
    changed.delete(name);
    for (const each of [value].flat().filter(Boolean)) changed.append(name, each);
  }
  return `#${changed}`;
}

/** `changes.at` is the section at which the link will open. Typing in one field makes one step of the browser's history. */
function set(changes, field = null) {
  const hash = urlWith(changes);
  if (hash !== `#${state}`) {
    history[field && field === typingIn ? "replaceState" : "pushState"](null, "", hash);
    typingIn = field;
  }
  state = new URLSearchParams(hash.slice(1));
  show();
}

/** Changes the view, and takes the reader to `changes.at`. */
function go(changes) {
  set(changes);
  visit(changes.at);
}

function visit(id) {
  const section = document.getElementById(id);
  section.focus({ preventScroll: true });
  section.scrollIntoView();
}

addEventListener("focusout", () => (typingIn = null));
