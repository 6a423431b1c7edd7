content:
  pii: {action: redact, stages: [llm_request, tool_result]}
  secrets: {action: redact, stages: [llm_request, tool_result, llm_response]}
flow: {action: ask}
approval: {tools: [refund]}
state: {"url": "${DATABASE_URL}"}
