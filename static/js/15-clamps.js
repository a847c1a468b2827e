
// A heading or an intent takes only its share of the first screen. One that needs more gets a button that shows it all.
{
  const offerMore = () => {
    for (const text of document.querySelectorAll(".clamped")) text.nextElementSibling.hidden = text.scrollHeight <= text.clientHeight + 1;
  };
  document.addEventListener("click", ({ target }) => {
    if (!target.matches(".show-all")) return;
    const text = target.previousElementSibling;
    text.classList.remove("clamped");
    text.tabIndex = -1;
    text.focus({ preventScroll: true });
    target.hidden = true;
  });
  offerMore();
  document.addEventListener("countersign:changed", offerMore);
  addEventListener("resize", offerMore);
}
