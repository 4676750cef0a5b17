params: {repo: string, number: integer}
services:
  github: {adapter: github}
steps:
  fetch:
    uses_service: github
    operation: get_pr_diff
    input_map: {repo: params.repo, pr_number: params.number}
  review:
    for_each: fetch.files
    where:
      - not item.filename ends_with ['.lock', '-lock.json', '-lock.yaml', 'go.sum']
      - item.patch != ''
    prompt: |
      List the faults that this change to {{ item.filename }} adds, if any. Name the file in each.

      {{ item.patch | truncate(60000) | fence }}
    returns: {findings: [string]}
  summarise:
    prompt: |
      Merge these findings, drop repeats, and write one polite comment. Add none of your own.

      {{ review.results | pluck('findings') | flatten | fence }}
      {%- for file in fetch.files if file.patch == '' %}
      Not reviewed, as GitHub gives no patch for it: {{ file.filename }}. Count that as a finding.
      {%- endfor %}
    returns: {findings: [string], comment: string}
  approve:
    when: len(summarise.findings) > 0
    gate: |-
      {% for file in fetch.files if file.patch == '' -%}
      Not reviewed, as GitHub gives no patch for it: {{ file.filename }}
      {% endfor -%}
      Post this comment?

      {{ summarise.comment }}
  post:
    depends_on: [approve]
    uses_service: github
    service_method: create
    operation: post_comment
    input_map: {repo: params.repo, pr_number: params.number, body: summarise.comment}
outputs:
  findings: summarise.findings
  comment_id: post.id | default(null)
