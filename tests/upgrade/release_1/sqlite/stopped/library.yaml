audit: {key_env: AUDIT_KEY}
