params: {brief: string}
steps:
  polish:
    repeat: {max: 3, until: critique.ok}
    steps:
      write:
        model: cheap
        prompt: |
          Write this: {{ params.brief | fence }}
          {% if previous %}
          Your last draft: {{ previous.write.text }}
          Revise it by this advice: {{ previous.critique.advice }}
          {% endif %}
      critique:
        model: strong
        prompt: |
          Is this draft ready to publish? If not, say what to change.

          Brief: {{ params.brief | fence }}
          Draft: {{ write.text | fence }}
        returns: {ok: boolean, advice: string}
outputs:
  text: polish.write.text
  passed: polish.converged
  rounds: polish.rounds
  advice: polish.critique.advice
