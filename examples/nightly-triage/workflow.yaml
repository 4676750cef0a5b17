steps:
  tickets: {read: tickets.csv, columns: {id: string, text: string}}
  classify:
    for_each: tickets.data
    max_items: 500
    on_item_failure: continue
    prompt: |
      Classify this support ticket.

      {{ item.text | truncate(4000) | fence }}
    returns: {kind: bug | billing | question}
outputs: {tickets: tickets.data, results: classify.results, failures: classify.failures}
