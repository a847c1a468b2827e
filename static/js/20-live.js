
// The server signals that something may have changed, and each page then reads what it needs. A browser allows only
// a few connections to one host, so tabs share a stream where they can. Where they cannot, only those in view have one.
{
  const url = document.querySelector("[data-live]")?.dataset.live;
  if (url) {
    const tabs = new BroadcastChannel(url);
    const hear = (signal) => document.dispatchEvent(new Event(`countersign:${signal}`));
    const tell = (signal) => {
      hear(signal);
      tabs.postMessage(signal);
    };
    tabs.onmessage = ({ data }) => hear(data);

    const reopenAfter = 5000;
    let stream;
    const listen = () => {
      stream?.close();
      if (!navigator.locks && document.hidden) return null;
      stream = new EventSource(url);
      stream.onmessage = () => tell("signal");
      stream.onerror = () => {
        tell("lost");
        if (stream.readyState === EventSource.CLOSED) setTimeout(listen, reopenAfter);
      };
      return new Promise(() => {}); // the lock is this tab's until it closes
    };
    if (navigator.locks) {
      navigator.locks.request(url, listen).catch(() => {}); // it fails if the page is left as its turn comes
    } else {
      document.addEventListener("visibilitychange", listen);
      listen();
    }
  }
}
