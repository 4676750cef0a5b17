id: pull-request-review
name: Review a pull request
version: 1
params_schema:
  type: object
  additionalProperties: false
  required: [repo, number]
  properties:
    repo: {type: string}
    number: {type: integer}
services:
  github:
    adapter: github
    rate_limit: {requests_per_second: 2}
steps:
  diff:
    description: Fetch the change.
    execution: auto
    uses_service: github
    operation: get_pr_diff
    input_map: {repo: run.params.repo, pr_number: run.params.number}
    idempotent: true
    timeout_seconds: 30
    retry: {max_attempts: 3, base_delay_ms: 1000}
  security:
    description: Look for security faults.
    execution: agent
    depends_on: [diff]
    prompt: |
      List the security faults that this change adds, if any.

      {{ context.resources.diff.diff_text | truncate: 60000 }}
    output_schema: &findings
      type: object
      additionalProperties: false
      required: [findings]
      properties:
        findings: {type: array, items: {type: string}}
  coverage:
    description: Look for behaviour that has no test.
    execution: agent
    depends_on: [diff]
    prompt: |
      List the behaviour that this change adds without a test, if any.

      {{ context.resources.diff.diff_text | truncate: 60000 }}
    output_schema: *findings
  comment:
    description: Write one polite review comment from these findings.
    execution: agent
    depends_on: [security, coverage]
    when: len(security.findings) > 0 or len(coverage.findings) > 0
    output_schema:
      type: object
      additionalProperties: false
      required: [body]
      properties:
        body: {type: string, minLength: 1}
    trust: human_confirmed
    gate:
      choices: [post, discard]
      message: "Post this comment?\n\n{{ context.resources.comment.body }}"
  post:
    description: Post the comment.
    execution: auto
    depends_on: [comment]
    when: comment.choice == 'post'
    uses_service: github
    service_method: create
    operation: post_comment
    input_map:
      repo: run.params.repo
      pr_number: run.params.number
      body: context.resources.comment.body
