"""Flow control: where the values that aim a call came from.

`authority` finds those values in a call. `records` notes what a session has been told and shown, as
digests, and `ledger` keeps those in the store. `verdict` compares the two.
"""
