def define_rules(tenant, *texts):
    for text in texts:
        tenant.query("mutation($rule: RuleInput!) { defineRule(rule: $rule) { id } }", rule={"text": text})


def search_texts(tenant, query):
    found = tenant.query("query($query: String!) { searchProcedures(query: $query) { text } }", query=query)
    return [row["text"] for row in found["searchProcedures"]]


def test_the_order_of_results_does_not_depend_on_other_tenants(service, tenant):
    expected = ["Restart the heron and the ibis", "Restart the heron", "Restart the ibis now"]
    define_rules(tenant, *expected)
    assert search_texts(tenant, "the herons ibis") == expected
    define_rules(service.create_tenant(), *(f"Feed heron {number}" for number in range(8)))
    assert search_texts(tenant, "the herons ibis") == expected
