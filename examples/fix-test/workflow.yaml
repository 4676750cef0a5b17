params:
  repo: {$json_schema: {type: string, x-trusted: true, description: The absolute path of a git repository.}}
mcp_servers:
  - id: files
    command: npx
    args: [--yes, '@modelcontextprotocol/server-filesystem@2026.8.31', '{{ params.repo }}']
    labels: {list_directory: [untrusted], read_text_file: [untrusted]}
steps:
  status:
    command: {argv: [git, status, --porcelain], cwd: &repo '{{ params.repo }}'}
  clean:
    abort_unless: status.stdout == ''
    abort_message: The repository has changes that are not committed.
  failing:
    depends_on: [clean]
    command:
      argv: &pytest [pytest, -q, -p, 'no:cacheprovider']
      cwd: *repo
      env: &tidy {PYTHONDONTWRITEBYTECODE: 1}
      ok_exit_codes: [1]
  review:
    repeat: {max: 3, until: ask.choice == 'approve'}
    steps:
      mend:
        prompt: |
          Make the tests in {{ params.repo }} pass, and change no test. At first they said:
          {{ failing.stdout | fence }}
          {% if previous %}Your change is in place, but its reviewer says: {{ previous.ask.data.comments | default('') }}{% endif %}
        tools:
          - files:list_directory
          - files:read_text_file
          # Editing is the job. The server keeps it in the repository, and a person reads the diff.
          - tool: files:edit_file # realm: ignore[UNTRUSTED_FLOW]
            allow: not args.path contains ['.git', 'test_']
        returns: {subject: string}
        check: {argv: *pytest, cwd: *repo, env: *tidy}
        timeout_seconds: 600
      diff:
        depends_on: [mend]
        command: {argv: [git, diff, HEAD], cwd: *repo}
      ask:
        gate:
          message: "{{ mend.subject }}\n\n{{ diff.stdout }}"
          choices: [approve, revise]
          refusals: [revise]
          data_schemas: {revise: {comments: string}}
  commit:
    command: {argv: [git, commit, --all, '--message={{ review.mend.subject }}'], cwd: *repo}
