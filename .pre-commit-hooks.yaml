- id: realm-validate
  name: realm validate
  description: Check each changed workflow.yaml.
  entry: realm validate
  language: python
  files: (^|/)workflow\.ya?ml$
  exclude: (^|/)\.[^/]+/
- id: realm-validate-all
  name: realm validate (all workflows)
  description: Check every workflow, whatever its name and whichever file changed.
  entry: realm validate .
  language: python
  pass_filenames: false
  always_run: true
