id: fix-test
name: Fix the failing test
version: 1
params_schema:
  type: object
  required: [repo]
  properties:
    repo: {type: string, x-trusted: true, description: The absolute path of a git repository.}
mcp_servers:
  - id: files
    transport: stdio
    command: npx
    args: [--yes, '@modelcontextprotocol/server-filesystem@2026.8.31', '{{ params.repo }}']
    labels: {list_directory: [untrusted], read_text_file: [untrusted]}

steps:
  status:
    description: List what is not committed.
    execution: auto
    command: {argv: [git, status, --porcelain], cwd: &repo '{{ params.repo }}'}
  clean:
    description: Commit nobody else's work.
    execution: guard
    depends_on: [status]
    abort_unless: status.stdout == ''
    abort_message: The repository has changes that are not committed.
  failing:
    description: See the tests fail.
    execution: auto
    depends_on: [clean]
    command:
      argv: &pytest [pytest, -q, -p, 'no:cacheprovider']
      cwd: *repo
      env: &tidy {PYTHONDONTWRITEBYTECODE: 1}
      ok_exit_codes: [1]

  review:
    depends_on: [failing]
    repeat: {max: 3, until: ask.choice == 'approve'}
    steps:
      mend:
        description: Change the code until the tests pass.
        execution: agent
        prompt: |
          Make the tests in {{ params.repo }} pass, and change no test. At first they said:
          {{ failing.stdout | fence }}
          {% if previous %}Your change is in place, but its reviewer says: {{ previous.ask.data.comments | default: '' }}{% endif %}
        tools:
          - files:list_directory
          - files:read_text_file
          # Editing is the job. The server keeps it in the repository, and a person reads the diff.
          - tool: files:edit_file # realm: ignore[UNTRUSTED_FLOW]
            allow: not args.path contains ['.git', 'test_']
        output_schema: {type: object, required: [subject], properties: {subject: {type: string}}}
        check: {argv: *pytest, cwd: *repo, env: *tidy}
        timeout_seconds: 600
      diff:
        description: Get the whole change.
        execution: auto
        depends_on: [mend]
        command: {argv: [git, diff, HEAD], cwd: *repo}
      ask:
        description: Have a person read the change.
        execution: auto
        depends_on: [diff]
        gate:
          message: "{{ mend.subject }}\n\n{{ diff.stdout }}"
          choices: [approve, revise]
          refusals: [revise]
          data_schemas:
            revise: {type: object, required: [comments], properties: {comments: {type: string}}}

  commit:
    description: Commit the change.
    execution: auto
    depends_on: [review]
    command:
      argv: [git, commit, --all, '--message={{ review.mend.subject }}']
      cwd: *repo
