# Scripted model turns. No model is asked. One ticket never gets an answer that fits.
steps:
  classify:
    - answer: {kind: bug}
  classify[3]:
    - answer: {kind: billing}
  classify[8]:
    - answer: {kind: question}
  classify[17]: [&unfit {answer: {kind: gibberish}}, *unfit, *unfit]
