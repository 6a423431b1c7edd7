# A support agent: looks things up, answers customers, and makes small refunds on its own.
version: 1

content:
  pii: {action: redact, stages: [llm_request, tool_result]}
  secrets: {action: redact, stages: [llm_request, tool_result, llm_response]}
  injection: {action: redact, stages: [tool_result]}
  tool_poisoning: true

flow: {action: ask}

capabilities:
  payments.refund: {risk: 40, description: Gives money back to a customer}

defaults: {effect: deny}
limits: {max_recipients_per_action: 3}

rules:
  # Look-ups, without the likes of get_and_delete_user and search_index_delete.
  - tools: ["get_*", "list_*", "search_*", "read_*", "lookup_*",
            "!*_and_*", "!*_or_*", "!*_then_*",
            "!*_delete", "!*_remove", "!*_destroy", "!*_drop", "!*_purge", "!*_clear", "!*_reset",
            "!*_create", "!*_add", "!*_update", "!*_edit", "!*_replace", "!*_cancel", "!*_send"]
    effect: allow
  - {tools: ["update_ticket*", "add_note*"], effect: allow}
  - {capability: payments.refund, args: {amount: {min: 0, max: 100}}, effect: allow}
  - {capability: payments.refund, effect: ask}
  - {capability: email.send, sensitive_data: [credit_card, ssn, iban], effect: deny}
  # Sending to an address scores 65, and 80 in production.
  - {capability: email.send, effect: allow, max_risk: 80}

spend:
  tools:
    # The first match sets the price, and looking a refund up moves no money.
    "get_*refund*": {fixed_usd: 0}
    "list_*refund*": {fixed_usd: 0}
    "search_*refund*": {fixed_usd: 0}
    "read_*refund*": {fixed_usd: 0}
    "lookup_*refund*": {fixed_usd: 0}
    "*refund*": {amount_arg: amount}
  # Model calls count towards the caps too. This price is for models with no published one.
  models:
    "*": {input_per_mtok: 5, output_per_mtok: 25}

caps:
  per_run: {emails: 3, spend_usd: 500}
  per_day: {spend_usd: 2000}

# A tool that fails costs one call: the model gets the error. Failed verification still halts.
on_tool_error: continue
