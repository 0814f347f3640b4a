import ast

from tests.rig.machine import ROOT

NAMED_TUPLE = {"_asdict", "_fields", "_make", "_replace"}
DOCUMENTED = NAMED_TUPLE | {"_exit"}


def test_no_private_name_of_a_library_is_used():
    ours, used = set(DOCUMENTED), {}
    for folder in ("spitguard", "sim/spitsim", "configs"):
        for path in (ROOT / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                    ours.add(node.name)
                elif isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store):
                    ours.add(node.id if isinstance(node, ast.Name) else node.attr)
                elif isinstance(node, ast.Attribute) and node.attr[0] == "_" and node.attr[:2] != "__":
                    used[node.attr] = f"{path.relative_to(ROOT)}:{node.lineno}"
    assert {name: place for name, place in used.items() if name not in ours} == {}
