content:
  pii: {action: redact, stages: [llm_request, tool_result]}
  secrets: {action: redact, stages: [llm_request, tool_result, llm_response]}
mode: enforce
proxy: {wait_ms: 60000}
upstreams:
  - {name: files, command: "${PYTHON}", args: [-S, "${UPSTREAM}", files], cwd: .}
state: {"url": "${DATABASE_URL}", "vaults": "memory"}
