# A browsing agent: reads the web, keeps files in ./downloads, and can run nothing.
version: 1

content:
  pii: {action: redact, stages: [llm_request, tool_result]}
  secrets: {action: redact, stages: [llm_request, tool_result, llm_response]}
  injection: {action: redact, stages: [tool_result]}
  tool_poisoning: true

flow: {action: ask}

tools:
  # A search engine gets placeholders, not the user's details.
  "*search*": {restore: false}

defaults: {effect: deny}

rules:
  - {capability: network.request, sensitive_data: [credit_card, ssn, iban], effect: deny}
  - {capability: network.request, effect: allow}
  - {capability: filesystem.read, paths: ["downloads/**"], effect: allow}
  - {capability: filesystem.write, paths: ["downloads/**"], effect: allow}
  - {tools: ["*click*", "*type*", "*fill*", "*submit*"], effect: ask}
  - {tools: ["*search*", "*navigate*", "*snapshot*", "*screenshot*", "*scroll*"], effect: allow}

classify:
  read: ["*search*", "*fetch*", "*navigate*", "*snapshot*", "*screenshot*", "*scroll*"]

caps:
  per_run: {tool_calls: 300}

on_tool_error: continue
