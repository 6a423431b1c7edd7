"""Flow control: who chose where a call goes, and what it carries there.

`authority` finds the values that aim a call, and `cargo` what it carries. `records` notes, as digests,
what a run was asked (`requests`) and shown (`results`, with `decoding` and `printed` for results that come
as text), and `ledger` keeps those in the store. `verdict` has the rules, and `case` and `listings` answer
its questions.
"""
