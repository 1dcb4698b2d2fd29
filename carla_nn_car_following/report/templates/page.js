/* Starts whatever this page has, and fits it to the screen. */

const DATA = JSON.parse(byId("data").textContent);

function fitTables() {
  for (const box of document.querySelectorAll(".fitted")) {
    box.classList.remove("cards");
    if (box.scrollWidth <= box.clientWidth) continue;
    const headings = [...box.querySelectorAll("th")].map((heading) => heading.textContent);
    for (const cell of box.querySelectorAll("td")) cell.dataset.label = headings[cell.cellIndex];
    box.classList.add("cards");
  }
}

function filterCases() {
  const wanted = byId("search").value.toLowerCase();
  for (const row of document.querySelectorAll("#cases tbody tr")) {
    const named = row.textContent.toLowerCase().includes(wanted);
    row.hidden = !named || (byId("failures").checked && !row.querySelector(".fail"));
  }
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
