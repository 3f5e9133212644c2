// Tells loopdeck what OpenCode's screen leaves out, and gives it keys that work however the owner has bound theirs.

import { launch, log } from "./opencode-shared.js";

/** Each is pressed with Ctrl, Alt and Shift; see keys.py. Unlike Enter and Esc, none of them answers a dialog. */
const COMMANDS = {
  f6: "agent.cycle",
  f7: "permission.mode",
  f8: "session.compact",
  f9: "session.timeline",
  f10: "mcp.list",
};
const SUBMIT = "f5";
const INTERRUPT = "f11";
const LOOK_EVERY_MS = 500;
const LONGEST_TAKING_MS = 120_000;
const SPINNER_MS = 300;

/** OSC 7501. It goes through the renderer, so that it cannot land in the middle of a frame. */
function setStatus(api, fields) {
  api.renderer.writeOut?.(`\x1b]7501;${fields}\x1b\\`);
}

/**
 * After a message has left the input box, the screen looks idle until the turn starts, for seconds on a busy machine.
 * This reports that time as work. It returns the function that says that a message is on its way.
 */
function reportTaking(api) {
  const seen = new Set();
  const loadedAt = Date.now();
  let timer;
  function report(taking) {
    if (taking || timer) setStatus(api, taking ? "state=working" : "state=clear");
    clearTimeout(timer);
    timer = taking ? setTimeout(() => report(false), LONGEST_TAKING_MS) : undefined;
  }
  // Once the spinner is drawn, it says the same.
  function soon() {
    clearTimeout(timer);
    timer &&= setTimeout(() => report(false), SPINNER_MS);
  }
  api.event.on("session.status", soon);
  api.event.on("session.error", soon);
  api.event.on("message.updated", ({ properties: { info } }) => {
    if (info.role !== "user" || info.time.created < loadedAt || seen.has(info.time.created)) return;
    seen.add(info.time.created);
    if ((api.state.session.status(info.sessionID)?.type ?? "idle") === "idle") report(true);
  });
  api.lifecycle.onDispose(() => report(false));
  return () => report(true);
}

async function tui(api) {
  const taking = reportTaking(api);
  let shown = "";
  // Until it has opened the conversation, OpenCode shows an input box that would begin a new one.
  if (launch.opens) setStatus(api, "state=working:kind=opening");

  /** The conversation on the screen, which the owner can switch. That of a subagent counts as its parent's. */
  function noteSession() {
    const session = api.state.session.get(api.route.current.params?.sessionID ?? "");
    if (!session || session.parentID || session.id === shown) return;
    log("session", { id: session.id, database: launch.database });
    if (launch.opens && !shown) setStatus(api, "state=clear");
    shown = session.id;
  }
  const timer = setInterval(noteSession, LOOK_EVERY_MS);
  api.lifecycle.onDispose(() => clearInterval(timer));
  api.event.on("session.status", noteSession);

  api.event.on("message.updated", ({ properties: { info } }) => {
    noteSession();
    if (info.sessionID !== shown || !info.time?.completed || !info.tokens?.output) return;
    const model = api.state.provider.find((provider) => provider.id === info.providerID)?.models[info.modelID];
    log("context", { tokens: info.tokens, window: model?.limit?.context });
  });

  const bind = (key, cmd) => ({ key: `ctrl+alt+shift+${key}`, cmd });
  api.keymap.registerLayer({
    bindings: [
      ...Object.entries(COMMANDS).map(([key, name]) => bind(key, () => void api.keymap.dispatchCommand(name))),
      bind(SUBMIT, () => {
        taking();
        api.keymap.dispatchCommand("prompt.submit");
      }),
      bind(INTERRUPT, () => {
        noteSession();
        if (shown) void api.client.session.abort({ sessionID: shown });
      }),
    ],
  });
}

export default { id: "loopdeck", tui };
