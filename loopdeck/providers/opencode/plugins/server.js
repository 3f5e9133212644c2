// Gives OpenCode the levels of autonomy, the effort and the deck's tools, by changing its settings in memory only.
// It also logs each request for permission whole, since the dialog cuts it off or leaves out the arguments.

import { launch, log } from "./opencode-shared.js";

/** Writing one of these can run code later or loosen these rules, so it is more than an edit. */
const GUARDED = ["../*", "*.git", "*.git/*", "*.opencode/*", "*opencode.json*", "*tui.json*"].concat(
  [".agents", ".claude", ".codex", ".pi", ".loopdeck"].map((folder) => `*${folder}/*`),
);
const HARMLESS_REDIRECT = /[12]?>&[12]|[12&]?> ?\/dev\/null(?=$|[\s;|&])/g;
/** The start of a line, up to its first `>`, for which OpenCode checks the redirection along with the command. */
const CHECKED_START = /^\s*(?!(?:cd|chdir|pushd|popd|\w+-location|export|declare|local|readonly|typeset|unset)\b)[a-z./][\w./-]* [^;&|(){}`\n>#]*>/i;
/** Does nothing, and always asks, also where `true` is on the allow-list. */
const ASKS = "true writes-a-file";
/** A day. The deck's tools can wait for a gate or for the owner. */
const TOOL_TIMEOUT_MS = 86_400_000;

const each = (patterns, action) => patterns.map((pattern) => [pattern, action]);
const table = (rules) => (typeof rules === "string" ? { "*": rules } : (rules ?? {}));

function covers(pattern, name) {
  const source = pattern.replace(/[.+^${}()|[\]\\]/g, "\\$&").replaceAll("*", ".*").replaceAll("?", ".");
  return new RegExp(`^${source}$`, "s").test(name);
}

/** By permission, the [pattern, action] pairs of a level. The last pair that matches decides. */
function rulesOf(level, servers) {
  const ask = [["*", "ask"]];
  const web = launch.network ? [["*", "allow"]] : ask;
  const edit = {
    ask,
    edit: [["*", "allow"], ...each(GUARDED, "ask")],
    plan: [["*", "deny"], [".opencode/plans/*.md", "ask"]],
    explore: [["*", "deny"]],
  }[level];
  // An allowed command may merge its output streams, and may not write them to a file.
  const merging = launch.allow.map((pattern) => `${pattern.replace(/ \*$/, "")}${pattern.endsWith(" *") ? " *" : " "}2>&1`);
  const bash = [...ask, ...each(launch.allow, "allow"), ["*>*", "ask"], ...each(merging, "allow"), ["*>*>*", "ask"], [ASKS, "ask"]];
  const tools = servers.map((name) => [`${name.replace(/[^\w-]/g, "_")}_*`, level === "explore" ? edit : ask]);
  return [...tools, ["bash", bash], ["edit", edit], ["webfetch", web], ["websearch", web]];
}

/**
 * An agent's rules at a level. The level takes the place of the owner's rules that allow or ask about everything.
 * Their denials hold, and so do their rules for single commands, paths and tools, but none lets `plan` edit.
 */
function atLevel(level, config, agent) {
  const own = [config.permission, agent.permission].flatMap((rules) => Object.entries(table(rules)));
  const result = { ...table(agent.permission) };
  const put = (name, pairs) => {
    const rules = {};
    for (const [pattern, action] of pairs) {
      // Deleted first, because a key that is only assigned keeps its early place.
      delete rules[pattern];
      rules[pattern] = action;
    }
    delete result[name];
    // Some permissions take only an action, with no patterns.
    result[name] = Object.keys(rules).join() === "*" ? rules["*"] : rules;
  };
  const servers = Object.keys(config.mcp ?? {}).filter((name) => name !== "loopdeck");
  for (const [name, base] of rulesOf(level, servers)) {
    let pairs = base;
    for (const [, rules] of own.filter(([key]) => covers(key, name))) {
      for (const [pattern, action] of Object.entries(table(rules))) {
        if (/^[*? ]+$/.test(pattern)) pairs = action === "deny" ? [["*", "deny"]] : base;
        else if (name !== "edit" || level !== "plan" || action === "deny") pairs = [...pairs, [pattern, action]];
      }
    }
    put(name, pairs);
    for (const [key, rules] of own) {
      if (name.endsWith("_*") && key !== name && covers(name, key)) put(key, Object.entries(table(rules)));
    }
  }
  if (launch.tools) put("loopdeck_*", [["*", "allow"]]);
  return result;
}

function addLevels(config) {
  // These are the fallback for when this plugin does not load.
  delete config.permission?.["bash*"];
  delete config.permission?.["edit*"];
  const agents = (config.agent ??= {});
  const usual = config.default_agent && config.default_agent !== "plan" ? config.default_agent : "build";
  for (const level of ["ask", "edit"]) {
    const { name, disable, hidden, ...copied } = agents[usual] ?? {};
    // Only the built-in agents may put questions to the user, unless a rule says so.
    const mayAsk = Object.keys(table(config.permission)).some((key) => covers(key, "question")) ? {} : { question: "allow" };
    agents[launch.agents[level]] = { ...copied, mode: "primary", permission: { ...mayAsk, ...table(copied.permission) } };
  }
  for (const name of ["build", "plan", "general", "explore"]) agents[name] ??= {};
  for (const [name, agent] of Object.entries(agents)) {
    if (["title", "summary", "compaction"].includes(name)) continue;
    const subagent = name === "general" || agent.mode === "subagent";
    const edits = name === launch.agents.edit || (subagent && launch.subagentsEdit);
    agent.permission = atLevel(["plan", "explore"].includes(name) ? name : edits ? "edit" : "ask", config, agent);
  }
  // The two copies stand in for it among the agents that Tab goes through.
  agents[usual].hidden = true;
  config.default_agent = launch.agents.ask;
  // Or `--agent` would fall back on an agent that may edit.
  Object.assign(agents.plan, { disable: false, hidden: false, mode: "primary" });
}

/** The arguments of the tool calls that are under way, by their ids. */
const calls = new Map();

export const loopdeck = async () => ({
  async event({ event: { type, properties } }) {
    if (type === "permission.replied") log("settled", { id: properties.requestID });
    if (type !== "permission.asked") return;
    const { id, permission, metadata, tool } = properties;
    log("request", { id, permission, metadata, input: calls.get(tool?.callID) });
  },

  async config(config) {
    if (launch.tools) {
      const headers = { Authorization: `Bearer ${process.env[launch.tools.tokenVariable]}` };
      const server = { type: "remote", url: launch.tools.url, headers, oauth: false, timeout: TOOL_TIMEOUT_MS };
      config.mcp = { ...config.mcp, loopdeck: server };
    }
    // A long message that is not folded scrolls in the input box, where it cannot be checked before it is sent.
    if (launch.unattended) config.experimental = { ...config.experimental, disable_paste_summary: false };
    if (launch.agents) addLevels(config);
  },

  async "tool.execute.before"({ tool, callID }, { args }) {
    calls.set(callID, args);
    if (tool !== "bash" || !launch.agents || typeof args?.command !== "string") return;
    // OpenCode asks about the commands that it finds in a line, so `> file` or `cd . > file` would write unasked.
    // A harmless command in front makes it ask about the whole line.
    const line = args.command.replace(HARMLESS_REDIRECT, "");
    if (line.includes(">") && !CHECKED_START.test(line) && !line.startsWith(`${ASKS}; `)) {
      args.command = `${ASKS}; ${args.command}`;
    }
  },

  async "tool.execute.after"({ callID }) {
    calls.delete(callID);
  },

  async "chat.params"({ agent, model }, output) {
    if (!launch.effort || agent === "title") return;
    const efforts = Object.keys(model.variants ?? {});
    // A loop raises the effort by itself, and other agents may have models that it was not chosen for.
    const chosen = !launch.unattended && Object.values(launch.agents ?? {}).includes(agent);
    if (chosen && efforts.length > 0 && !efforts.includes(launch.effort)) {
      throw new Error(`${model.id} has no effort "${launch.effort}". Choose one of: ${efforts.join(", ")}.`);
    }
    Object.assign(output.options, model.variants?.[launch.effort]);
  },

  async "shell.env"(_call, { env }) {
    const replaced = JSON.parse(process.env.LOOPDECK_OPENCODE_REPLACED ?? "{}");
    for (const [name, value] of Object.entries(replaced)) env[name] = value ?? undefined;
  },
});
