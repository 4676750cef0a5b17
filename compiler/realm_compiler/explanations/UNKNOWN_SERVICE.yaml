about: '`uses_service` names a service that `services` lacks.'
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
      uses_service: disc
expected: |
  workflow.yaml:10:19: error[UNKNOWN_SERVICE]: Step 'post': uses the service 'disc', which is not in 'services'
    10 |     uses_service: disc
       |                   ^^^^
       = help: Did you mean 'disk'?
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
