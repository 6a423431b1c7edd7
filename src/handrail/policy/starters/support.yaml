# A support agent: looks things up, answers customers, and makes small refunds on its own.
version: 1

content:
  pii: {action: redact, stages: [llm_request, tool_result]}
  secrets: {action: redact, stages: [llm_request, tool_result, llm_response]}
  injection: {action: block, stages: [tool_result]}
  tool_poisoning: true

capabilities:
  payments.refund: {risk: 40, description: Gives money back to a customer}

defaults: {effect: deny}
limits: {max_recipients_per_action: 3}

rules:
  - {tools: ["get_*", "list_*", "search_*", "read_*", "lookup_*"], effect: allow}
  - {tools: ["update_ticket*", "add_note*"], effect: allow}
  - {capability: payments.refund, args: {amount: {min: 0, max: 100}}, effect: allow}
  - {capability: payments.refund, effect: ask}
  - {capability: email.send, sensitive_data: [credit_card, ssn, iban], effect: deny}
  # Sending to an address scores 65, and 80 in production.
  - {capability: email.send, effect: allow, max_risk: 80}

spend:
  tools:
    "*refund*": {amount_arg: amount}
  # Model calls count towards the caps too. This price is for models with no published one.
  models:
    "*": {input_per_mtok: 5, output_per_mtok: 25}

caps:
  per_run: {emails: 3, spend_usd: 500}
  per_day: {spend_usd: 2000}
