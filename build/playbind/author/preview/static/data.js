// Where snapshots come from: packed into a saved page, or from the server.

const PAUSE_MS = 250;
const PATIENCE_MS = 2000;

export function unpack(base64) {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length).map((_, at) => binary.charCodeAt(at));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/**
 * Asking often is cheap on loopback, and holds no connection open for each tab. `onStatus` hears "live",
 * "offline", "expired" once another server has the port, or "stalled" for a server that takes the request
 * and says nothing, as a suspended one does.
 */
export async function follow(onSnapshot, onStatus) {
  let etag = "";
  for (;;) {
    let snapshot = null;
    let status = "offline";
    const patience = setTimeout(() => onStatus("stalled"), PATIENCE_MS);
    try {
      const reply = await fetch("snapshot.json", { headers: { "If-None-Match": etag }, cache: "no-store" });
      if (reply.status === 200) {
        snapshot = await reply.json();
        etag = reply.headers.get("ETag");
      }
      if (reply.status < 400) status = "live";
      if (reply.status === 403) status = "expired";
    } catch {
      // The server has stopped. The page stays as it is.
    }
    clearTimeout(patience);
    onStatus(status);
    // Apart from this loop, so that an error in drawing one snapshot cannot stop the next.
    if (snapshot) queueMicrotask(() => onSnapshot(snapshot));
    await new Promise((wake) => setTimeout(wake, status === "live" ? PAUSE_MS : 4 * PAUSE_MS));
  }
}
