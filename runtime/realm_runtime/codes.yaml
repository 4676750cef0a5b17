# For each code of codes.py: one sentence on what it means, and then the way out.
ADAPTER_NOT_PROVIDED: A check found that the project has no adapter that a service names. Add it to an extension or to realm.yaml.
ADAPTER_OP_UNSUPPORTED: The adapter lacks the step's method or operation. Set `service_method` and `operation` to ones that it has.
ADAPTER_VALIDATION_FAILED: The adapter cannot use the step's config or parameters. Correct `config` or `input_map`.
API_KEY_MISSING: The variable with the provider's API key is not set. Set it, or use `--provider script`.
ARGUMENT_REFUSED: A value for a command, a tool server or a `bind` is missing, holds a NUL, or would pass for an option. Put a literal `--` before it or correct the value, and start a new run.
ATTACHMENT_CHANGED: An attached file is not what it was when the step began. Put it back, or restart the step.
ATTACHMENT_REFUSED: An attachment is missing, outside the allowed folders, past a limit, or of a kind that the model does not take. No request was made. Mend the file or choose another model, then continue the run.
BATCH_CANCELLED: Someone cancelled the run's batch at the provider, so the run stopped. Continuing the run takes what was answered, and sends the rest again.
BATCH_IN_DOUBT: It is not known whether the provider has a batch, so it is not sent again. Continue the run to look again, or use the printed `realm run restart` if it has none.
BATCH_NOT_CANCELLED: The run has ended, but its batch could not be cancelled. Mend the cause, such as a missing key, and use the printed command.
BATCH_REFUSED: The provider refused a whole batch, and nothing was billed. Mend what it names, or continue with `--no-batch`.
BATCH_UNSUPPORTED: This provider or this run cannot use batches. Pass `--no-batch`, or set `batch` to false on the model's alias.
BUDGET_EXHAUSTED: The next request could pass the run's limit on cost or tokens, so it was not sent. Continue the run with a higher `--max-cost` or `--max-tokens`.
BUFFER_FULL: A step's trace would hold too many entries or bytes, so nothing was added. Send fewer, or answer the step.
BYTES_REPLACED: A warning that a command printed bytes that are not UTF-8, and that U+FFFD stands in for them. Such text is not passed to a step that could write it back. Convert it first, as with `iconv`.
CALLS_NOT_RECORDED: An assistant made more calls of its own in one step than Realm records. The later ones are not on the record.
CALL_REFUSED: A tool call breaks a rule of its step, so it was not made. Keep to the rule that the message names.
CANNOT_LISTEN: A server cannot take its address. Choose another host or port, or stop what holds it.
CASE_INVALID: A case of `realm eval` is faulty, and nothing was run. Correct the line that the message names.
CHECK_FAILED: The step's `check` did not pass, so the answer was refused. Mend what its output shows, and answer again.
CLIENT_SETTINGS_INVALID: One of the client's files cannot be parsed, or `realm connect` cannot merge its settings into it. No file was changed. Mend what it names, and run it again.
COMMAND_CANNOT_START: A command or a check lacks its program, its folder or a variable. Nothing was run or refused, so provide it and go on.
COMMAND_FAILED: A command ended with an exit code that is not in `ok_exit_codes`, or by a signal. Mend the cause, then resume the run.
COMMAND_LEFT_PROCESSES: A command or a check ended while processes that it had started were running, and Realm ended them with their work perhaps half done. Check what they did, end the script with `wait`, and run it again.
COMMAND_OUTPUT_UNUSABLE: A command printed too much for a step that reads it, or no JSON under `parse`. Check what it did, and have it print less or write a file.
CONDITION_UNDECIDABLE: A test met a missing value, unlike types or a hidden secret, so its step failed. Give the value a type in a schema, or test it with `!= null` first, and start a new run.
CONTEXT_CLEARED: A warning that a model was no longer sent old tool results, or a tool's images. They stay on the record. Use a model with a larger window, or have tools return less.
CONVERSATION_LOST: A stopped conversation was kept off the record, and its tool calls may have taken effect. Check what they did, then settle or restart the step.
CONVERSATION_RESTARTED: A warning that a step starts over, as its conversation was kept off the record. It had had no effect, so there is nothing to do.
DRIVE_INTERRUPTED: The process was stopped while it held the step, or the server is stopping. Continue the run; if a call was in flight, first check what it did.
ENCODING_ASSUMED: A warning that an attached file is not UTF-8, and was read as Windows-1252. Give the step an `encoding` to choose.
ENGINE_ADAPTER_FAILED: An adapter failed, or does not know the operation. Mend the cause that the message names, then resume the run.
ENGINE_ADAPTER_NOT_REGISTERED: This process lacks the step's adapter, so the step waits. Add it to an extension or to realm.yaml, then continue the run.
ENGINE_DISPATCH_UNAVAILABLE: Temporal cannot be reached. Check the `REALM_TEMPORAL_*` settings and the server, then retry.
ENGINE_HANDLER_FAILED: A handler raised an error, or returned no JSON object. Mend the cause, then resume the run.
ENGINE_HANDLER_NOT_REGISTERED: This process lacks the step's handler, so the step waits. Add it to an extension or to realm.yaml, then continue the run.
ENGINE_INTERNAL: Realm met a fault of its own. Please report it; `REALM_DEBUG=1` shows where it happened.
ENGINE_STORE_FAILED: The store, a backup or a temporary file cannot be read or written. Check space and permissions, or restore a backup if it is damaged.
ENGINE_STORE_TOO_NEW: A newer Realm wrote the store, which was left as it is. Upgrade Realm.
ENGINE_STORE_UNAVAILABLE: PostgreSQL cannot be reached or written for now. Retry, but look at the run first if the write may have been stored.
EVENT_KEY_INVALID: An event's key, or that of a `wait_for`, is not a number or 1 to 1,000 characters of text. Use a value that names one thing.
EVENT_NOT_AWAITED: The step stopped waiting for its event, as another step had failed the run. Mend that step, then resume or retry the run.
EVENT_UNKNOWN: No workflow waits for an event of this name, or several do. Check the name, or say whose it is with --workflow or --run-id.
EXTENSION_DUPLICATE: Two extension files define the same name. Rename one.
EXTENSION_EMPTY: A warning that an extension file defines nothing for Realm. Add a module-level dict, such as `handlers`.
EXTENSION_ID_MISMATCH: A warning that an object's `id` is not the name under which it is registered. Use the registered name in workflows.
EXTENSION_INVALID: An extension's table, factory or object has the wrong shape. Correct what the message names.
EXTENSION_LOAD_FAILED: Project code cannot be found or imported, or raised an error while loading. Correct it, or install what it imports.
EXTENSION_OVERRIDES_BUILT_IN: A warning that the project's code takes the name of a built-in. Rename it to keep both.
EXTENSION_SENTINEL: A warning that a check used a stand-in for a secret that is not set. Set the secret for a full check.
FILE_CONTENT_INVALID: A file is not in the format of its ending, or a value cannot be written in that format. Mend what the message names, then resume the run.
FILE_ERROR: A file or folder that the command needs is missing, unusable or already there. Check the path, or name another.
FILE_MISSING: A `read` step's file, or a `list` step's folder, is not there. A path starts at the workflow's folder. Provide it, then resume the run.
FILE_TOO_LARGE: A file, a table or a listing passes a limit. Split it.
FIXTURE_FAILED: A fixture made the step fail, or a fixture or case has no entry for it. If that was not meant, add the entry that the message shows.
FIXTURE_GATE_UNANSWERED: A fixture or case reached a gate or a held call, and states no answer. Add one under `gate_responses`.
FOR_EACH_ELEMENT_FAILED: More elements failed than the step allows, or all did. Resume the run, which keeps completed elements; `on_item_failure` can let a step go on.
FOR_EACH_NOT_A_LIST: The path in `for_each` gives no list. Make the step before it require that list, and start a new run.
FOR_EACH_TOO_LARGE: The elements ran, but their results together pass the limit on their size. Have each give less, or split the list over several runs.
FOR_EACH_TOO_MANY: The step has more elements than `max_items`. Raise it or narrow `where`, and start a new run.
GATE_MESSAGE_UNRESOLVABLE: A gate stays shut, as its message cannot be rendered whole. Give the expression a `default`, or make the schema require the value.
GATE_NOT_YOURS: An assistant tried to answer a gate, which is a question for a person. Answer it in a terminal of your own, or in `realm ui`.
HANDLER_NOT_PROVIDED: A check found that the project has no handler that a step names. Add it to an extension or to realm.yaml.
INPUT_TOO_LARGE: A step's `input_map` makes more than the limit allows. Map less, and start a new run.
INTERRUPTED: A signal, such as Ctrl-C, stopped the command. Go on with the command that it prints.
KEY_UNUSABLE: A signing key is not in the right form, or its file already exists. `realm key create` makes a pair; sign with the key, and verify with its .pub file.
MCP_CONNECTION_FAILED: A tool server cannot be started or reached, or went away. Check its entry in `mcp_servers` and its variables, then continue the run.
MCP_LOGIN_FAILED: A login or a logout did not succeed. Mend what the message names, and try again.
MCP_LOGIN_NEEDED: A tool server needs a person to log in, or to open a page. Use the printed `realm login` or address, then continue the run.
MCP_TOOL_FAILED: The call of a tool step failed or gave an error. Mend the cause, then resume the run.
MCP_TOOL_NOT_FOUND: The server does not offer a tool that a step names. Mend the server and continue, or correct the name and start a new run.
MCP_TOOL_UNUSABLE: The server describes the tool with an input schema that MCP does not allow. Correct it in the server, or use another tool.
MODEL_ALIAS_UNBOUND: A step's `model` alias stands for no model. Pass `--model-alias`, or add it under `models` in realm.yaml.
MODEL_FELL_BACK: A warning that a step went on with its alias's `fallback`, as its own model was out of service. Check that provider's status.
MODEL_MISSING: No model is named for the provider. Pass `--model NAME`.
MODEL_NO_ANSWER: The model's reply was not one JSON object and nothing else, even when it was asked again. Have the prompt ask for the object alone, or use another model.
MODEL_REPLY_UNUSABLE: The model's reply was cut off, refused or garbled, so none of it was used. Continue the run to ask again, after a cut-off with a higher `--max-output-tokens`.
MODEL_REQUEST_FAILED: A model request failed, and `details.kind` says how. Mend the cause, such as the key or the quota, then continue the run.
MODEL_TIMEOUT: No whole reply came in time. Raise `--llm-timeout` or the step's `llm_timeout_seconds`, or try again later.
MODEL_UNPRICED: A limit cannot be held, as a model's price or a request's usage is not known. Use `--no-limits`, with `--max-tokens` if only the price is missing.
NETWORK_UNREACHABLE: An adapter cannot connect to its service, or lost the connection. Check the address, proxy and certificates, and whether a write arrived.
NOTIFY_UNUSABLE: Apprise does not know a URL under `notify` in realm.yaml. Write it in one of Apprise's forms, such as jsons://HOST/PATH.
NOT_REUSED: In a dry run, why a step would not be taken over. It needs no action.
PARAM_UNKNOWN: A param is a near miss of one that the workflow declares or reads, so no run was started. Spell it as the message says, or declare it in `params_schema` if it is another param.
PLATFORM_UNSUPPORTED: On Windows, Realm only validates and compiles. Run it under WSL.
PRECONDITION_FAILED: A step is blocked by a false precondition, and what that tests cannot change. Settle the step as failed, or abandon the run.
PROJECT_CHANGED: A variable or an entry of realm.yaml differs from what the run began with, or its code changed after a person was asked. Set it back, or continue the run with `--accept-changes`.
PROJECT_CODE_CHANGED: A warning that the project's code has changed since the run began. The run goes on with the new code.
PROJECT_MISMATCH: The workflow's id is registered by another project. Use another id, name the workflow's file, or register it with `--replace`.
PROJECT_NOT_HERE: This process does not have the run's project. Continue the run with `--project` and the project's folder.
PROMPT_DROPPED: A server's count of tokens shows that it dropped part of the prompt, so its reply was not used. Raise its window, as with `OLLAMA_CONTEXT_LENGTH`, state it as the alias's `context_window`, and continue the run.
PROMPT_NOT_READ: An assistant answered a step whose task is too long for one reply, and had not fetched all its pages. Nothing was recorded. It reads them with `read_page`, and answers again.
PROMPT_REDACTED: A warning that a secret was hidden in a prompt. If it is no secret, name it in `REALM_NOT_SECRET`.
PROMPT_TOO_LARGE: Rendering a prompt passes a limit. Put less into it, as with the `truncate` filter, and start a new run.
PROTECTS_NOTHING: No file fits a check's `protect`, so it only keeps such files from being added. Write the patterns from the check's `cwd`.
PROVIDER_MODULE_INVALID: The provider `module` has no file, or the file has nothing to call. Pass `--provider-module` a file that defines `complete` or `provider`.
PROVIDER_SETTING_INVALID: A provider's key, address or option is malformed, or does not go with that provider. Correct or unset it.
RECORD_INVALID: An exported record is incomplete, altered or impossible. Do not rely on it; export it again, or get it from a backup.
REDACTED_ARGUMENT: A call was not made, or a run has no result, as a value holds the placeholder of something hidden or cut. Exempt a value that is no secret, or set `allow_redacted` on the step.
REDO_NEEDED: Under reuse, an effect would be made again, or would rest on a result that may be out of date. Continue the run with `--keep STEP` or `--redo STEP`.
REPEAT_NOT_CONVERGED: A loop used all its rounds, and its `until` never held. Raise `max`, or test its `converged` in a later step.
REPLIES_CUT_OFF: To fit the run's limit, a batch's replies got a lower cap, which cut some off. They are paid for and asked for again. Raise `--max-cost`, or set `max_output_tokens`.
RESOURCE_FETCH_FAILED: The filesystem adapter cannot read the file as text. Check its path, size and permissions.
RESULT_CUT: A warning that a note stands for part of a tool's result, which was too long or not text. Ask the tool for less if that part matters.
REUSE_REFUSED: A run cannot take work from that run. Name a run of the same workflow that no process is working on, and steps that the workflow has.
ROW_INVALID: A row of a table misfits its header or `columns`, or has a date or a number that could mean two things. Mend the row or say how it is meant, then run again.
RUN_RESTORED: The run came from a backup, and may have gone further since. Each effect that it has yet to make waits until you say whether it was made.
RUN_TIMEOUT: The run did not end within its `limits.timeout`. Raise that and reuse the run, or go on with `realm run retry`.
SANDBOX_BLOCKED: A sandbox kept a file or a host from its program, stopped it at a limit, or undid what it had planted. If the program should have that, add what the hint names.
SANDBOX_UNAVAILABLE: This machine cannot confine a program, so it was not run. Install bubblewrap or allow user namespaces, then continue the run.
SCRIPT_INVALID: The provider `script` was given no file. Pass `--script FILE`.
SECRET_RECORDED: A warning that a declared secret was in a value that is recorded as given. Rotate the secret, and purge the run.
SECRET_REFERENCE_INVALID: A reference to a secret in realm.yaml is malformed or misplaced. Correct it as the message says.
SECRET_UNRESOLVED: A secret or a variable that realm.yaml uses is not set. Set it in one of the places that the message lists.
SERVICE_AUTH_FAILED: Slack refused the webhook's credentials. Replace the webhook's address, then resume the run.
SERVICE_HTTP_4XX: The service refused the request with a 4xx status. Check the step's parameters and the credentials.
SERVICE_HTTP_5XX: The service answered with a 5xx status. Try again once it is back, after checking whether a write took effect.
SERVICE_NOT_FOUND: Slack's webhook or channel is gone. Use another webhook, then resume the run.
SERVICE_RATE_LIMITED: The service is limiting the rate of requests. Wait and resume the run; `retry` and `rate_limit` make a step wait by itself.
SERVICE_RESPONSE_INVALID: The service's reply is not one that the adapter can use. Check `base_url`, or try again.
SETTING_NOT_SENT: A warning that the model has no such setting, as newer Claude models have no `temperature`. Remove it from the step or the alias.
SETTLED_AS_FAILED: An operator settled the step as failed, for the reason in the message. If that failed the run, resume it to try again.
SIGNATURE_INVALID: The bundle has no signature that this key verifies. Check the key, or ask for a bundle exported with `--sign`.
STATE_BLOCKED: The gate does not exist or is closed, so the answer was not recorded. Read the run's state for its open gates.
STATE_CLAIM_LOST: This process no longer holds the step, so its result was not recorded. Continue the run; if the machine often stalls, raise `REALM_LEASE_SECONDS`.
STATE_CLAIM_STALE: A step was interrupted and may have taken effect. Check what it did, then use `realm run settle` or `realm run reclaim`.
STATE_IDEMPOTENCY_KEY_MISMATCH: This idempotency key belongs to a run with other params, or of another project. Use that run, or start with another key.
STATE_IDEMPOTENCY_KEY_USED: A run that has ended, or has been purged, owns this idempotency key. Use that run, or start with another key.
STATE_RUN_ALREADY_ACTIVE: An open run owns this idempotency key. Use that run, or start with another key.
STATE_RUN_AMBIGUOUS: Several run ids start with this prefix. Give more of the id.
STATE_RUN_BUSY: Another writer held the store too long, and nothing was written. Retry in a moment.
STATE_RUN_NOT_FOUND: The store has no such run. See `realm run list`, and check `REALM_HOME` or `REALM_DATABASE_URL`.
STATE_RUN_TERMINAL: The run has already ended. Start a new one, or resume it if it failed or was abandoned.
STATE_RUN_UNREADABLE: The run's record is damaged, or a newer Realm wrote it. Upgrade Realm, or restore a backup.
STATE_SNAPSHOT_MISMATCH: The run changed during a write, or differs between two stores in a copy. Try the write again; for a copy, purge the unwanted run first.
STATE_STEP_ALREADY_CLAIMED: Another process is working on the step. Let it finish, or stop it and continue the run.
STATE_STEP_ALREADY_SETTLED: The step has already completed, failed or been skipped. Read the run's state for what is ready.
STATE_STEP_NOT_ELIGIBLE: The step is not ready, or takes no answer. Read the run's state for what is ready.
STATE_TRANSITION_DENIED: The run's state does not allow this operation. `realm run inspect` shows the ways on.
STATE_WORKFLOW_NOT_FOUND: No workflow is registered under this id. Check the id, or register the workflow.
STATE_WORKFLOW_UNREADABLE: A workflow's registration cannot be read. Register it again, or remove it with `realm workflow remove`.
STEP_ABORTED: An adapter gave up its call, as the step was cancelled. See why the run stopped.
STEP_CUT_OFF: The step was under way when the run was aborted or timed out, so it may have taken effect. Check what it did.
STEP_DECLINED: The model said that the step cannot be done, and `details.reason` says why. Mend that, then resume the run.
STEP_NOT_FOUND: The workflow has no step of this name. Check the spelling; an element is named like `review[3]`.
STEP_RETRY_EXHAUSTED: The step has spent the attempts or the time that `retry` allows. Mend the last error, then resume the run.
STEP_TIMEOUT: A call outlasted the step's time limit, and a write may still have taken effect. Check what it did before you resume, or raise `timeout_seconds`.
TOOL_CHANGED: A tool's description or schemas differ from its pin in realm.lock. If you trust the change, run `realm lock`.
TOOL_LOCK_UNUSABLE: The file realm.lock is damaged or cannot be written. Restore it from version control, or delete it and run `realm lock`.
TOOL_NOT_PINNED: The folder's realm.lock has no pin of this tool for the workflow. Run `realm lock`, and review what it adds.
TOOL_SCHEMA_UNUSABLE: A tool has an input schema that no provider would take. Correct it in the server, or use another tool.
TOOL_TIMED_OUT: A warning that a model's call got no result in time, and may still have taken effect. Raise the step's `tool_timeout`.
TRIGGER_UNUSABLE: The listener has no trigger to serve, or one has an unusable path or secret. Correct the trigger, or set its secret where the listener runs.
UNKNOWN_PROVIDER: There is no provider of this name. Pass `--provider` one of those that the message lists.
USAGE: The command's arguments or settings are wrong, or do not go together. See its `--help`.
VALIDATION_ACTOR_INVALID: The name for the record is empty, too long or has control characters. Give a short, plain name.
VALIDATION_ARGUMENTS: An MCP call names an unknown tool, or has wrong arguments. Correct it and call again.
VALIDATION_BATCH_ITEMS: Some items of a batch have invalid params, so no run was created. Correct those listed, and send the batch again.
VALIDATION_BATCH_TOO_LARGE: A batch has more items than `max_items`, so no run was created. Send fewer, or raise it.
VALIDATION_EXHAUSTED: The step failed, as its schema refused too many answers. Make the prompt and the schema agree, or resume the run to try again.
VALIDATION_INPUT_SCHEMA: Params, an answer, a step's input or a gate's choice is not what the workflow allows. Correct and resend it; an auto step's input needs a new run.
VALIDATION_OUTPUT_SCHEMA: A step's output does not fit its `output_schema`. Correct the answer, or make the step's result and its schema agree.
VALIDATION_SETTING_INVALID: A setting, such as a `REALM_*` variable, has a value that cannot be used. Correct or unset it.
VALIDATION_TRACE_SCHEMA: A step's trace does not fit its `trace_schema`. Correct the trace, and send the answer again.
VALIDATION_VALUE_INVALID: A value is missing, too large, too deep or not plain JSON. Send what the message asks for.
VALIDATION_WORKFLOW_SCHEMA: A workflow sent over MCP does not compile. Correct the errors listed, and send it again.
VALUE_MISSING: A prompt or a map lacks a value, so its step failed before any call. Supply it, declare it as optional in its schema, or give it a `default` or a `$first`.
VALUE_REDACTED: A warning that a secret was hidden in a tool's result, an error or a model's words. If it is no secret, name it in `REALM_NOT_SECRET`.
