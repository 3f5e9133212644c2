// Describes a tool call, whole, for the person who has to approve it.

import { randomBytes } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import { generateUnifiedPatch } from "@earendil-works/pi-coding-agent";
import { changesFiles, type Input, toolPath } from "./policy.ts";

export interface Request {
  /** Drawn in the dialog's title, which ties the dialog to this request and tells equal commands apart. */
  id: string;
  tool: string;
  title: string;
  text: string;
  diff: string;
}

type Edit = { oldText: string; newText: string };

function contents(path: string): string {
  return statSync(path, { throwIfNoEntry: false })?.isFile() ? readFileSync(path, "utf8") : "";
}

function editDiff(path: string, before: string, edits: Edit[]): string {
  const placed = edits.map((edit) => ({ ...edit, at: before.indexOf(edit.oldText) })).sort((a, b) => b.at - a.at);
  // pi also matches text loosely. Where it will have to, the replacements are shown without their surroundings.
  if (placed.some((edit) => edit.at < 0)) {
    return edits.map((edit) => generateUnifiedPatch(path, `${edit.oldText}\n`, `${edit.newText}\n`)).join("");
  }
  const replace = (text: string, edit: Edit & { at: number }) =>
    text.slice(0, edit.at) + edit.newText + text.slice(edit.at + edit.oldText.length);
  return generateUnifiedPatch(path, before, placed.reduce(replace, before));
}

export function describe(tool: string, input: Input, cwd: string): Request {
  const base = { id: randomBytes(3).toString("hex"), tool, diff: "" };
  if (tool === "bash") return { ...base, title: "Bash command", text: input.command };
  if (!changesFiles(tool)) {
    const title = tool.startsWith("mcp__") ? "MCP tool" : "Tool call";
    return { ...base, title, text: `${tool} ${JSON.stringify(input)}` };
  }
  const before = contents(toolPath(input.path, cwd));
  if (tool === "edit") {
    return { ...base, title: "Edit file", text: input.path, diff: editDiff(input.path, before, input.edits) };
  }
  return { ...base, title: "Write file", text: input.path, diff: generateUnifiedPatch(input.path, before, input.content) };
}
