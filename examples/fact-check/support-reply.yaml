id: support-reply
name: A reply that is stopped unless it is true
version: 1
outputs:
  text: draft.text
steps:
  draft:
    description: Draft the reply.
    execution: agent
    prompt: 'Answer this customer: {{ params.question | fence }}'
    output_schema: {type: object, required: [text], properties: {text: {type: string}}}
  facts:
    depends_on: [draft]
    uses: shared
    with: {text: draft.text}
  sound:
    description: Let nothing untrue through.
    execution: guard
    depends_on: [facts]
    abort_unless: len(facts.wrong) == 0
