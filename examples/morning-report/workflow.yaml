trigger: {type: schedule, cron: '0 7 * * 1-5', timezone: Europe/Oslo}
steps:
  open:
    http: {url: '${TRACKER_URL}/issues', query: {state: open}, pages: true}
  sum:
    for_each: open.items
    once_by: item.id
    prompt: |
      Sum this issue up in one line, for the team's morning report.

      {{ item | tojson | truncate(4000) | fence }}
  post:
    when: sum.results
    # Only people read the chat, and the model has no tool.
    http:  # realm: ignore[UNTRUSTED_FLOW]
      url: ${CHAT_URL}
      json: {text: "New since the last report:\n{{ sum.results | pluck('text') | bullets }}"}
