params:
  message: {$json_schema: {type: string, minLength: 1}}
steps:
  classify:
    prompt: |
      Is this customer message a bug report, a question or spam?

      {{ params.message | truncate(4000) | fence }}
    returns: {kind: bug | question | spam}
    # If no answer fits, the customer still gets a reply.
    validation_exhaustion: {threshold: 3, mode: default, default_output: {kind: question}}
  report:
    when: classify.kind == 'bug'
    prompt: |
      Write a bug report from this message. Do not invent steps.

      {{ params.message | truncate(4000) | fence }}
    returns:
      title: {$json_schema: {type: string, maxLength: 80}}
      steps: [string]
  reply:
    when: classify.kind != 'spam'
    prompt: |
      Draft a short reply to this message.
      {% if report is defined %}
      Say that it is filed as "{{ report.title }}".
      {% endif %}
      {{ params.message | truncate(4000) | fence }}
    display: '{{ text }}'
