"""The checks of a bundle that read only the text."""

from handrail.checks.base import LocalCheck
from handrail.checks.local.keywords import KeywordFilter
from handrail.checks.local.pii import ContainsPii
from handrail.checks.local.secret_keys import SecretKeys
from handrail.checks.local.url_filter import UrlFilter

__all__ = ["LOCAL_CHECKS"]

LOCAL_CHECKS: dict[str, type[LocalCheck]] = {
    "Keyword Filter": KeywordFilter,
    "Competitors": KeywordFilter,
    "Secret Keys": SecretKeys,
    "URL Filter": UrlFilter,
    "Contains PII": ContainsPii,
}
