// Gives pi what loopdeck needs of an agent: approvals, levels of autonomy, the deck's tools, and a log of events.

import { appendFileSync, readFileSync } from "node:fs";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { approve, NO, YES, YES_TO_EDITS } from "./dialog.ts";
import { changesFiles, decide, type Input, type Level, LEVELS } from "./policy.ts";
import { describe } from "./request.ts";

interface Settings {
  level: Level;
  allow: string[];
  events: string;
  tools?: { url: string; headers: Record<string, string> };
}

/** Stands before a message that pi would otherwise run as a command. */
const GUARD = "\u200b";
/** No keyboard sends this, it goes straight to one level, and it works during a turn and over a draft. */
const SET_LEVEL = /^\x1b_loopdeck:(\w+)\x1b\\$/;
const LIMIT_HEADER = /^(?:x-codex-(?:primary|secondary)-|anthropic-ratelimit-unified-)/i;
const PLAN_RULE = "You are in plan mode: study the code and propose a plan. No file can be changed.";

// pi loads extensions afresh for /new, /resume and /reload. The level has to outlive that.
const kept = globalThis as { loopdeckSettings?: Settings };
const settings: Settings = (kept.loopdeckSettings ??= JSON.parse(readFileSync(process.env.LOOPDECK_PI!, "utf8")));

function log(event: string, fields: object): void {
  try {
    appendFileSync(settings.events, `${JSON.stringify({ event, at: Date.now() / 1000, ...fields })}\n`);
  } catch {
    // The deck can read the screen without events, so a full disk must not stop the turn.
  }
}

function setLevel(ctx: ExtensionContext, name: string): void {
  const level = LEVELS.find((known) => known === name);
  if (!level) return ctx.ui.notify(`Choose one of: ${LEVELS.join(", ")}.`, "warning");
  settings.level = level;
  ctx.ui.setStatus("loopdeck", `autonomy: ${level}`);
}

async function gate(ctx: ExtensionContext, tool: string, input: Input) {
  const verdict = decide(settings.level, settings.allow, ctx.cwd, tool, input);
  if (verdict === "run") return undefined;
  if (verdict === "refuse") return { block: true, reason: PLAN_RULE };
  const interrupted = { block: true, reason: "The user interrupted this call." };
  if (ctx.signal?.aborted) return interrupted;

  const request = describe(tool, input, ctx.cwd);
  const widens = changesFiles(tool) && decide("edit", [], ctx.cwd, tool, input) === "run";
  log("request", request);
  const answer = await approve(ctx, request, widens ? [YES, YES_TO_EDITS, NO] : [YES, NO]);
  log("settled", { id: request.id });

  if (answer?.choice === YES_TO_EDITS) setLevel(ctx, "edit");
  if (answer?.choice === YES || answer?.choice === YES_TO_EDITS) return undefined;
  if (answer?.choice === NO) {
    return { block: true, reason: `The user denied this call.${answer.reason ? ` They said: ${answer.reason}` : ""}` };
  }
  ctx.abort();
  return interrupted;
}

function addApprovals(pi: ExtensionAPI): void {
  // Calls made by a codemode script arrive together, and a dialog must not replace one that is being answered.
  let queue: Promise<unknown> = Promise.resolve();
  pi.on("tool_call", (event, ctx) => {
    const result = queue.then(() => gate(ctx, event.toolName, event.input));
    queue = result.catch(() => undefined);
    return result;
  });

  pi.on("session_start", (_event, ctx) => {
    setLevel(ctx, settings.level);
    // With these the model can look around without asking for a shell.
    if (pi.getActiveTools().includes("read")) pi.setActiveTools([...new Set([...pi.getActiveTools(), "grep", "find", "ls"])]);
    ctx.ui.onTerminalInput((data) => {
      const wanted = SET_LEVEL.exec(data);
      if (wanted) setLevel(ctx, wanted[1]);
      return wanted ? { consume: true } : undefined;
    });
  });

  pi.on("before_agent_start", ({ systemPromptOptions }) => {
    if (settings.level === "plan") systemPromptOptions.promptGuidelines.push(PLAN_RULE);
  });

  pi.registerCommand("autonomy", {
    description: `What may run without asking: ${LEVELS.join(", ")}`,
    handler: async (name, ctx) => setLevel(ctx, name.trim()),
  });
}

function addEvents(pi: ExtensionAPI): void {
  let reply = "";
  const logContext = (_event: unknown, ctx: ExtensionContext) => log("context", ctx.getContextUsage() ?? {});

  pi.on("session_start", (event, ctx) => {
    log("session", { id: ctx.sessionManager.getSessionId(), file: ctx.sessionManager.getSessionFile() });
    logContext(event, ctx);
  });
  pi.on("turn_end", logContext);
  pi.on("session_compact", logContext);
  pi.on("session_tree", logContext);
  pi.on("model_select", logContext);

  pi.on("input", ({ text }) => {
    const guarded = text.startsWith(GUARD);
    log("prompt", { text: guarded ? text.slice(1) : text });
    // The space keeps pi from expanding a skill or a template of that name.
    return guarded ? { action: "transform", text: ` ${text.slice(1)}` } : { action: "continue" };
  });

  pi.on("message_end", ({ message }) => {
    if (message.role !== "assistant") return;
    const parts = message.stopReason === "error" ? [] : message.content;
    reply = parts.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
  });
  pi.on("agent_settled", ({ aborted }) => {
    if (reply && !aborted) log("reply", { text: reply });
    reply = "";
  });

  pi.on("after_provider_response", (event, ctx) => {
    const headers = Object.entries(event.headers).filter(([name]) => LIMIT_HEADER.test(name));
    if (headers.length > 0) log("limits", { provider: ctx.model?.provider, headers: Object.fromEntries(headers) });
  });
}

export default function (pi: ExtensionAPI): void {
  addApprovals(pi);
  addEvents(pi);
  if (settings.tools) pi.registerMcpServer("loopdeck", { ...settings.tools, exposure: "direct" });
}
