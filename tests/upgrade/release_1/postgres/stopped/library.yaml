audit: {key_env: AUDIT_KEY}
state: {"url": "${DATABASE_URL}"}
