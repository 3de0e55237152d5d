"""The console of `celltaxa run`, or of `snakemake --logger celltaxa`.

Snakemake finds a plugin by the name of a top-level package, and imports it at every start. So this
package is separate from celltaxa, and does not import it.
"""

from snakemake_logger_plugin_celltaxa.handler import LogHandler

__all__ = ["LogHandler"]
