// A click on a heading sorts its table, and a second one reverses it.
document.addEventListener("click", ({ target }) => {
  const heading = target.closest("th");
  if (!heading) return;
  const sign = heading.ariaSort === "ascending" ? -1 : 1, body = heading.closest("table").tBodies[0];
  for (const other of heading.parentNode.children) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const text = row => row.cells[heading.cellIndex].textContent;
  const number = row => parseFloat(text(row).replaceAll(",", ""));
  const order = (a, b) =>
    isNaN(number(a)) - isNaN(number(b)) || sign * (number(a) - number(b) || text(a).localeCompare(text(b)));
  body.append(...[...body.rows].sort(order));
});

// Each plot's link saves the plot.
for (const figure of document.querySelectorAll("figure")) {
  const svg = new XMLSerializer().serializeToString(figure.querySelector("svg"));
  figure.querySelector("a").href = URL.createObjectURL(new Blob([svg], { type: "image/svg+xml" }));
}

// The two menus choose a comparison.
const menus = [...document.querySelectorAll("#why select")];
const compare = () => {
  const view = document.getElementById(["why", ...menus.map(menu => menu.value)].join("-"));
  document.querySelector("#why output").replaceChildren(view?.content.cloneNode(true) ?? "One of the two did not pass.");
};
for (const menu of menus) menu.onchange = compare;
if (menus.length) compare();

// The table of functions shows the first of those whose names hold every word of the filter.
const functions = JSON.parse(document.querySelector("#functions script").textContent);
const filter = document.querySelector("#functions input");
filter.oninput = () => {
  const most = 500, words = filter.value.toLowerCase().split(/\s+/);
  const found = functions.filter(cells => words.every(word => cells.slice(0, 3).join(" ").toLowerCase().includes(word)));
  const table = document.querySelector("#functions table"), headings = [...table.tHead.rows[0].cells];
  table.tBodies[0].replaceChildren();
  for (const heading of headings) heading.ariaSort = null;
  for (const cells of found.slice(0, most)) {
    const row = table.tBodies[0].insertRow();
    cells.forEach((cell, column) => Object.assign(row.insertCell(), { textContent: cell, className: headings[column].className }));
  }
  const cut = found.length > most ? `, of which the ${most} costliest are shown` : "";
  document.querySelector("#functions output").textContent = `${found.length} of ${functions.length}${cut}`;
};
filter.oninput();
