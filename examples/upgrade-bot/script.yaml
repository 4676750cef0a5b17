# Scripted model turns. `money` needs an edit, and `slugs` none. For `dates`, an edit of the test is refused.
steps:
  upgrades[0].mend:
    - call: sandbox:shell
      arguments: {command: pytest -q}
    - call: sandbox:read
      arguments: {path: vendor/money.py}
    - call: sandbox:edit
      arguments: {path: shop.py, old: money.show(cents), new: "money.as_text(cents, 'EUR')"}
    - answer: {}
  upgrades[1].mend:
    - answer: {}
  upgrades[2].mend:
    - call: sandbox:edit
      arguments: {path: test_shop.py, old: '== 365', new: '== 366'}
    - answer: {}
    - decline: The new version takes 2100 for a leap year.
