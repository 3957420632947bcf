import re

from graphsvc.storage.resources import ROOT


def test_api_documentation_examples_run(service):
    tenant = service.create_tenant()
    examples = re.findall(r"```graphql\n(.*?)```", (ROOT / "docs/reference/api.md").read_text(), re.DOTALL)
    results = {name: value for example in examples for name, value in tenant.query(example).items()}
    assert results["recordSession"] == "run-1"
    assert results["dependents"][0]["entity"] == {"name": "billing"}
