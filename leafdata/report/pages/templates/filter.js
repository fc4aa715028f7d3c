// Shows the cards that fit the four choices, and counts all the errors that do, shown or not.
const form = document.querySelector("#filters");
const counts = JSON.parse(form.dataset.counts);

function update() {
  const fits = (facts) => [...form.elements].every(({ name, value }) => value === "" || facts[name] === value);
  let all = 0;
  for (const section of document.querySelectorAll("section[data-kind]")) {
    const cards = [...section.querySelectorAll("figure")];
    cards.forEach((card) => { card.hidden = !fits(card.dataset); });
    const own = counts.filter((cell) => cell.kind === section.dataset.kind && fits(cell));
    const total = own.reduce((sum, cell) => sum + cell.count, 0);
    const shown = cards.filter((card) => !card.hidden).length;
    section.hidden = total === 0;
    section.querySelector("output").value = `${total.toLocaleString("en")} in all, ${shown} shown`;
    all += total;
  }
  document.querySelector("#fitting").value = all.toLocaleString("en");
}

form.addEventListener("change", update);
update();
