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
    args: [--yes, '@modelcontextprotocol/server-filesystem@2026.8.31', '{{ run.params.folder }}']

steps:
  list:
    description: List the files.
    execution: auto
    command: {argv: [ls], cwd: '{{ run.params.folder }}', parse: lines}

  invoices:
    depends_on: [list]
    for_each: context.resources.list.data
    where: not file ends_with '.csv'
    as: file
    steps:
      extract:
        description: Extract its fields.
        execution: agent
        attachments: [{$template: '{{ run.params.folder }}/{{ file }}'}]
        prompt: Copy this invoice's vendor, each line's amount and the total. Correct nothing.
        output_schema: {$ref: invoice.schema.json}
      sums:
        description: Add up the lines.
        execution: auto
        depends_on: [extract]
        output_map:
          gap: {$template: '{{ (context.resources.extract.amounts | sum - context.resources.extract.total) | abs | round(2) > 0 }}'}
      ask:
        description: Ask a person, if in doubt.
        execution: auto
        depends_on: [sums]
        when: sums.gap == 'true' or extract.unsure
        gate:
          message: '{{ file }} was read as {{ context.resources.extract | tojson }}. Is that right?'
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
      vendor: {$first: [context.resources.ask.data.vendor, context.resources.extract.vendor]}
      total: {$first: [context.resources.ask.data.total, context.resources.extract.total]}

  save:
    description: Write the table.
    execution: auto
    depends_on: [invoices]
    # The table is meant to hold the invoices' text. Its path is fixed, and `csv` keeps text as text.
    tool: files:write_file # realm: ignore[UNTRUSTED_FLOW]
    idempotent: true
    input_map:
      path: {$literal: invoices.csv}
      content:
        $template: |-
          file,vendor,total
          {% for row in context.resources.invoices.results %}{{ [row.file, row.vendor, row.total] | csv }}
          {% endfor %}
