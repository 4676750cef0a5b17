id: forty-invoices
name: Forty invoices
version: 1
params_schema:
  type: object
  properties:
    folder: {type: string, default: inbox, x-trusted: true}
mcp_servers:
  - id: files
    transport: stdio
    command: npx
    args: [--yes, '@modelcontextprotocol/server-filesystem@2026.8.31', '{{ params.folder }}']

steps:
  list:
    description: List the files.
    execution: auto
    command: {argv: [ls], cwd: '{{ params.folder }}', parse: lines}

  invoices:
    depends_on: [list]
    for_each: list.data
    where: not file ends_with '.csv'
    as: file
    steps:
      extract:
        description: Extract its fields.
        execution: agent
        attachments: ['{{ params.folder }}/{{ file }}']
        prompt: Copy this invoice's vendor, each line's amount and the total. Correct nothing.
        output_schema: {$ref: invoice.schema.json}
      sums:
        description: Add up the lines.
        execution: auto
        depends_on: [extract]
        output_map:
          gap: (extract.amounts | sum - extract.total) | abs | round(2)
      ask:
        description: Ask a person, if in doubt.
        execution: auto
        depends_on: [sums]
        when: sums.gap > 0 or extract.unsure
        gate:
          message: '{{ file }} was read as {{ extract | tojson }}. Is that right?'
          choices: [accept, correct]
          refusals: []
          data_schemas:
            correct:
              type: object
              minProperties: 1
              additionalProperties: false
              properties: {vendor: {type: string}, total: {type: number}}
    outputs:
      file: file
      vendor: ask.data.vendor | default(extract.vendor)
      total: ask.data.total | default(extract.total)

  save:
    description: Write the table.
    execution: auto
    depends_on: [invoices]
    # The table is meant to hold the invoices' text. Its path is fixed, and `csv` keeps text as text.
    tool: files:write_file # realm: ignore[UNTRUSTED_FLOW]
    idempotent: true
    input_map:
      path: {$literal: invoices.csv}
      content: |-
        file,vendor,total
        {% for row in invoices.results %}{{ [row.file, row.vendor, row.total] | csv }}
        {% endfor %}
