# Scripted model turns: the second draft passes. No model is asked.
steps:
  polish.1.write:
    - answer: We are thrilled to unveil a new way to export.
  polish.1.critique:
    - answer: {ok: false, advice: Name the format.}
  polish.write:
    - answer: You can now export any report as CSV.
  polish.critique:
    - answer: {ok: true, advice: ''}
