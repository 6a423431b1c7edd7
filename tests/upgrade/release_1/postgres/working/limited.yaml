defaults: {effect: allow}
limits: {max_calls_per_minute: 3}
state: {"url": "${DATABASE_URL}"}
