import pytest

from graphsvc.domain.errors import InvalidInputError
from graphsvc.local.scanning import read_edge_list
from tests.support.manifests import get_edges

VALID_CSV = "dependent,depends_on\napi,db\napi,café\n"


def read_edges(directory, content, **options):
    file = directory / "edges.txt"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return get_edges(read_edge_list(file, **options))


def test_each_edge_cites_its_line(tmp_path):
    assert read_edges(tmp_path, VALID_CSV) == {"api > db": "edges.txt:2", "api > café": "edges.txt:3"}


@pytest.mark.parametrize(
    "content",
    [
        VALID_CSV.replace("\n", "\r\n").encode("utf-8-sig"),
        VALID_CSV.replace(",", "\t").encode("utf-16"),
        VALID_CSV.replace(",", ";").encode("cp1252"),
        VALID_CSV.replace("\n", "\r"),
        "sep=;\nOur services, by team;;\n;;\nDepends On;Owner;SERVICE\n db ;me;api\n;;\ncafé;;api\n;;db\n",
        'Name,Requires\napi,"db, café"\napi,db\ndb,-\n',
        "# Kept by hand, sorry\n#,dependent,needs\n1,api,db\n2,api,café\n",
        "Service,Used by\ndb,api\ncafé,api\n",
        '[{"dependent": "api", "dependsOn": "db", "tags": {}}, {"dependsOn": "café", "Dependent": "api"}]',
        '{"edges": [{"service": "api", "needs": ["db", "café"]}]}',
        '{"api": ["db", "café"], "db": []}',
        "Service,Needs,Used by\napi,db,\ncafé,,api\n",
        '[{"name": "api", "needs": ["db"]}, {"name": "café", "usedBy": ["api"]}]',
        'Service,Needs\napi,"- db\n- café"\n',
        "Service,Needs\napi,db|café\ndb,n/a\ncafé,(None)\nweb,#N/A\njobs,\u2014\n",
        "Service,Needs\napi,\"['db', 'café']\"\ndb,[]\n",
        "Service,Needs\napi,['db' 'café']\n",
        'Service,Needs\napi,"{db,café}"\n',
        "Service,Needs,Needs\napi,db,café\n",
        "Service,Dependency 1,Dependency 2\napi,db,café\n",
        "system,dependent,depends_on\nshop,api,db\nshop,api,café\n",
    ],
)
def test_encoding_separator_and_header_variants_give_the_same_edges(tmp_path, content):
    assert set(read_edges(tmp_path, content)) == {"api > db", "api > café"}


@pytest.mark.parametrize(
    "content", ["api,db\n", "Source,Target,Note\napi,db,x\n", '[["api", "db"]]', '[{"from": "api", "to": "db"}]']
)
def test_ambiguous_direction_requires_the_option(tmp_path, content):
    with pytest.raises(InvalidInputError, match=r"edges.txt:1: cannot tell whether .* --dependent first"):
        read_edges(tmp_path, content)
    assert set(read_edges(tmp_path, content, dependent_first=True)) == {"api > db"}
    assert set(read_edges(tmp_path, content, dependent_first=False)) == {"db > api"}


@pytest.mark.parametrize("content", ["dependent,depends_on\n", "[]"])
def test_empty_list_is_accepted(tmp_path, content):
    assert read_edges(tmp_path, content) == {}


def test_data_row_is_not_parsed_as_a_header(tmp_path):
    assert set(read_edges(tmp_path, "api,db\nclient,app\n", dependent_first=True)) == {"api > db", "client > app"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", ":1: no row has two columns"),
        (VALID_CSV + ",db\n", ":4: the dependent is missing"),
        (VALID_CSV + "web,api,db\n", ":4: more cells than the header"),
        (VALID_CSV + 'web,"api\njobs,db\n', ":4: a quote is not closed"),
        (VALID_CSV + f"web,{'x' * 301}\n", ":4: a name must be"),
        (VALID_CSV + "web,#REF!\n", ":4: the cell holds the formula error"),
        (VALID_CSV + 'web,"db (read, write)"\n', ":4: a name has an unmatched bracket"),
        (VALID_CSV + "N/A,db\n", ":4: the dependent is missing"),
        ("a,b,c\n", ":1: cannot tell which columns"),
        ('[\n{"dependent": }]', ":2: not valid JSON"),
        (b"PK\x03\x04\x00\x00\x81\x8d", ":1: not text"),
    ],
)
def test_invalid_list_reports_line_and_cause(tmp_path, content, message):
    with pytest.raises(InvalidInputError, match=f"{message}.*Nothing was stored"):
        read_edges(tmp_path, content)


@pytest.mark.parametrize(
    "content",
    ["dependent,depends_on\napi,caf\u00e9\nweb,cafe\u0301\n", '{"api": ["caf\\u00e9"], "web": ["cafe\\u0301"]}'],
)
def test_composed_and_decomposed_spellings_are_one_entity(tmp_path, content):
    assert list(read_edges(tmp_path, content)) == ["api > caf\u00e9", "web > caf\u00e9"]
