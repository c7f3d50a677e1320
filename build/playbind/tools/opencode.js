// Written by `playbind connect`, which overwrites any change. It only passes events to playbind and back.
import { execFile } from "node:child_process";

const SETTINGS = {};

export const Playbind = async ({ client, directory }) => {
  const [program, ...args] = SETTINGS.command;
  const parents = new Map();
  const requests = new Map(); // by session, how many the model has had
  const interrupted = new Set();
  const tell = (message) => client.tui.showToast({ body: { message, variant: "warning" } }).catch(() => {});

  // It never throws, since that would refuse the call.
  async function ask(name, session, fields = {}) {
    if (fields.tool_name && !SETTINGS.tools.includes(fields.tool_name)) return {};
    const seconds = name === "session.idle" ? SETTINGS.secondsAtStop : SETTINGS.seconds;
    const parent = parents.get(session);
    const event = { hook_event_name: name, session_id: parent ?? session, agent_id: parent && session };
    const call = { cwd: directory, reply_id: requests.get(session), ...fields };
    try {
      const output = await new Promise((resolve, reject) => {
        const options = { cwd: directory, timeout: 1000 * seconds };
        const finish = (error, text) => (error ? reject(error) : resolve(text));
        const hook = execFile(program, args, options, finish);
        hook.stdin.on("error", reject).end(JSON.stringify({ ...event, ...call }));
      });
      const answer = JSON.parse(output || "{}");
      if (answer.notice) tell(answer.notice);
      return answer;
    } catch {
      if (fields.is_first && !parent) tell(SETTINGS.missing);
      return {};
    }
  }

  return {
    "chat.params": async ({ sessionID }) => {
      requests.set(sessionID, (requests.get(sessionID) ?? 0) + 1);
    },
    "chat.message": async ({ sessionID }, { message, parts }) => {
      const { text } = await ask("chat.message", sessionID, { is_first: !requests.has(sessionID) });
      const id = `${parts.at(-1)?.id ?? message.id.replace("msg_", "prt_")}0`; // parts are sorted by id
      if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
    },
    "tool.execute.before": async ({ tool, sessionID, callID }, { args }) => {
      const call = { tool_name: tool, tool_input: args, tool_use_id: callID };
      const answer = await ask("tool.execute.before", sessionID, call);
      if (answer.text) throw new Error(answer.text);
      Object.assign(args, answer.args);
    },
    "tool.execute.after": async ({ tool, sessionID, callID, args }, result) => {
      const failure = result.metadata?.exit ? result.output : "";
      const call = { tool_name: tool, tool_input: args, tool_use_id: callID, failure };
      const { text } = await ask("tool.execute.after", sessionID, call);
      if (text) result.output += `\n\n${text}`;
    },
    "experimental.session.compacting": async ({ sessionID }) => {
      await ask("session.compacting", sessionID);
    },
    event: async ({ event: { type, properties } }) => {
      const { sessionID: id, info } = properties ?? {};
      if (type === "session.created" && info.parentID) {
        parents.set(info.id, parents.get(info.parentID) ?? info.parentID);
      }
      if (type === "session.error") interrupted.add(id);
      if (type !== "session.idle" || interrupted.delete(id) || parents.has(id)) return;
      const { text } = await ask(type, id);
      if (text) await client.session.promptAsync({ path: { id }, body: { parts: [{ type: "text", text }] } });
    },
  };
};
