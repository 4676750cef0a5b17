about: A required key is absent. Some keys are required only beside another.
failing: |
  steps:
    save:
      write: {content: Done.}
expected: |
  workflow.yaml:3:5: error[MISSING_KEY]: Step 'save': missing required key 'write.path'
    3 |     write: {content: Done.}
      |     ^^^^^
      = help: Add 'path'. It is the file, relative to the workflow. A template.
sound: |
  steps:
    save:
      write: {path: notes.txt, content: Done.}
