// The order in which things happen. The page is `aria-busy` until all of it has.

import { say } from "./dom.js";

let nBusy = 0;

async function watched(work) {
  document.body.ariaBusy = ++nBusy > 0;
  try {
    await work();
  } catch (error) {
    say(error.message, true);
    if (error.name !== "Error") reportError(error); // ours, not a refusal
  }
  document.body.ariaBusy = --nBusy > 0;
}

function queue() {
  let last = Promise.resolve();
  const add = (work) => {
    const before = last;
    add.waiting++;
    return (last = watched(() => before.then(work).finally(() => add.waiting--)));
  };
  return Object.assign(add, { waiting: 0, done: () => last });
}

// Every key and click takes its turn here, so that each finds the choice that the one before left.
export const inTurn = queue();

// A correction is made up in its turn, and then waits here, so that the next click need not.
export const saving = queue();

// For drawing: none piles up behind a slow one, and the last call is always carried out.
export function latestOnly(work) {
  let [isRunning, again] = [false, false];
  return () => {
    again = true;
    if (isRunning) return;
    isRunning = true;
    watched(async () => {
      try {
        await null; // so that several calls in a row count as one
        while (again) {
          again = false;
          await work();
        }
      } finally {
        isRunning = false;
      }
    });
  };
}

addEventListener("beforeunload", (event) => saving.waiting && event.preventDefault());
