id: release-note
name: A release note that is revised until it is true
version: 1
outputs:
  text: polish.write.text
  checked: polish.converged
steps:
  polish:
    repeat: {max: 3, until: len(facts.wrong) == 0}
    steps:
      write:
        description: Write the note.
        execution: agent
        prompt: |
          Announce the export of reports, in one sentence.
          {% if previous %}Do not claim: {{ previous.facts.wrong | join }}{% endif %}
        output_schema: {type: object, required: [text], properties: {text: {type: string}}}
      facts:
        depends_on: [write]
        uses: shared
        with: {text: write.text}
