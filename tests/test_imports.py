from graphlib import TopologicalSorter

import grimp


def test_modules_have_no_import_cycle():
    """The graph includes deferred imports and those under TYPE_CHECKING."""
    graph = grimp.build_graph("celltaxa", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(graph.modules) > 100
