# The objects that give the rules their inputs and parameters. Their code is in ../planning/.

import importlib.machinery
import importlib.util
import sys


def resolve_path(path):
    """Return a local copy of a file of this workflow, from a checkout, a wheel or a git tag."""
    return workflow.source_path(f"../../{path}")


def load_planning_module(name):
    """Load a module after its dependencies. `import` cannot read from a git tag."""
    # Snakemake returns a subclass of str, which Python cannot write to a bytecode file.
    path = str(resolve_path(f"workflow/planning/{name}.py"))
    loader = importlib.machinery.SourceFileLoader(f"celltaxa_planning.{name}", path)
    loaded = importlib.util.module_from_spec(importlib.util.spec_from_loader(loader.name, loader))
    sys.modules[loader.name] = loaded
    loader.exec_module(loaded)
    return loaded


def has_producer(path):
    return any(each_rule.is_producer(path) for each_rule in workflow.rules)


def get_retry_count():
    """Return `--retries`, which Snakemake sets only after it has parsed the workflow."""
    execution = workflow.execution_settings if workflow.is_main_process else None
    return settings.resolve_retry_count(execution and execution.retries)


def report_neuron_table(name, label):
    return report(
        f"<results>/neurons/{name}.tsv",
        caption=f"../report/neurons_{name}.rst",
        category="Neurons (BMSF)",
        subcategory="All datasets",
        labels={"table": label},
    )


def report_neuron_figure(name, label):
    return report(
        "<results>/neurons/{dataset}/figures/" f"{name}.png",
        caption=f"../report/neurons_{name}_figure.rst",
        category="Neurons (BMSF)",
        subcategory="{dataset}",
        labels={"figure": label},
    )


settings = load_planning_module("settings")
for config_path in workflow.configfiles:
    settings.check_unique_keys(config_path)
config.update(settings.build_config(config, resolve_path))
gpus = workflow.global_resources.get("gpu") if workflow.is_main_process else None
config["device"] = settings.resolve_device(config["device"], gpus and gpus.value)
published = {
    paper: settings.read_yaml(resolve_path(f"config/published_{paper}.yaml"))
    for paper in ("scafg", "bmsf")
}

package = load_planning_module("package").Package(workflow.current_basedir, resolve_path)
load_planning_module("input_files")
load_planning_module("contents")
context = load_planning_module("context").Context(
    config, resolve_path, package, has_producer, checkpoints
)
track_code = package.make_digest_param
estimates = load_planning_module("resources")
scale_with_input, estimate_matrix_memory = (
    estimates.scale_with_input,
    estimates.estimate_matrix_memory,
)
own_methods = load_planning_module("own_methods").OwnMethods(context)
cells = load_planning_module("cells").Cells(context)
cohorts = load_planning_module("cohorts").Cohorts(context, get_retry_count)
comparison = load_planning_module("comparison").Comparison(context, own_methods, cells.datasets)
neurons = load_planning_module("neurons").Neurons(context)
bmsf = load_planning_module("bmsf").Bmsf(context, own_methods, neurons.datasets)
advice = load_planning_module("advice")
