params: {question: string}
steps:
  draft:
    prompt: 'Answer this customer: {{ params.question | fence }}'
  facts:
    uses: shared
    with: {text: draft.text}
  sound:
    abort_unless: len(facts.wrong) == 0
outputs: {text: draft.text}
