id: pr-review
name: Review a pull request, file by file
version: 1

params_schema:
  type: object
  additionalProperties: false
  required: [repo, number]
  properties:
    repo: {type: string}
    number: {type: integer}

services:
  github: {adapter: github}

mcp_servers:
  - id: comments
    transport: stdio
    command: python # needs the mcp package: activate Realm's virtual environment
    args: [server.py]
    env:
      GITHUB_API_URL: ${GITHUB_API_URL}
      GITHUB_TOKEN: ${GITHUB_TOKEN}

outputs:
  findings: summarise.findings
  comment_id: post.id | default(null)

steps:
  fetch:
    description: Fetch the changed files.
    execution: auto
    uses_service: github
    operation: get_pr_diff
    input_map: {repo: params.repo, pr_number: params.number}

  review:
    description: Review one file.
    execution: agent
    depends_on: [fetch]
    for_each: fetch.files
    where:
      - not item.filename ends_with ['.lock', '-lock.json', '-lock.yaml', 'go.sum']
      - item.patch != ''
    prompt: |
      List the faults that this change to {{ item.filename }} adds, if any. Name the file in each.

      {{ item.patch | truncate: 60000 | fence }}
    output_schema:
      type: object
      additionalProperties: false
      required: [findings]
      properties:
        findings: {type: array, items: {type: string}}

  summarise:
    description: Merge the reviews into one comment.
    execution: agent
    depends_on: [review]
    prompt: |
      Merge these findings, drop repeats, and write one polite comment. Add none of your own.

      {{ review.results | pluck: findings | flatten | fence }}
      {%- for file in fetch.files %}{% if file.patch == '' %}
      Not reviewed, as GitHub gives no patch for it: {{ file.filename }}. Count that as a finding.
      {%- endif %}{% endfor %}
    output_schema:
      type: object
      additionalProperties: false
      required: [findings, comment]
      properties:
        findings: {type: array, items: {type: string}}
        comment: {type: string}

  approve:
    description: A person reads the comment.
    execution: auto
    depends_on: [summarise]
    when: len(summarise.findings) > 0
    gate:
      message: |-
        {% for file in fetch.files %}{% if file.patch == '' -%}
        Not reviewed, as GitHub gives no patch for it: {{ file.filename }}
        {% endif %}{% endfor -%}
        Post this comment?

        {{ summarise.comment }}

  post:
    description: Post the approved text.
    execution: auto
    depends_on: [approve]
    tool: comments:add_comment
    input_map:
      repo: params.repo
      number: params.number
      body: summarise.comment
