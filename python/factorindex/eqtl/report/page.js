"use strict";
// Rows and loci are lines of text, already escaped as HTML. Only what is on show is parsed.
const element = id => document.getElementById(id);
const rows = element("rows").textContent.split("\n").filter(Boolean);
const loci = element("loci").textContent.split("\n");
const headings = [...element("genes").tHead.rows[0].cells], body = element("genes").tBodies[0];
const cellsOf = row => rows[row].split("<td>").slice(1);
const cell = (row, name) => cellsOf(row)[headings.findIndex(h => h.dataset.name === name)];

// The table

const PAGE = 100;
let order = rows.map((_, row) => row), matches = order, chosen = -1, names;

function showMore() {
  const next = matches.slice(body.rows.length, body.rows.length + PAGE);
  const line = row => `<tr tabindex="0" data-row="${row}" class="${row === chosen ? "chosen" : ""}">${rows[row]}`;
  body.insertAdjacentHTML("beforeend", next.map(line).join(""));
}

// What a search reads: a row's text, and the named variants of its credible sets.
function searchable(row) {
  const own = cellsOf(row).filter((_, k) => headings[k].dataset.kind === "text");
  const sets = loci[row] ? JSON.parse(loci[row]).sets : [];
  return ["", ...own, ...sets.flatMap(set => set[1]), ""].join("\n").toLowerCase();
}

const index = () => names ??= rows.map((_, row) => searchable(row));

