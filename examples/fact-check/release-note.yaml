steps:
  polish:
    repeat: {max: 3, until: len(facts.wrong) == 0}
    steps:
      write:
        prompt: |
          Announce the export of reports, in one sentence.
          {% if previous %}Do not claim: {{ previous.facts.wrong | join }}{% endif %}
      facts:
        uses: shared
        with: {text: write.text}
outputs: {text: polish.write.text, checked: polish.converged}
