id: triage
name: Route a support message
version: 1
params_schema:
  type: object
  additionalProperties: false
  required: [message]
  properties:
    message: {type: string, minLength: 1}
steps:
  classify:
    description: Decide what kind of message this is.
    execution: agent
    prompt: |
      Is this customer message a bug report, a question or spam?

      {{ params.message | truncate: 4000 | fence }}
    output_schema:
      type: object
      additionalProperties: false
      required: [kind]
      properties:
        kind: {type: string, enum: [bug, question, spam]}
    # If no answer fits, the customer still gets a reply.
    validation_exhaustion: {threshold: 3, mode: default, default_output: {kind: question}}
  report:
    description: Write the bug up for the engineers.
    execution: agent
    depends_on: [classify]
    when: classify.kind == 'bug'
    prompt: |
      Write a bug report from this message. Do not invent steps.

      {{ params.message | truncate: 4000 | fence }}
    output_schema:
      type: object
      additionalProperties: false
      required: [title, steps]
      properties:
        title: {type: string, maxLength: 80}
        steps: {type: array, items: {type: string}}
  reply:
    description: Draft the reply to the customer.
    execution: agent
    depends_on: [classify, report]
    trigger_rule: none_failed
    when: classify.kind != 'spam'
    prompt: |
      Draft a short reply to this message.
      {% if report is defined %}
      Say that it is filed as "{{ report.title }}".
      {% endif %}
      {{ params.message | truncate: 4000 | fence }}
    display: '{{ text }}'
    output_schema:
      type: object
      additionalProperties: false
      required: [text]
      properties:
        text: {type: string, minLength: 1}
