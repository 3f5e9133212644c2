// Decides whether a shell command is covered by an allow-list of prefixes.
// Only a plain subset of the shell is understood. Anything else is asked about, so a gap here costs a question.

/** Redirections that write no file. */
const HARMLESS_REDIRECT = /^(?:[12]?>&[12]|[12&]?> ?\/dev\/null)(?=$|[ \t\n;|&])/;
const SEPARATOR = /^(?:&&|\|\||[;|\n])/;
const WORD_PART = /^(?:'([^']*)'|"([^"$`\\!]*)"|([\p{L}\p{N}_@%+=:,./^~*?[\]-]+))/u;

const READERS = ["pwd", "ls", "cat", "grep", "head", "tail", "wc", "git status", "git diff", "git log", "git show"];
/** Makes git write a file or start a program, or is a pattern that could expand to such a flag. */
const NOT_READING = /^--(?:ou|ext)|[*?[]/;

/** The words of each simple command, or undefined when the line expands, redirects, nests or detaches anything. */
export function simpleCommands(line: string): string[][] | undefined {
  const commands: string[][] = [[]];
  let inWord = false;
  for (let rest = line; rest; ) {
    const words = commands[commands.length - 1];
    let found: RegExpExecArray | null;
    if ((found = /^[ \t]+/.exec(rest)) || (!inWord && (found = HARMLESS_REDIRECT.exec(rest)))) {
      inWord = false;
    } else if ((found = SEPARATOR.exec(rest))) {
      commands.push([]);
      inWord = false;
    } else if ((found = WORD_PART.exec(rest))) {
      words.push((inWord ? words.pop() : "") + (found[1] ?? found[2] ?? found[3]));
      inWord = true;
    } else {
      return undefined;
    }
    rest = rest.slice(found[0].length);
  }
  return commands.filter((words) => words.length > 0);
}

function startsWith(words: string[], prefix: string[]): boolean {
  return prefix.every((word, index) => words[index] === word);
}

function onlyReads(words: string[]): boolean {
  return READERS.some((reader) => startsWith(words, reader.split(" "))) && !words.some((word) => NOT_READING.test(word));
}

/** Every part of a compound command has to be covered by itself. An entry that is compound covers only its own text. */
export function isAllowed(line: string, allow: string[], isInside: (path: string) => boolean): boolean {
  if (allow.some((entry) => entry.trim() === line.trim())) return true;
  const prefixes = allow.map(simpleCommands).flatMap((parsed) => (parsed?.length === 1 ? parsed : []));
  const staysHere = ([name, path, ...more]: string[]) =>
    name === "cd" && more.length === 0 && /^[\w./][^*?[]*$/.test(path ?? "") && !path.includes("..") && isInside(path);
  const covered = (words: string[], index: number) =>
    (index === 0 && staysHere(words)) || onlyReads(words) || prefixes.some((prefix) => startsWith(words, prefix));
  return simpleCommands(line)?.every(covered) ?? false;
}
