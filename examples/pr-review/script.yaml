# Scripted model turns. No model is asked, but GitHub is really called.
steps:
  review:
    - answer: {findings: []}
  review[0]:
    - answer: {findings: ['db.py: the name is joined into SQL.']}
  summarise:
    - answer:
        findings: ['db.py: the name is joined into SQL.']
        comment: |
          In `db.py`, please pass "name" as a parameter — it is joined into SQL.

          The {{ placeholder }} & <b>tags</b> in the template are fine.
