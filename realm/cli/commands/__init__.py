"""A module for each command, named as it is typed. Its `main` is loaded when it is called."""

GROUPS = {
    "workflow": "Create, check and register workflows.",
    "run": "Read and manage runs.",
    "event": "Send the events that runs wait for.",
    "key": "Create keys for signing exported runs.",
    "db": "Back up, restore, check and move the store.",
}

COMMANDS = {
    "validate": "Check workflows. Without --probe, nothing is run.",
    "compile": "Show what a workflow's plan can do.",
    "diff": "Name the steps that changed between two workflows, and those that the changes reach.",
    "schema": "Print the JSON Schema of a workflow file, for editors.",
    "explain": "Explain the code of an error or a warning, and the way out.",
    "lsp": "Serve an editor over standard input and output: diagnostics, completion and more.",
    "lock": "Pin the descriptions and schemas of a workflow's tools in realm.lock.",
    "login": "Log in to a tool server that has 'auth: oauth', in a browser.",
    "logout": "Revoke and delete the tokens of 'realm login'.",
    "agent": "Run a workflow with a model until it ends.",
    "eval": "Run cases against workflows and models, and compare how often each passes.",
    "cost": "Add up what model requests cost, by workflow, model or step.",
    "connect": "Set an assistant up for this project: the server, the store and the hooks.",
    "hook": "Hold an assistant to its run. Its client calls this, as 'realm connect' sets up.",
    "mcp": "Serve assistants over standard input and output, until the input closes.",
    "serve": "Serve assistants over HTTP, to callers who have REALM_SERVE_TOKEN.",
    "ui": "See runs and answer their gates in a browser, on this machine only.",
    "listen": "Start runs from webhooks and schedules, take their events, and execute them.",
    "worker": "Execute the runs that Temporal hands out, until SIGTERM.",
    "workflow init": (
        "Create a folder with a workflow that runs, and scripted model turns to try it with."
    ),
    "workflow validate": "Check workflows. Without --probe, nothing is run.",
    "workflow register": "Check a workflow and store it under its id, replacing an earlier copy.",
    "workflow list": "List the registered workflows.",
    "workflow remove": (
        "Unregister a workflow. Its runs stay readable, and open ones can still finish."
    ),
    "workflow forget": "Clear what a workflow remembers: its 'once_by' keys and its 'last_run'.",
    "workflow export": "Write an assistant's plan as a workflow file, and its run as a fixture.",
    "workflow prune": "Unregister the agent-made plans that have not been used for some time.",
    "workflow run": (
        "Run a workflow by typing its answers and choices. Ctrl-C or Ctrl-D keeps the run open."
    ),
    "workflow test": "Run a workflow's fixtures in memory, with no model.",
    "run start": (
        "Create a run and print its id. Workers take it if there are any; nothing runs here."
    ),
    "run list": "List runs, latest change first.",
    "run inspect": "Show a run's record.",
    "run attempts": (
        "List a run's refused answers: their keys and the broken rules, never their values."
    ),
    "run diff": "Compare two runs step by step: status, output hash and duration.",
    "run respond": "Answer a gate, and run the auto steps that become ready.",
    "run advance": "Run the auto steps that are ready, with no model.",
    "run resume": (
        "Reopen a failed or abandoned run. Completed steps are kept, and nothing is executed."
    ),
    "run retry": "Do what a run failed to do, in a new run that takes over the rest of its work.",
    "run abandon": "End an open run without its finalizers. A process that is working on it stops.",
    "run dismiss": "Record that an ended run has been seen to, so it no longer needs attention.",
    "run reclaim": (
        "List claims, and free those whose process is gone. A freed step's effects may repeat."
    ),
    "run drain": "List the pending finalizers of ended runs, and run them.",
    "run cleanup": (
        "Abandon open runs that have been idle, except those at a gate. Their records stay."
    ),
    "run purge": "Delete ended runs for good. Those with pending finalizers stay.",
    "run settle": "Record what became of an interrupted step, on your word. Nothing is executed.",
    "run restart": (
        "Drop a stopped step's conversation, or ask again for an undo. Calls may then be repeated."
    ),
    "run export": "Write a run's plan and events as one self-contained file.",
    "run verify": (
        "Check a record's plan, its hash chain, and that its history is one that the plan allows."
    ),
    "event send": "Store an event, and go on with the run that waits for it.",
    "event list": "List the events that no run has taken.",
    "key create": "Create an Ed25519 key pair for signing exports.",
    "db backup": "Copy the store and its registered workflows to one file. Runs may be live.",
    "db restore": "Bring back from a backup what the store has lost.",
    "db check": "Check the database, every registration and every run's record.",
    "db copy": "Copy a SQLite store into the database of REALM_DATABASE_URL. It can be run again.",
}
