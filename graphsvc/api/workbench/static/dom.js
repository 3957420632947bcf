export const queryAll = (selector, root = document) => [...root.querySelectorAll(selector)];

export function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function createButton(label, onclick) {
  return createElement("button", { type: "button", className: "plain", onclick }, label);
}
