"""The invoice workflow's handlers."""

import json

import realm


def parse_export(params, context):
    try:
        export = json.loads(params["text"])
        return {"lines": export["lines"], "total_cents": export["total_cents"]}
    except (ValueError, KeyError, TypeError) as error:
        raise realm.StepError("The invoice is not a JSON export.") from error


def check_total(params, context):
    invoice = context.resources.get("parse") or context.resources["extract"]
    added = sum(line["cents"] for line in invoice["lines"])
    if added != invoice["total_cents"]:
        raise realm.Abort(f"The lines add up to {added} cents, not {invoice['total_cents']}.")
    return {"total_cents": added, "read_by": "parser" if "parse" in context.resources else "model"}


def summarize(params, context):
    checked = context.resources.get("check")
    line = f"Accepted: {checked['total_cents']} cents." if checked else "Needs a person."
    print(f"Invoice {context.run_id}: {line}")
    return {"line": line}


handlers = {"parse_export": parse_export, "check_total": check_total, "summarize": summarize}
