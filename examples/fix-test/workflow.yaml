params:
  repo: {$json_schema: {type: string, x-trusted: true, description: The absolute path of a git repository.}}
steps:
  status:
    command: {argv: [git, status, --porcelain], cwd: &repo '{{ params.repo }}'}
    sandbox: &git {write: [*repo]}
  clean:
    abort_unless: status.stdout == ''
    abort_message: The repository has changes that are not committed.
  failing:
    depends_on: [clean]
    command: {argv: [pytest, -q], cwd: *repo, ok_exit_codes: [1]}
    # With .git read-only, nothing can be committed behind the diff.
    sandbox: &files {write: [*repo], read: ['{{ params.repo }}/.git']}
  review:
    repeat: {max: 3, until: ask.choice == 'approve'}
    steps:
      mend:
        prompt: |
          Make the tests pass, and change no test. At first they said:
          {{ failing.stdout | fence }}
          {% if previous %}Your change is in place, but its reviewer says: {{ previous.ask.data.comments | default('') }}{% endif %}
        # Editing is the job. The sandbox keeps it in the repository, and a person reads the diff.
        tools: [sandbox:shell, sandbox:read, sandbox:edit] # realm: ignore[UNTRUSTED_FLOW]
        sandbox: *files
        returns: {subject: string}
        check:
          argv: [pytest, -q]
          cwd: *repo
          protect: [tests, 'test_*.py', '*_test.py', conftest.py, 'pytest*', '.pytest.*',
                    sitecustomize.py, pyproject.toml, setup.cfg, tox.ini, .gitignore, '!.pytest_cache/**']
        timeout_seconds: 600
      diff:
        depends_on: [mend]
        command: {argv: [sh, -c, 'git add --all && git diff --cached --text'], cwd: *repo}
        sandbox: *git
      ask:
        gate:
          message: "{{ mend.subject }}\n\n{{ diff.stdout | as_diff }}"
          choices: [approve, revise]
          refusals: [revise]
          data_schemas: {revise: {comments: markdown}}
  commit:
    command:
      argv: [git, commit, '--message={{ review.mend.subject }}']
      cwd: *repo
      env: {GIT_AUTHOR_NAME: fix-test, GIT_COMMITTER_NAME: fix-test, EMAIL: bot@example.com}
    sandbox: *git
