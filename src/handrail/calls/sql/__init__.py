"""What the SQL in a call would do. Nothing here does I/O or runs anything.

`arguments` finds the SQL, `lexing` splits it into statements as each database would, `parsing`
gives a statement to sqlglot, and `analysis` adds the statements up. sqlglot is imported only
once there is a statement to parse.

The analysis sees the text alone: not what a view, trigger, rule or stored procedure does.
"""
