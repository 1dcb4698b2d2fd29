/* Starts whatever this page has, and fits it to the screen. */

const DATA = JSON.parse(byId("data").textContent);
const PHONE = matchMedia("(max-width: 600px)");

/** A table that is too wide gets smaller type, and scrolls if it still is. On a phone each row becomes a card. */
function fitTables() {
  for (const box of document.querySelectorAll(".fitted")) {
    box.classList.remove("cards", "tight");
    if (box.scrollWidth <= box.clientWidth) continue;
    const headings = [...box.querySelectorAll("th")].map((heading) => heading.textContent);
    for (const cell of box.querySelectorAll("td")) cell.dataset.label = headings[cell.cellIndex];
    box.classList.add(PHONE.matches ? "cards" : "tight");
  }
}

/** A row stays if its name and its causes of failure hold every word of the search. */
function filterCases() {
  const [search, failuresOnly] = [byId("search").value.trim(), byId("failures").checked];
  const rows = [...document.querySelectorAll("#cases tbody tr")];
  for (const row of rows) {
    const text = [...row.querySelectorAll("td:first-child span, small")].map((each) => each.textContent).join(" ");
    const named = search.toLowerCase().split(/\s+/).every((word) => text.toLowerCase().includes(word));
    row.hidden = !named || (failuresOnly && !row.querySelector(".fail"));
  }
  byId("no-match").hidden = rows.some((row) => !row.hidden);
  byId("no-match").textContent = search ? `No ${failuresOnly ? "failed " : ""}case matches “${search}”.` : "No case failed.";
}

fitTables();
byId("cases")?.addEventListener("input", filterCases);
const drawings = DATA.charts.map((chart) => new Chart(byId("more-charts"), chart));
drawings.forEach((each) => each.draw());
if (DATA.replays.length) drawings.push(new Player(DATA));
addEventListener("resize", () => {
  fitTables();
  drawings.forEach((each) => each.draw());
});
