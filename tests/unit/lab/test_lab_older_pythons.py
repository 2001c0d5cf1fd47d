"""Nova 22 runs on Python 3.8, and so does all that the lab loads into it. `make test` starts no such Nova."""

import ast

from gpulab.folder import SOURCE_ROOT


def imported_by(*names):
    """The syntax trees of these modules and of the lab's modules that they load, by name."""
    trees, waiting = {}, list(names)
    while waiting:
        name = waiting.pop()
        path = SOURCE_ROOT / f"{name.replace('.', '/')}.py"
        if name in trees or not path.exists():
            continue
        trees[name] = ast.parse(path.read_text(), path, feature_version=(3, 8))
        for node in trees[name].body:
            if isinstance(node, ast.ImportFrom):
                waiting += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return trees


def evaluates_newer_annotations(tree):
    if any(isinstance(node, ast.ImportFrom) and node.module == "__future__" for node in tree.body):
        return False
    annotations = (getattr(node, field, None) for node in ast.walk(tree) for field in ("annotation", "returns"))
    return any(isinstance(each, ast.Subscript | ast.BinOp) for each in annotations)


def test_what_nova_loads_has_the_syntax_and_the_annotations_of_python_3_8():
    trees = imported_by("gpulab.services.nova", "gpulab.services.bus", "gpulab.services.compute")

    assert "gpulab.control" in trees
    assert [name for name, tree in trees.items() if evaluates_newer_annotations(tree)] == []
