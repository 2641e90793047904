// A text box turns CRLF and CR into LF, which changes the tokens. So the box holds each pasted CR
// as the sign ␍, which the user can see and delete. A pasted ␍ gets an invisible selector after it.

const boxed = (text) => text.replaceAll("␍", "␍\ufe0e").replaceAll("\r", "␍");

export const unboxed = (text) => text.replace(/␍\ufe0e?/g, (sign) => (sign[1] ? "␍" : "\r"));

export function keepLineEnds(box) {
  function replaceSelection(text) {
    box.setRangeText(boxed(text), box.selectionStart, box.selectionEnd, "end");
    box.dispatchEvent(new Event("input"));
  }

  function take(event) {
    const text = (event.clipboardData ?? event.dataTransfer).getData("text/plain");
    if (boxed(text) === text) return;
    event.preventDefault();
    replaceSelection(text);
  }

  function give(event) {
    const selected = box.value.slice(box.selectionStart, box.selectionEnd);
    if (unboxed(selected) === selected) return;
    event.preventDefault();
    event.clipboardData.setData("text/plain", unboxed(selected));
    if (event.type === "cut") replaceSelection("");
  }

  for (const type of ["paste", "drop"]) box.addEventListener(type, take);
  for (const type of ["copy", "cut"]) box.addEventListener(type, give);
}
