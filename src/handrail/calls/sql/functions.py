"""Built-in functions and pragmas that change nothing. Any other may be a user's own, and write."""

import re
from functools import cache

from sqlglot import Dialect

# sqlglot has a class for most built-in functions. These are common ones that it leaves unnamed.
_COMPUTING = re.compile(
    r"""jsonb?_(?:agg|(?:array|build|each|extract|object|path|group|contains|merge)\w*|tree|set|keys
        |insert|remove|replace|patch|valid|type|typeof|pretty|strip_nulls|(?:un)?quote|length|search
        |(?:to|populate)_record(?:set)?)
    | (?:row|array)_to_json | to_(?:jsonb?|tsvector|tsquery|reg(?:class|type|proc|role)|ascii)
    | array_(?:dims|ndims|lower|upper|fill|positions?|replace) | regexp_(?:match(?:es)?|split_to_\w+)
    | (?:plain|phrase|websearch_)to_tsquery | ts_(?:rank|rank_cd|headline)
    | quote_(?:ident|literal|nullable)
    | make_(?:date|time|timestamp|timestamptz|interval) | justify_(?:days|hours|interval)
    | has_\w+_privilege | pg_(?:stat_)?get_\w+ | pg_\w+_size | pg_\w+_is_(?:visible|updatable) | _pg_\w+
    | (?:obj|col|shobj)_description | acl(?:default|explode) | (?:int[48]|num|ts|tstz|date)range
    | pragma_(?:table|index|foreign_key|database)_\w+
    | st_(?:as(?:text|geojson)|geomfrom\w+|makepoint|x|y|area|length|d?within|contains
        |intersects|setsrid|transform|centroid|buffer|distance\w*|union|intersection|simplify)
    | pg_(?:current_wal|last_wal_(?:receive|replay))_lsn | pg_wal_lsn_diff | inet_(?:server|client)_\w+
    | duckdb_(?:tables|columns|views|schemas|databases|indexes|constraints|settings|functions)
    | list_(?:aggregate|aggr|sum|avg|min|max|extract|slice|unique|position)
    | to(?:startof\w+|date(?:time)?(?:32|64)?|yyyy\w+|(?:u?int|float|decimal)\d+\w*|string|year|month
        |hour|minute|monday|dayof\w+|unixtimestamp) | formatreadable\w+ | uniq(?:exact|combined)?(?:if)?
    | (?:sum|avg|min|max)if | (?:server|column|object)property(?:ex)? | from_iso8601_\w+
    """,
    re.X,
)
_NAMES = frozenset(
    """age all any some array row every cardinality clock_timestamp statement_timestamp
    transaction_timestamp timezone isfinite current_setting current_schemas format_type pg_typeof
    pg_size_pretty pg_backend_pid pg_is_in_recovery pg_postmaster_start_time pg_blocking_pids
    pg_has_role pg_is_other_temp_schema pg_my_temp_schema pg_options_to_table row_security_active
    generate_subscripts num_nulls num_nonnulls octet_length similarity word_similarity setweight
    string_to_table scale gcd lcm host masklen lower_inc upper_inc isempty date time datetime
    julianday unixepoch timediff total printf quote typeof likely unlikely glob like zeroblob
    randomblob changes total_changes last_insert_rowid sqlite_version bm25 highlight snippet
    now adddate subdate addtime subtime timestampadd weekday yearweek makedate maketime sec_to_time
    time_to_sec time_format from_days period_diff unix_timestamp find_in_set field mid strcmp conv
    bin oct crc32 inet_aton inet_ntoa std user found_rows getutcdate sysutcdatetime isdate isnumeric
    datalength patindex quotename replicate str choose object_id object_name schema_name db_name
    col_name sys_context object_definition object_schema_name type_name btrim unaccent
    last_insert_id current_warehouse get_ddl today yesterday arbitrary zeroifnull
    read_csv_auto read_json_auto size""".split()
)
SCHEMA_PRAGMAS = frozenset(
    "table_info table_xinfo table_list index_info index_xinfo index_list foreign_key_list "
    "foreign_key_check integrity_check quick_check database_list collation_list function_list "
    "compile_options show_tables".split()
)
READING_PRAGMAS = frozenset(
    "user_version schema_version foreign_keys journal_mode page_count page_size encoding "
    "freelist_count cache_size synchronous auto_vacuum busy_timeout application_id".split()
)
"""These set a value if they are given one."""


def only_computes(name: str) -> bool:
    return (
        name in _NAMES or bool(_COMPUTING.fullmatch(name)) or name.upper() in _of_other_dialects()
    )


@cache
def _of_other_dialects() -> frozenset[str]:
    dialects = "postgres mysql sqlite tsql bigquery snowflake duckdb trino spark".split()
    return frozenset(
        name for own in dialects for name in Dialect.get_or_raise(own).parser_class.FUNCTIONS
    )
