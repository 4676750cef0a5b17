about: A path is absolute, lies outside the project and its `paths`, or names a dotenv file.
failing: |
  id: notes
  name: Notes
  version: 1
  extensions: /srv/handlers.py
  steps:
    post:
      description: Post it.
      execution: auto
      handler: post
expected: |
  workflow.yaml:4:13: error[INVALID_FILE_PATH]: The path '/srv/handlers.py' is absolute
    4 | extensions: /srv/handlers.py
      |             ^^^^^^^^^^^^^^^^
      = help: Write it relative to the workflow file.
sound: |
  id: notes
  name: Notes
  version: 1
  extensions: ./handlers.py
  steps:
    post:
      description: Post it.
      execution: auto
      handler: post
