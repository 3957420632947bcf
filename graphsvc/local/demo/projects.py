"""The demo's fictional projects: their commands, and the changes that users request in them."""

from dataclasses import dataclass

from graphsvc.local.demo.scenario import Read, ScriptedTurn, Search, Shell


@dataclass(frozen=True)
class Change:
    """A requested code change: the user's `request`, the commit `subject`, and the symbol and files that it edits."""

    request: str
    subject: str
    symbol: str
    source: str
    test: str

    @property
    def branch(self) -> str:
        return "-".join(self.subject.lower().split()[:4])


@dataclass(frozen=True)
class Project:
    name: str
    format: Shell
    lint: Shell
    type_check: Shell
    test: Shell
    failing_test_output: str
    """A failing run's output; `{test}` stands for the test file."""
    failing_lint: Shell
    """An incorrect linter command that agents run repeatedly before the correct one."""
    build: Shell
    manifest: str
    changes: list[Change]
    unique_turns: list[ScriptedTurn]


def _build_changes(source: str, test: str, *rows: tuple[str, str, str, str]) -> list[Change]:
    return [
        Change(request, subject, symbol, source.format(stem), test.format(stem))
        for request, subject, symbol, stem in rows
    ]


LEDGER = Project(
    name="ledger",
    format=Shell("uv run ruff format .", "1 file reformatted, 63 files left unchanged", 2),
    lint=Shell("uv run ruff check .", "All checks passed!", 2),
    type_check=Shell("uv run mypy ledger", "Success: no issues found in 41 source files", 14),
    test=Shell("uv run pytest -q", "212 passed in 31.40s", 33),
    failing_test_output="FAILED {test}::test_edge_case - AssertionError: assert 1 == 0\n1 failed, 211 passed in 30.82s",
    failing_lint=Shell("ruff check .", "bash: ruff: command not found", exit_code=127),
    build=Shell("uv build", "Successfully built dist/ledger.tar.gz", 6),
    manifest="pyproject.toml",
    changes=_build_changes(
        "ledger/{}.py",
        "tests/test_{}.py",
        (
            "Invoice totals are a cent off when a line has a discount",
            "Round invoice totals once",
            "line_total",
            "invoices",
        ),
        ("We need partial refunds, capped at what was captured", "Support partial refunds", "issue_refund", "refunds"),
        ("The CSV export dies on names that contain a comma", "Quote fields in exports", "write_row", "exports"),
        ("Retry webhooks with backoff instead of dropping them", "Retry failed webhooks", "deliver", "webhooks"),
        ("Reverse charge VAT is missing for EU businesses", "Apply reverse charge VAT", "vat_rate", "tax"),
        ("A double click on Pay charges the card twice", "Make charges idempotent", "create_charge", "charges"),
        ("Statements should follow the account's time zone", "Use local statement periods", "period", "statements"),
        ("Stop reminding people about invoices under dispute", "Pause disputed reminders", "is_overdue", "dunning"),
        ("Yen amounts show two decimals and they shouldn't", "Respect currency exponents", "format_amount", "money"),
    ),
    unique_turns=[
        ScriptedTurn(
            "Why is the monthly report so slow?",
            [
                Read("ledger/reports.py"),
                Shell("uv run python -m cProfile -s cumtime -m ledger.reports", "4812 calls to load_account", 48),
            ],
            "It loads each account in its own query. One join would do.",
        ),
        ScriptedTurn(
            "Explain how a payout gets reconciled. The payouts service depends on postgres, right?",
            [Search("reconcile", "ledger/payouts.py"), Read("ledger/payouts.py"), Read("compose.yaml")],
            "Yes. Each payout is matched to bank lines by reference, then by amount.",
        ),
        ScriptedTurn(
            "Do any of our dependencies have known vulnerabilities?",
            [Shell("uvx pip-audit", "No known vulnerabilities found", 21)],
            "None are known.",
        ),
    ],
)

