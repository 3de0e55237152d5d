# celltaxa: reproduce SCAFG and BMSF, and classify your own cells. See config/README.md.

from snakemake.sourcecache import LocalGitFile
from snakemake.utils import min_version

min_version("9.27")

# Work around two bugs of Snakemake 9.27 in a module from `gitfile()`.
if isinstance(workflow.current_basedir, LocalGitFile):
    # Includes from the root directory get a leading slash, and git does not find them.
    if not workflow.current_basedir.path:
        workflow.included_stack[-1].path = "./Snakefile"
    # Once an output exists, it passes a script's path to `join` as an object, and fails.
    LocalGitFile.join = lambda self, path, join=LocalGitFile.join: join(self, str(path))

# The working directory's config overrides the defaults. In a checkout they are the same file.
if os.path.exists("config/config.yaml"):

    configfile: "config/config.yaml"


wildcard_constraints:
    dataset=r"[^/]+",
    sample=r"[^/]+",
    run=r"[^/]+",
    split=r"random|hold_out|transfer|splits",


include: "workflow/rules/common.smk"
include: "workflow/rules/cells.smk"
include: "workflow/rules/cohorts.smk"
include: "workflow/rules/scafg.smk"
include: "workflow/rules/comparison.smk"
include: "workflow/rules/cell_results.smk"
include: "workflow/rules/neurons.smk"
include: "workflow/rules/bmsf.smk"
include: "workflow/rules/own_methods.smk"
include: "workflow/rules/report.smk"


report: "workflow/report/workflow.rst"


onerror:
    datasets = cells.datasets + cohorts.datasets + neurons.datasets
    logger.error(advice.format_failure_advice(log, datasets))


rule all:
    default_target: True
    input:
        rules.report_page.output.page,
        RESULTS,
        cohorts.labels,
        rules.name_failures.output if FAILURES else [],
