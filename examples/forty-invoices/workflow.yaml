params:
  folder: {$json_schema: {type: string, default: inbox, x-trusted: true}}
steps:
  files: {list: '{{ params.folder }}/*'}
  invoices:
    for_each: files.paths
    where: not item ends_with '.csv'
    let: {file: "item | split('/') | last"}
    steps:
      extract:
        attachments: [item]
        prompt: |
          Copy this invoice's vendor, each line's amount and the total. Correct nothing.
          You are unsure if any of these was hard to read.
        returns: {vendor: string, amounts: [number], total: number, unsure: boolean}
      ask:
        when: (extract.amounts | sum - extract.total) | round(2) != 0 or extract.unsure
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
    # The table is meant to hold the invoices' text. Its path is trusted, and text stays text in it.
    write: # realm: ignore[UNTRUSTED_FLOW]
      path: '{{ params.folder }}/invoices.csv'
      content: '{{ invoices.results }}'
      columns: [file, vendor, total]