STOREFRONT = Project(
    name="storefront",
    format=Shell("pnpm format", "Formatted 148 files in 1.2s", 3),
    lint=Shell("pnpm lint", "Checked 148 files, no problems", 11),
    type_check=Shell("pnpm typecheck", "> tsc --noEmit", 19),
    test=Shell("pnpm test", "Test Files  37 passed (37)\n     Tests  284 passed (284)", 26),
    failing_test_output=" FAIL  {test}\nAssertionError: expected 2 to be 1\n     Tests  1 failed | 283 passed (284)",
    failing_lint=Shell("pnpm lint --write", "Invalid option '--write' - perhaps you meant '--quiet'?", exit_code=2),
    build=Shell("pnpm build", "412 modules transformed.\nbuilt in 18.3s", 21),
    manifest="package.json",
    changes=_build_changes(
        "src/{}.tsx",
        "src/{}.test.tsx",
        ("The cart badge keeps its count after checkout", "Reset the cart badge", "useCartCount", "cart/Badge"),
        ("Let shoppers filter search results by size", "Add a size filter", "applyFilters", "search/Filters"),
        ("Keyboard focus escapes from the gallery dialog", "Trap focus in the gallery", "Lightbox", "product/Gallery"),
        ("Show a delivery estimate under the price", "Show delivery estimates", "PriceBlock", "product/Price"),
        ("Coupon codes should ignore case and spaces", "Normalise coupon codes", "redeem", "checkout/Coupon"),
        ("Irish postcodes get refused in the address form", "Accept Irish postcodes", "postcode", "checkout/Address"),
        ("Order history needs paging, it loads everything", "Page the order history", "useOrders", "account/Orders"),
        (
            "Sold-out items can still be added from the wishlist",
            "Disable sold-out items",
            "inStock",
            "account/Wishlist",
        ),
    ),
    unique_turns=[
        ScriptedTurn(
            "What is making the main bundle so big?",
            [Shell("pnpm exec vite-bundle-visualizer -t list", "date-picker: 212 kB\nicons: 96 kB", 34)],
            "The date picker ships every locale: 212 kB.",
        ),
        ScriptedTurn(
            "Shrink the hero images in public/",
            [Shell("ls -lh public/hero", "2.1M autumn.png"), Shell("oxipng -o 4 public/hero/*.png", "38% smaller", 17)],
            "They are 38% smaller, with no loss.",
        ),
        ScriptedTurn(
            "Where does the free shipping threshold come from?",
            [Search("FREE_SHIPPING", "src/config.ts"), Read("src/config.ts")],
            "It is a constant in src/config.ts.",
        ),
    ],
)

COURIER = Project(
    name="courier",
    format=Shell("gofmt -w ."),
    lint=Shell("golangci-lint run", "0 issues.", 17),
    type_check=Shell("go vet ./...", "", 5),
    test=Shell("go test ./...", "ok  \tcourier/internal/dispatch\t4.118s", 22),
    failing_test_output="--- FAIL: TestEdgeCase (0.00s)\n    {test}:48: got 3, want 2\nFAIL",
    failing_lint=Shell("golangci-lint run --fast", "Error: unknown flag: --fast", exit_code=3),
    build=Shell("make build", "go build -o dist/courier ./cmd/courier", 12),
    manifest="version.go",
    changes=_build_changes(
        "internal/{}.go",
        "internal/{}_test.go",
        ("Tracking events sometimes arrive out of order", "Sort tracking events", "Timeline", "tracking/events"),
        ("Put a rate limit on calls to each carrier", "Limit carrier requests", "NewClient", "carrier/client"),
        ("Workers drop parcels in flight on SIGTERM", "Drain workers on shutdown", "Run", "dispatch/worker"),
        ("Pickups get booked on public holidays", "Skip holidays for pickups", "NextSlot", "pickup/calendar"),
        ("Long street names overflow the label", "Wrap long label lines", "Render", "label/layout"),
        ("Quotes should use volumetric weight when it is higher", "Charge volumetric weight", "Quote", "rates/quote"),
    ),
    unique_turns=[
        ScriptedTurn(
            "Find the commit that doubled the router's allocations",
            [Shell("git bisect run ./scripts/allocations.sh", "41c09be is the first bad commit", 140)],
            "41c09be: it copies the route table on each lookup.",
        ),
        ScriptedTurn(
            "When does the staging certificate expire?",
            [Shell("openssl x509 -enddate -noout -in deploy/staging.pem", "notAfter=Nov  3 12:00:00 2031 GMT")],
            "In November 2031.",
        ),
    ],
)