function refresh() {
  const entities = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&#x27;" };
  const wanted = element("find").value.trim().toLowerCase().replace(/[&<>"']/g, c => entities[c]);
  matches = order;
  if (wanted) {
    index();
    const found = order.filter(row => names[row].includes(wanted));
    const exact = row => names[row].includes(`\n${wanted}\n`);
    matches = [...found.filter(exact), ...found.filter(row => !exact(row))];
  }
  element("count").textContent = `${matches.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")}`;
  body.replaceChildren();
  element("list").scrollTop = 0;
  showMore();
  choose(matches[0]);
}

function sortBy(heading, column) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  headings.forEach(each => each.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const texts = rows.map((_, row) => cellsOf(row)[column]);
  const numbers = texts.map(text => Number(text.replaceAll(",", "")));
  const collator = new Intl.Collator("en", { numeric: true });
  const compare = heading.dataset.kind === "number"
    ? (a, b) => numbers[a] - numbers[b]
    : (a, b) => collator.compare(texts[a], texts[b]);
  order.sort((a, b) => !texts[a] - !texts[b] || sign * compare(a, b));
  refresh();
}

function choose(row) {
  chosen = row;
  for (const line of body.rows) line.classList.toggle("chosen", Number(line.dataset.row) === row);
  element("gene").innerHTML = row === undefined ? "" : describe(row);
}

// One gene

const LD = ["#27408b", "#6db8e0", "#3aa655", "#f2a531", "#d7301f"];
const SETS = ["#7b2d8e", "#00796b", "#a5620a", "#d81b8c", "#111111", "#5c6bc0", "#827717", "#795548", "#607d8b", "#b71c1c"];
const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

// Records of `width` numbers from 0 to 4095, each written as two digits.
function unpack(text, width) {
  const number = k => 64 * DIGITS.indexOf(text[2 * k]) + DIGITS.indexOf(text[2 * k + 1]);
  const record = (_, i) => Array.from({ length: width }, (_, k) => number(i * width + k));
  return Array.from({ length: text.length / 2 / width }, record);
}

const scale = (low, high, from, to) => value => from + (to - from) * (value - low) / (high - low || 1);
const label = (x, y, text, anchor = "middle") => `<text x="${x}" y="${y}" text-anchor="${anchor}">${text}</text>`;
const upright = (x, y, text) => `<g transform="translate(${x} ${y}) rotate(-90)">${label(0, 0, text)}</g>`;
const line = (x1, y1, x2, y2, more = "") => `<path d="M${x1} ${y1}L${x2} ${y2}" stroke="#566270" ${more}/>`;
const dot = (x, y, r, more) => `<circle cx="${x}" cy="${y}" r="${r}" ${more}/>`;
const diamond = (x, y) => `<path d="M${x} ${y - 7}l7 7l-7 7l-7 -7z" fill="#d7301f" stroke="#111"/>`;

function ticks(low, high, count) {
  const rough = (high - low || 1) / count, unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find(factor => factor * unit >= rough), values = [];
  for (let k = Math.ceil(low / step); k * step <= high; k++) values.push(Number((k * step).toPrecision(12)));
  return values;
}

function upAxis(x, y, low, high, values, title) {
  const marks = values.map(value => line(x - 4, y(value), x, y(value)) + label(x - 7, y(value) + 4, value, "end"));
  return line(x, y(low), x, y(high)) + marks.join("") + upright(14, (y(low) + y(high)) / 2, title);
}

function drawLocus({ span: [first, last, top], gene, lead, line: threshold, points, sets }, chrom) {
  const [left, right, floor, base] = [58, 850, sets.length ? 255 : 340, 340];
  const [low, high] = [Math.min(first, gene[0]), Math.max(last, gene[1])];
  const x = scale(low, high, left + 10, right - 10), across = value => x(first + (last - first) * value / 4095);
  const ceiling = 1.05 * Math.max(top, threshold), y = scale(0, ceiling, floor, 32), pip = scale(0, 1, base, 275);
  const parts = [
    `<rect x="${x(gene[0])}" y="32" width="${x(gene[1]) - x(gene[0])}" height="${base - 32}" fill="#eef1f4"/>`,
    line(x(gene[0]), 32, x(gene[0]), base, 'stroke-dasharray="2 3"'),
    upAxis(left, y, 0, ceiling, ticks(0, ceiling, 6), "−log₁₀ p"),
    line(left, floor, right, floor), line(left, base, right, base),
    ...ticks(low, high, 7).map(pos => line(x(pos), base, x(pos), base + 4) + label(x(pos), base + 18, pos / 1e6)),
    label((left + right) / 2, base + 38, `Position on ${chrom} (Mb)`),
    label(left, 16, "r² with the lead", "start"),
    ...LD.map((colour, k) => dot(180 + 72 * k, 12, 4, `fill="${colour}"`) + label(188 + 72 * k, 16, `${k / 5}–${(k + 1) / 5}`, "start")),
    diamond(560, 12), label(572, 16, "Lead", "start"),
    line(625, 4, 625, 20, 'stroke-dasharray="2 3"'), label(632, 16, "Start site", "start"),
  ];
  if (threshold !== null) {
    const dashed = 'stroke-dasharray="6 4"';
    parts.push(line(left, y(threshold), right, y(threshold), dashed), line(712, 12, 738, 12, dashed), label(744, 16, "Threshold", "start"));
  }
  for (const [place, rest] of unpack(points, 2).sort((a, b) => a[1] % 8 - b[1] % 8)) {
    parts.push(dot(across(place), y((rest >> 3) * top / 511), 3, `fill="${LD[rest % 8]}" opacity=".8"`));
  }
  sets.forEach(([members, named], k) => unpack(members, 3).forEach(([place, height, chance], i) => {
    const ring = dot(across(place), y(height * top / 4095), 5.5, `fill="transparent" stroke="${SETS[k]}" stroke-width="1.5"`);
    const title = `${named[i] ?? "A variant"} of set ${k + 1}, pip ${(chance / 4095).toFixed(3)}`;
    parts.push(`<g><title>${title}</title>${ring}${dot(across(place), pip(chance / 4095), 3.5, `fill="${SETS[k]}"`)}</g>`);
  }));
  if (sets.length) parts.push(upAxis(left, pip, 0, 1, [0, 0.5, 1], "pip"));
  parts.push(diamond(x(lead[0]), y(lead[1])));
  return `<svg class="locus" viewBox="0 0 860 385" role="img" aria-label="Nominal p-values by position">${parts.join("")}</svg>`;
}

function drawBoxes({ boxes, alleles: [ref, alt] }) {
  const values = boxes.flatMap(box => box.slice(2)), [least, most] = [Math.min(...values), Math.max(...values)];
  const [low, high] = [least - 0.05 * (most - least), most + 0.05 * (most - least)];
  const y = scale(low, high, 340, 32), x = genotype => 115 + 88 * genotype;
  const parts = [upAxis(66, y, low, high, ticks(low, high, 7), "Expression, given the covariates"), line(66, 340, 335, 340)];
  for (const [genotype, n, q05, q25, median, q75, q95] of boxes) {
    const at = x(genotype), name = [`${ref}/${ref}`, `${ref}/${alt}`, `${alt}/${alt}`][genotype];
    parts.push(
      line(at, y(q05), at, y(q95)),
      `<rect x="${at - 26}" y="${y(q75)}" width="52" height="${y(q25) - y(q75)}" fill="#dce9f9" stroke="#1f5fa8"/>`,
      line(at - 26, y(median), at + 26, y(median), 'stroke-width="2.5"'),
      label(at, 358, name), label(at, 378, `n = ${n}`),
    );
  }
  parts.push(label(200, 16, "By the lead; whiskers at 5% and 95%"));
  return `<svg class="boxes" viewBox="0 0 340 385" role="img" aria-label="Expression by genotype">${parts.join("")}</svg>`;
}

function listSets(sets) {
  const hasFolds = sets.some(set => set[7] !== null);
  const within = (value, error) => value === null ? "" : `${value} ± ${error}`;
  const lines = sets.map(([members, named, size, purity, slope, slopeError, p, fold, foldError], k) => {
    const chances = unpack(members, 3).map(member => (member[2] / 4095).toFixed(member[2] < 41 ? 3 : 2));
    const shown = named.slice(0, 12).map((name, i) => `${name} (${chances[i]})`);
    const rest = size > shown.length ? ` and ${size - shown.length} more` : "";
    const cells = [size, purity, within(slope, slopeError), p < 0.001 ? p.toExponential(1) : p];
    if (hasFolds) cells.push(within(fold, foldError));
    return `<tr><td style="color:${SETS[k]}">◯ ${k + 1}<td class="members">${shown.join(", ")}${rest}<td>${cells.join("<td>")}`;
  });
  const titles = ["Set", "Likeliest variants (pip)", "Size", "Least r²", "Slope ± SE", "p"];
  if (hasFolds) titles.push("log₂ fold change ± SE");
  return `<div class="scroll"><table><tr><th>${titles.join("<th>")}${lines.join("")}</table></div>
    <p class="note">Each set holds a causal variant with 95% probability, and pip is the probability that a variant is causal.
    Slopes and p-values are those of each set's first variant, given the other sets.</p>`;
}

function describe(row) {
  const title = `<h3>${cell(row, "phenotype_id")}</h3>`;
  if (!loci[row]) return `${title}<p class="note">${element("gene").dataset.absent}</p>`;
  const locus = JSON.parse(loci[row]);
  const none = "No credible set: the evidence is spread over variants that are not in LD.";
  return `${title}<p class="note">Lead ${cell(row, "variant_id")}, q-value ${cell(row, "qval")}. Points that would overlap are left out.</p>
    <div class="pictures">${drawLocus(locus, cell(row, "chrom"))}${drawBoxes(locus)}</div>
    ${locus.sets.length ? listSets(locus.sets) : `<p class="note">${none}</p>`}`;
}

element("find").oninput = refresh;
element("list").onscroll = ({ target }) => {
  if (target.scrollTop + 2 * target.clientHeight > target.scrollHeight) showMore();
};
headings.forEach((heading, column) => heading.onclick = () => sortBy(heading, column));
body.onclick = body.onkeydown = event => {
  const picked = event.target.closest("tr");
  if (picked && (event.type === "click" || event.key === "Enter")) choose(Number(picked.dataset.row));
};
refresh();
setTimeout(index, 100);
