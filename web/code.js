// A function's machine code, with what ran of it. It reads what `annotate --format json` writes.

import { button, element, withShare } from "./dom.js";
import { formatCount, formatShare, printable } from "./format.js";

/**
 * @typedef {{address: number, text: string, refers_to?: string, file?: string, line?: number, source?: string, samples?: number}} Instruction
 * @typedef {{address: number, count: number, heat: number, instructions: Instruction[]}} CodeBlock
 * @typedef {{method: string, has_gaps: boolean, address: number, blocks: CodeBlock[], edges: {from: number, to: number, count: number}[]}} Code
 */

const MOST_EDGES_SHOWN = 4;
/** More would hang the browser, so the blocks that did not run go first. */
const MOST_BLOCKS_SHOWN = 3000;

/** @param {Instruction} instruction */
function sourceRow({ file = "", line, source = "" }) {
  const place = `${file.slice(file.lastIndexOf("/") + 1)}:${line}`;
  const text = element(
    "td",
    "left source",
    element("span", "soft", printable(place)),
    `  ${printable(source.trim().replaceAll("\t", " "))}`,
  );
  text.colSpan = 2;
  return element("tr", "", element("td", ""), element("td", ""), element("td", ""), text);
}

/** @param {Code} code */
export function listingOf(code) {
  /** @param {number} address */
  const hex = (address) => `0x${address.toString(16)}`;
  const edges = Map.groupBy(code.edges, (edge) => edge.from);
  const hottest = code.blocks.reduce((most, block) => Math.max(most, block.heat), 0);
  const kept = new Set(
    [...code.blocks].sort((a, b) => b.heat - a.heat).slice(0, MOST_BLOCKS_SHOWN),
  );
  /** @type {Map<number, HTMLElement>} */
  const bodies = new Map();
  /** @param {CodeBlock} block */
  const exitsOf = (block) =>
    (edges.get(block.address) ?? [])
      .sort((a, b) => b.count - a.count)
      .slice(0, MOST_EDGES_SHOWN)
      .map(({ to, count }) =>
        button(`→ ${hex(to)} ${formatShare(count, block.count)}`, () => bodies.get(to)?.focus()),
      );

  for (const block of code.blocks.filter((other) => kept.has(other))) {
    const body = element("tbody", block.count ? "" : "cold");
    body.tabIndex = -1;
    block.instructions.forEach((instruction, at) => {
      const { address, text, refers_to: reference, line, samples } = instruction;
      if (line && block.instructions.findIndex((other) => other.line === line) === at)
        body.append(sourceRow(instruction));
      const count =
        samples === undefined
          ? at === 0 && formatCount(block.count)
          : samples > 0 && formatCount(samples);
      body.append(
        element(
          "tr",
          "",
          withShare(
            element("td", "hot", at === 0 && block.heat > 0 && formatShare(block.heat, 1)),
            block.heat / hottest,
          ),
          element("td", "", count),
          element("td", "soft", hex(address)),
          element(
            "td",
            "left",
            printable(text),
            reference && element("span", "soft", `  ${printable(reference)}`),
          ),
          element("td", "left", ...(at === block.instructions.length - 1 ? exitsOf(block) : [])),
        ),
      );
    });
    bodies.set(block.address, body);
  }
  const ran = code.blocks.filter((block) => block.count).length;
  const summary = [
    code.method === "samples"
      ? `Samples hit ${formatCount(ran)} of ${formatCount(code.blocks.length)} blocks. Heat is a block's share of them.`
      : `${formatCount(ran)} of ${formatCount(code.blocks.length)} blocks ran, counted by ${code.method}. Heat is a block's share of the ${code.method === "counters" ? "bytes" : "instructions"} that ran.`,
    code.has_gaps ? "Some blocks are missing from the trace." : "",
    kept.size < code.blocks.length ? `Only the ${formatCount(kept.size)} hottest are listed.` : "",
  ];
  const widths = element(
    "colgroup",
    "",
    ...["", "", "address", "name", "wide"].map((name) => element("col", name)),
  );
  const titles = [
    "Heat",
    code.method === "samples" ? "Samples" : "Runs",
    "Address",
    "Instruction",
    "Goes on to",
  ];
  const head = element(
    "tr",
    "soft",
    ...titles.map((title, at) => element("td", at > 2 ? "left" : "", title)),
  );
  return [
    element("p", "soft", summary.join(" ")),
    element("table", "", widths, element("thead", "", head), ...bodies.values()),
  ];
}
