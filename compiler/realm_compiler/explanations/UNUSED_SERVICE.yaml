about: No step uses a declared service.
failing: |
  id: notes
  name: Notes
  version: 1
  services:
    disk: {adapter: filesystem}
  steps:
    post:
      description: Post it.
      execution: auto
expected: |
  workflow.yaml:5:3: warning[UNUSED_SERVICE]: No step uses the service 'disk'
    5 |   disk: {adapter: filesystem}
      |   ^^^^
      = help: Use it, or remove it.
sound: |
  id: notes
  name: Notes
  version: 1
  services:
    disk: {adapter: filesystem}
  steps:
    post:
      description: Post it.
      execution: auto
      uses_service: disk
