content:
  pii: {action: redact, stages: [llm_request, tool_result]}
  secrets: {action: redact, stages: [llm_request, tool_result, llm_response]}
  rules:
    - {id: code_name, action: approve, detectors: [{kind: keywords, words: [blue heron]}]}
flow: {action: ask}
approval: {tools: [refund]}
defaults: {effect: allow}
capabilities:
  ops.restart: {risk: 10}
  ops.scale: {risk: 10}
  ops.deploy: {risk: 10}
  ops.rotate: {risk: 80}
tools:
  restart_service: {capability: ops.restart}
  scale_service: {capability: ops.scale}
  scale_queue: {capability: ops.scale}
  deploy_site: {capability: ops.deploy}
  deploy_docs: {capability: ops.deploy}
  rotate_keys: {capability: ops.rotate}
rules:
  - {tools: ["restart_*", "scale_*", "deploy_*"], effect: ask}
counters: {tickets: [create_ticket]}
caps: {per_run: {tickets: 3}, per_day: {tickets: 4}}
state: {"url": "${DATABASE_URL}", "vaults": "stored"}
