"""The URLs of GEO's files, all derived from the configured `geo_url`."""

import re
from urllib.parse import quote, unquote, urlencode

_FTP_ROOT = re.compile(r"^\w+://ftp\.ncbi\.nlm\.nih\.gov/(?:pub/)?geo")
_WEB_ROOT = "https://www.ncbi.nlm.nih.gov/geo"
_SUPPLEMENTARY_PATH = re.compile(r"/(?P<accession>GS[EM]\d+)/suppl/(?P<file_name>[^/]+)$")


def replace_geo_root(url: str, geo_url: str) -> str:
    """Move a URL from SOFT metadata to `geo_url`. SOFT uses FTP, which clusters often block."""
    return _FTP_ROOT.sub(lambda _: geo_url.rstrip("/"), url)


def is_geo_url(url: str, geo_url: str | None) -> bool:
    return geo_url is not None and url.startswith(f"{geo_url.rstrip('/')}/")


def get_fallback_url(url: str, geo_url: str | None) -> str | None:
    """Return the URL of a series' or a sample's supplementary file at GEO's download endpoint.

    NCBI serves that endpoint from its web host. Any other `geo_url` keeps its own host.
    Other files, such as SOFT metadata, have no fallback.
    """
    if not (geo_url and is_geo_url(url, geo_url) and (match := _SUPPLEMENTARY_PATH.search(url))):
        return None
    params = {"acc": match["accession"], "format": "file", "file": unquote(match["file_name"])}
    web_root = _FTP_ROOT.sub(_WEB_ROOT, geo_url.rstrip("/"))
    return f"{web_root}/download/?{urlencode(params, quote_via=quote)}"
