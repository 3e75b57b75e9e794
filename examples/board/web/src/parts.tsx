import type { SubmitEvent } from "react";
import type { LabelChip, User } from "./api.gen";

export function Avatar({ user }: { user: User | null }) {
  const name = user?.name ?? "?";
  const hue = [...name].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 360, 0);
  return (
    <span className="avatar" title={name} style={{ background: `oklch(0.56 0.13 ${hue})` }}>
      {name.slice(0, 2)}
    </span>
  );
}

export const Chip = ({ label }: { label: Pick<LabelChip, "name" | "color"> }) => (
  <span className="chip" style={{ color: label.color }}>
    {label.name}
  </span>
);

const timeFormat = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
});

export const When = ({ ms }: { ms: number }) => <time>{ms === 0 ? "sending" : timeFormat.format(ms)}</time>;

/** One line of text, which Enter submits and clears. */
export function Entry({
  label,
  maxLength,
  onEnter,
}: {
  label: string;
  maxLength: number;
  onEnter(text: string): void;
}) {
  function submit(event: SubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    const text = String(new FormData(event.currentTarget).get("text")).trim();
    event.currentTarget.reset();
    if (text) onEnter(text);
  }
  return (
    <form className="entry" onSubmit={submit}>
      <input name="text" aria-label={label} placeholder={`+  ${label}`} maxLength={maxLength} autoComplete="off" />
    </form>
  );
}
