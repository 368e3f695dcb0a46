// Making elements, and writing numbers.

const byId = (id) => document.getElementById(id);
const control = (name) => document.getElementsByName(name)[0];
const count = new Intl.NumberFormat("en").format;
const number = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 }).format;
const exactly = new Intl.NumberFormat("en", { maximumSignificantDigits: 7 }).format;
const byName = new Intl.Collator("en", { numeric: true }).compare;

// Strings become text nodes, so a file name is never read as markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function term(label, value, properties = {}) {
  return element("div", properties, element("dt", {}, label), element("dd", {}, value));
}
