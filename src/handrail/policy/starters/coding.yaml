# A coding agent: free inside the project, asked before anything leaves it.
version: 1

content:
  # Source code is full of addresses that must stay as they are, so only secrets are hidden.
  secrets: {action: redact, stages: [llm_request, tool_result, llm_response]}
  injection: {action: block, stages: [tool_result]}
  tool_poisoning: true

defaults: {effect: ask}
limits: {max_calls_per_minute: 600, max_argument_bytes: 2000000}

rules:
  - {capability: filesystem.read, paths: ["./**", "/tmp/**"], effect: allow}
  - {capability: filesystem.write, paths: [".git/**"], effect: deny}
  - {capability: filesystem.write, paths: ["./**", "/tmp/**"], effect: allow}
  - {capability: filesystem.delete, paths: [".git/**"], effect: deny}
  - {capability: filesystem.delete, paths: ["./**", "/tmp/**"], effect: allow, max_risk: 65}
  # Risky commands (pushes, transfers, sudo, recursive deletes) still ask, by their score.
  - {capability: shell.execute, effect: allow}
  - {capability: repository.write, effect: allow}
  - capability: network.request
    domains: [docs.python.org, developer.mozilla.org, "*.readthedocs.io"]
    effect: allow

caps:
  per_run: {tool_calls: 2000, deletes: 50}

# A failing command is ordinary here.
on_tool_error: continue
