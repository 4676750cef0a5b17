id: draft-and-revise
name: Draft and revise
version: 1

params_schema:
  type: object
  additionalProperties: false
  required: [brief]
  properties:
    brief: {type: string}

outputs:
  text: polish.write.text
  passed: polish.converged
  rounds: polish.rounds
  advice: polish.critique.advice

steps:
  polish:
    description: Revise until the critic is content.
    repeat: {max: 3, until: critique.ok == true}
    steps:
      write:
        description: Write or revise the draft.
        execution: agent
        model: cheap
        prompt: |
          Write this: {{ params.brief | fence }}
          {% if previous %}
          Your last draft: {{ previous.write.text }}
          Revise it by this advice: {{ previous.critique.advice }}
          {% endif %}
        output_schema:
          type: object
          additionalProperties: false
          required: [text]
          properties:
            text: {type: string}

      critique:
        description: Judge the draft.
        execution: agent
        depends_on: [write]
        model: strong
        prompt: |
          Is this draft ready to publish? If not, say what to change.

          Brief: {{ params.brief | fence }}
          Draft: {{ write.text | fence }}
        output_schema:
          type: object
          additionalProperties: false
          required: [ok, advice]
          properties:
            ok: {type: boolean}
            advice: {type: string}
