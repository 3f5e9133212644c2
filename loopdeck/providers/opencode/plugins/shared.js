// What both plugins need. In the agent's folder, the name of each file here starts with `opencode-`.

import { appendFileSync, readFileSync } from "node:fs";

export const launch = JSON.parse(readFileSync(new URL("./opencode-launch.json", import.meta.url), "utf8"));

export function log(event, fields) {
  try {
    appendFileSync(launch.events, `${JSON.stringify({ event, ...fields })}\n`);
  } catch {
    // The deck can read the screen without events, so a full disk must not stop the turn.
  }
}
