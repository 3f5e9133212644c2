// What each level of autonomy lets a tool call do.

import { lstatSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { isAllowed } from "./shell.ts";

export const LEVELS = ["ask", "edit", "plan", "full"] as const;
export type Level = (typeof LEVELS)[number];
export type Input = Record<string, any>;

/** `codemode` only calls other tools, and each of those calls comes through here. */
const HARMLESS_TOOLS = new Set(["read", "grep", "find", "ls", "tool_search", "codemode", "question", "questionnaire"]);
/** A file in one of these can run code later, so writing it is more than an edit. */
const GUARDED_FOLDERS = new Set([".git", ".pi", ".agents", ".claude", ".codex", ".opencode", ".loopdeck"]);

export function changesFiles(tool: string): boolean {
  return tool === "edit" || tool === "write";
}

/** The file that pi's own tools take this argument to mean. */
export function toolPath(argument: string, cwd: string): string {
  const path = argument.replace(/[\u00a0\u2000-\u200a\u202f\u205f\u3000]/g, " ").replace(/^@/, "");
  if (path.startsWith("file://")) return fileURLToPath(path);
  return resolve(cwd, path.replace(/^~(?=$|\/)/, homedir));
}

/** Follows links as far as the path exists. Throws on a link that leads nowhere. */
function followLinks(path: string): string {
  if (lstatSync(path, { throwIfNoEntry: false })) return realpathSync(path);
  return join(followLinks(dirname(path)), basename(path));
}

function isInside(argument: string, cwd: string): boolean {
  try {
    const parts = relative(realpathSync(cwd), followLinks(toolPath(argument, cwd))).split(sep);
    return parts[0] !== ".." && !parts.some((part) => GUARDED_FOLDERS.has(part.toLowerCase()));
  } catch {
    return false;
  }
}

export function decide(level: Level, allow: string[], cwd: string, tool: string, input: Input): "run" | "ask" | "refuse" {
  if (level === "full" || HARMLESS_TOOLS.has(tool) || tool.startsWith("mcp__loopdeck__")) return "run";
  if (tool === "bash") return isAllowed(input.command, allow, (path) => isInside(path, cwd)) ? "run" : "ask";
  if (!changesFiles(tool)) return "ask";
  if (level === "plan") return "refuse";
  return level === "edit" && isInside(input.path, cwd) ? "run" : "ask";
}
