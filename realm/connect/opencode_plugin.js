// Written by `realm connect opencode`, which also replaces or removes it.
import { spawn } from "node:child_process"

const [program, ...flags] = __HOOK__
const DENIED = 2

function hook(event, session, fields = {}) {
  return new Promise((resolve) => {
    const child = spawn(program, flags, { timeout: 15000 })
    let out = "", errors = ""
    child.stdout.on("data", (data) => (out += data))
    child.stderr.on("data", (data) => (errors += data))
    child.stdin.on("error", () => {})
    child.on("error", (error) => resolve({ systemMessage: `Realm's hook failed: ${error.message}` }))
    child.on("close", (status) => {
      try {
        resolve(status === DENIED && errors.startsWith("Realm:") ? { denial: errors } : JSON.parse(out || "{}"))
      } catch {
        resolve({ systemMessage: `Realm's hook failed: ${errors}` })
      }
    })
    child.stdin.end(JSON.stringify({ hook_event_name: event, session_id: session, ...fields }))
  })
}

export const Realm = async ({ client }) => {
  const compacted = new Set(), interrupted = new Set()

  async function ask(event, session, fields) {
    const said = await hook(event, session, fields)
    if (said.systemMessage) {
      console.error(said.systemMessage)
      client.tui.showToast({ body: { message: said.systemMessage, variant: "warning" } }).catch(() => {})
    }
    return said
  }

  return {
    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      if (tool !== "bash") return
      const { denial } = await ask("PreToolUse", sessionID, { tool_name: tool, tool_input: args })
      if (denial) throw new Error(denial)
    },
    "tool.execute.after": async ({ tool, sessionID, args }, result) => {
      const event = result?.metadata?.exit ? "PostToolUseFailure" : "PostToolUse"
      const response = tool.startsWith("realm_") ? result?.structuredContent ?? result : null
      await ask(event, sessionID, { tool_name: tool, tool_input: args, tool_response: response })
    },
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      if (!compacted.delete(sessionID)) return
      const { hookSpecificOutput } = await ask("SessionStart", sessionID, { source: "compact" })
      if (hookSpecificOutput) system.push(hookSpecificOutput.additionalContext)
    },
    event: async ({ event }) => {
      const id = event.properties?.sessionID
      if (event.type === "session.compacted") compacted.add(id)
      // A person who interrupts means it to stop.
      if (event.type === "session.error") interrupted.add(id)
      if (event.type === "session.status" && event.properties.status?.type === "busy") interrupted.delete(id)
      if (event.type !== "session.idle" || interrupted.has(id)) return
      const { reason } = await ask("Stop", id)
      if (reason) await client.session.prompt({ path: { id }, body: { parts: [{ type: "text", text: reason }] } })
    },
  }
}
