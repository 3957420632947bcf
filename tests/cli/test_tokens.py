def test_a_token_is_created_listed_and_revoked(cli, service, tenant):
    cli.environment["GRAPHSVC_TOKEN"] = service.owner_token
    token = cli.get_output(
        "token", "create", "--tenant", tenant.name, "--role", "agent", "--label", "build box"
    ).strip()
    listing = cli.get_output("token", "list", "--tenant", tenant.name)
    (row,) = [line for line in listing.splitlines() if line.endswith("build box")]
    cli.get_output("token", "revoke", row.split()[0])

    cli.environment["GRAPHSVC_TOKEN"] = token
    assert "revoked" in cli.get_error("status")
