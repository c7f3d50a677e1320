// The tool and the activity of a call, as the address holds them and as the reader chooses them.

import { isSaved } from "answers.js";
import { field } from "dom.js";
import { activitiesOf } from "playbook.js";

export const callerOf = (query) => ({ activity: query.get("activity") ?? "", tool: query.get("tool") ?? "" });

/** `onchange` gets {activity} or {tool}. */
export function callerFields(playbook, { activity, tool }, onchange) {
  // What the address names stays in the list even if it has gone, so that the list tells the truth.
  const options = (none, names, chosen) => [
    ["", none],
    ...[...new Set([...names, chosen])].filter(Boolean).map((name) => [name, name]),
  ];
  const activities = options(
    "None",
    activitiesOf(playbook).map(({ name }) => name),
    activity,
  );
  return [
    field("activity", "Activity", activities, activity, (name) => onchange({ activity: name })),
    field(
      "tool",
      "Agent tool",
      options("Any", playbook.tools, tool),
      tool,
      (name) => onchange({ tool: name }),
      {
        disabled: isSaved() && !tool,
      },
    ),
  ];
}
