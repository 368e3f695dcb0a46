// Filling the page, and tying its controls to the address.

function tieControl(name, alsoChanged) {
  const input = control(name);
  input.autocomplete = "off"; // or a reload would put back another value than the address has
  input.addEventListener("input", () => choose({ [name]: input.value, ...alsoChanged }));
  watch([name], () => {
    input.value = chosen[name];
    if (input.selectedIndex < 0) input.selectedIndex = 0; // an address may name what this report lacks
  });
}

for (const name of ["sort", "compare"]) {
  control(name).append(...[...figures.values()].map((figure) => new Option(figure.label, figure.name)));
}
for (const name of ["find", "show", "sort", "order"]) tieControl(name, { page: 1 });
for (const name of ["compare", "by"]) tieControl(name, {});
showCounts();
showNotes();
showCharts();
showMethod();
offerGroups();
setUpGallery();
setUpViewer();
addEventListener("popstate", readAddress);
readAddress();
