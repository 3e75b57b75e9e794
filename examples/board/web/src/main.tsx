import { EddyProvider } from "eddy-client/react";
import { StrictMode, useSyncExternalStore } from "react";
import { createRoot } from "react-dom/client";
import { client, notice, session } from "./client";
import { predictWrites } from "./optimistic";
import { SignIn } from "./SignIn";
import { Workspace } from "./Workspace";

function App() {
  const signedIn = useSyncExternalStore(session.subscribe, session.get);
  const message = useSyncExternalStore(notice.subscribe, notice.get);
  return (
    <>
      {signedIn ? <Workspace key={signedIn.user._id} me={signedIn.user} /> : <SignIn />}
      {message && (
        <div className="toast" role="alert">
          {message}
          <button type="button" aria-label="Dismiss" onClick={() => notice.set(null)}>
            ×
          </button>
        </div>
      )}
    </>
  );
}

predictWrites(client, () => session.get()?.user ?? null);
// Browsers offer service workers only over HTTPS and on loopback.
void navigator.serviceWorker?.register("/worker.js");
createRoot(document.getElementById("root") as HTMLElement).render(
  <StrictMode>
    <EddyProvider client={client}>
      <App />
    </EddyProvider>
  </StrictMode>,
);
