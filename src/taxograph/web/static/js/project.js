// The latest state of the project, which the server is polled for.

import { getJson } from "./api.js";

export const project = {};
/** Dispatches "update" after each poll. */
export const projectEvents = new EventTarget();

export async function refreshProject() {
  Object.assign(project, await getJson("/api/state"));
  projectEvents.dispatchEvent(new Event("update"));
}

export function isScreening() {
  return project.task === "screening";
}
