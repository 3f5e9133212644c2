// The approval dialog. pi cuts its own dialogs off at the bottom, options first; this one shortens its subject instead.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Input, matchesKey, truncateToWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import type { Request } from "./request.ts";

export const YES = "Yes";
export const YES_TO_EDITS = "Yes, and allow all edits here";
export const NO = "No";

/** No choice means that the turn was interrupted. */
export type Answer = { choice?: string; reason?: string };

/** The footer, with its line of statuses, and the least that pi keeps of the transcript. */
const ROWS_OF_PI = 6;

/** A model's text must not move the cursor or reorder what is shown. */
function visible(text: string): string {
  const escape = (char: string) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replaceAll("\t", "    ").replace(/[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, escape);
}

function subjectLines(request: Request): string[] {
  const hunks = request.diff.slice(Math.max(0, request.diff.indexOf("\n@@") + 1)).trimEnd();
  return visible(hunks ? `${request.text}\n${hunks}` : request.text).split("\n");
}

export function approve(ctx: ExtensionContext, request: Request, options: string[]): Promise<Answer | undefined> {
  const title = `${request.title} #${request.id}`;
  const subject = subjectLines(request);
  const signal = ctx.signal;
  return ctx.ui.custom<Answer>(
    (tui, theme, keys, done) => {
      let cursor = 0;
      let reason: Input | undefined;
      let wrapped = { width: 0, rows: [] as string[] };
      const interrupt = () => done({});
      signal?.addEventListener("abort", interrupt);

      const colour = (line: string) => {
        if (!request.diff || !/^[+-]/.test(line)) return line;
        return theme.fg(line[0] === "+" ? "toolDiffAdded" : "toolDiffRemoved", line);
      };

      function subjectRows(width: number, room: number): string[] {
        if (wrapped.width !== width) {
          wrapped = { width, rows: subject.flatMap((line) => wrapTextWithAnsi(colour(line), width)) };
        }
        if (wrapped.rows.length <= room) return wrapped.rows;
        return [...wrapped.rows.slice(0, room - 1), theme.fg("warning", `… ${wrapped.rows.length - room + 1} more lines`)];
      }

      function render(width: number): string[] {
        const inner = Math.max(1, width - 2);
        const menu = options.map((label, index) => (index === cursor ? theme.fg("accent", `→ ${label}`) : `  ${label}`));
        const hint = reason ? "enter submit  esc back" : "↑↓ navigate  enter select  tab say why not  esc stop";
        const bottom = ["", ...menu, "", ...(reason?.render(inner) ?? []), ...wrapTextWithAnsi(theme.fg("dim", hint), inner)];
        // The room does not depend on the reason's field, so opening that leaves the subject as it was.
        const room = Math.max(1, tui.terminal.rows - ROWS_OF_PI - options.length - 7);
        const body = [theme.bold(theme.fg("accent", title)), ...subjectRows(inner, room), ...bottom];
        const rule = theme.fg("border", "─".repeat(width));
        return [rule, ...body.map((row) => truncateToWidth(` ${row}`, width)), rule];
      }

      function handleInput(data: string): void {
        // The owner's own keys work here as they do in pi's dialogs, and loopdeck presses those.
        const accept = reason ? "tui.input.submit" : "tui.select.confirm";
        if (matchesKey(data, "escape") || matchesKey(data, "ctrl+c")) {
          if (reason) reason = undefined;
          else interrupt();
        } else if (matchesKey(data, "enter") || keys.matches(data, accept)) {
          done({ choice: options[cursor], reason: reason?.getValue().trim() });
        } else if (reason) {
          reason.handleInput(data);
        } else if (matchesKey(data, "tab")) {
          cursor = options.indexOf(NO);
          reason = new Input();
        } else if (matchesKey(data, "up") || keys.matches(data, "tui.select.up")) {
          cursor = Math.max(0, cursor - 1);
        } else if (matchesKey(data, "down") || keys.matches(data, "tui.select.down")) {
          cursor = Math.min(options.length - 1, cursor + 1);
        }
        tui.requestRender();
      }

      return {
        render,
        handleInput,
        invalidate: () => (wrapped = { width: 0, rows: [] }),
        dispose: () => signal?.removeEventListener("abort", interrupt),
      };
    },
    { blocked: { kind: "permission", message: title } },
  );
}
