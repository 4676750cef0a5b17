params: {repo: {$json_schema: {type: string, x-trusted: true}}}
steps:
  upgrades:
    for_each: [money, slugs, dates]
    on_item_failure: continue
    let: {tree: '{{ params.repo }}.upgrades/{{ item }}', branch: 'upgrade/{{ item }}'}
    steps:
      kept: {command: [git, -C, &repo '{{ params.repo }}', branch, --list, '{{ branch }}']}
      open:
        when: kept.stdout == ''
        command: [git, -C, *repo, worktree, add, --detach, &tree '{{ tree }}']
        undo: # No sandbox may remove a worktree's .git. This runs nothing that the model wrote.
          command: &rm [git, -C, *repo, worktree, remove, -f, *tree] # realm: ignore[UNTRUSTED_FLOW]
      install:
        depends_on: [open]
        command: [cp, 'packages/{{ item }}.py', '{{ tree }}/vendor/']
        sandbox: {write: [*tree], read: [packages]}
      mend:
        depends_on: [install]
        prompt: vendor/ has a new version of {{ item }}. Mend our code until pytest passes.
        # Editing is the job. The sandbox holds it to this worktree, and nothing is merged.
        tools: [sandbox:shell, sandbox:read, sandbox:edit] # realm: ignore[UNTRUSTED_FLOW]
        sandbox: {write: [*tree]}
        check:
          argv: [pytest, -q]
          cwd: *tree
          protect: [vendor, tests, 'test_*.py', '*_test.py', conftest.py, 'pytest*', '.pytest.*',
                    sitecustomize.py, pyproject.toml, setup.cfg, tox.ini]
      keep:
        depends_on: [mend]
        command:
          argv: [sh, -c, 'git add --all && git commit -m "Upgrade $1" && git branch "$2"',
                 sh, '{{ item }}', '{{ branch }}']
          cwd: *tree
          env: {GIT_AUTHOR_NAME: bot, GIT_COMMITTER_NAME: bot, EMAIL: bot@example.com}
        sandbox: {write: [*tree, '{{ params.repo }}/.git']}
      close: {depends_on: [keep], command: *rm}
    outputs: {branch: branch}
outputs: {branches: upgrades.results | compact | map(attribute='branch') | list}
