# A coding agent: free inside the project, asked before anything risky.
version: 1

content:
  # Source code is full of addresses that must stay as they are, so only secrets are hidden.
  secrets: {action: redact, stages: [llm_request, tool_result, llm_response]}
  injection: {action: redact, stages: [tool_result]}
  tool_poisoning: true

# Once the agent has read a file or a page, it needs your word to go to an address that
# neither you nor a rule below has named.
flow: {action: ask}

defaults: {effect: allow}
limits: {max_calls_per_minute: 600, max_argument_bytes: 2000000}

# Risky commands (sudo, uploads, forced pushes, recursive deletes) ask, by their score. Routine
# ones do not: a push to the repository's own remote, a plain download, deleting build output.
# With `strong` as high as `deny`, whoever is at the keyboard can answer.
risk: {accept_routine: true, strong: 91}

# Any deny wins, and otherwise the first match. Credentials are refused whatever the rules say.
rules:
  - {capability: filesystem.write, paths: [".git/**"], effect: deny}
  - capability: filesystem.write
    paths: ["./**", "/tmp/**", "~/.claude/plans/**", "~/.claude/projects/*/memory/**", "~/.gemini/tmp/**"]
    effect: allow
  - {capability: filesystem.write, effect: ask}
  - {capability: filesystem.delete, paths: [".git/**"], effect: deny}
  - {capability: filesystem.delete, paths: ["./**", "/tmp/**"], effect: allow, max_risk: 65}
  - {capability: filesystem.delete, effect: ask}
  - capability: network.request
    domains: [localhost, 127.0.0.1, docs.python.org, developer.mozilla.org]
    effect: allow

caps:
  per_run: {tool_calls: 10000, deletes: 200}

# Running the tests again is work. The same call with the same result ten times over is not.
loop:
  max_repeats: 10
  max_read_repeats: 20

# A failing command is ordinary here.
on_tool_error: continue
