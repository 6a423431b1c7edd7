defaults: {effect: allow}
limits: {max_calls_per_minute: 3}
