# Handrail's recommended policy.
version: 1

content:
  # The model sees [EMAIL_1]; your application and its tools see the address.
  pii:
    action: redact
    stages: [llm_request, tool_result]

  # Tool arguments are never rewritten. An outbound call that carries a secret is refused.
  secrets:
    action: redact
    stages: [llm_request, tool_result, llm_response]

  # A passage that gives the model orders is cut from a tool result, and the rest is kept.
  injection:
    action: redact
    stages: [tool_result]

  # A tool whose definition carries orders is not offered to the model.
  tool_poisoning: true

  rules:
    # People may say what they like to their own agent, so this is only recorded.
    - id: user_injection
      action: log
      stages: [llm_request]
      detectors: [injection]
      match: {sources: [user]}

# Once the agent has read text that others can write, a call waits for approval if its recipient,
# web address, account or target did not come from the user. List what is always fine under `trust`.
flow:
  action: ask
  trust: []

# The same call is stopped the third time, or the tenth for a read, unless its results change.
loop:
  max_repeats: 3
  max_read_repeats: 10

# A tool that fails costs one call: the model gets the error. Failed verification still halts.
on_tool_error: continue
