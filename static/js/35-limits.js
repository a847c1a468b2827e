
// The server counts a field's limit in characters, and maxlength counts UTF-16 units, of which an emoji takes two. So before
// each edit, maxlength becomes the length of as many characters as the server takes.
document.addEventListener("beforeinput", ({ target: field, data }) => {
  if (!field.matches("[maxlength]")) return;
  const limit = Number((field.dataset.characters ??= field.maxLength));
  const kept = field.value.slice(0, field.selectionStart) + field.value.slice(field.selectionEnd);
  const edited = [...(kept + (data ?? "").replaceAll("\r\n", "\n"))];
  const taken = edited.slice(0, limit);
  field.maxLength = limit + taken.filter((character) => character.length > 1).length;
});
