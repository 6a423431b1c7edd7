"""The MCP proxy. It translates between clients and upstreams; the guard makes every decision.

Messages stay plain JSON throughout, because the SDK's models drop the fields they do not know.

    stdio, http   a client's transport (for HTTP also `exchange`, `streams` and `http_clients`)
    hub           one client's view of all upstreams: `calling`, `catalog`, `resources`, `relay`
    upstream      one server, in whichever revision it speaks, over `pipes` or `remote`
"""
