# Scripted model turns. No model is asked, so the brief is the same whatever you answer.
steps:
  research:
    - call: person:ask
      arguments: {question: 'Who will read the brief?'}
    - answer:
        reader: The board
        brief: A heat pump costs more to install than a boiler, and less to run.
