"""Made-up secrets in common positions. `§` stands for the secret."""

import pytest

from graphsvc.domain.sessions import Call, Outcome, Session, Turn
from graphsvc.safety import REDACTION_MARKER, sanitize_session

WORD, MIXED, RANDOM, SYMBOLS = "marzipan", "Winter2031x", "u8Rw3Kd0zTq5", "t4&Wz(9k;Lp2"

COMMANDS = [
    "export QUEUE_AUTH=§",
    "KEY=§ ./unpack.sh",
    "snmpwalk -v2c -c § switch",
    "SALT=§ ./hash",
    "DB_PW=§ make migrate",
    "export db_password=§",
    "API_KEYS=§ npm start",
    "DB_PASSWORD_STAGING=§ make",
    "docker run -e MYSQL_PWD=§ -p 3306:3306 mysql:8",
    "docker run -e NEO4J_AUTH=§ neo4j:5",
    "helm install app --set auth.rootPassword=§",
    "mvn deploy -Dgpg.passphrase=§",
    "deploy --token § --prod",
    "aws configure set aws_secret_access_key §",
    "aws secretsmanager create-secret --name a --secret-string §",
    "aws ssm put-parameter --name /a/b --type SecureString --value §",
    "az keyvault secret set --vault-name v --name n --value '§'",
    "kubectl create secret generic app --from-literal=first=§",
    "vault kv put secret/app first=§",
    "fly secrets set STRIPE=§",
    "pulumi config set --secret db §",
    "dotnet user-secrets set Db:Main §",
    "printf '%s' '§' | gcloud secrets versions add app --data-file=-",
    "echo -n § | wrangler secret put APP",
    "echo § | vercel env add APP production",
    "echo '§' | gh secret set APP",
    "echo § | kinit me",
    "docker login --password-stdin <<EOF\n§\nEOF",
    "echo § > ~/.vault_pass",
    "helm registry login -u me -p § host",
    "ldapsearch -D cn=me -w § -b dc=a",
    "twine upload -u me -p § dist/a.whl",
    "echo -n § | base64 | kubectl create secret generic a --from-file=/dev/stdin",
    "zip -P § a.zip a",
    "ssh-keygen -t ed25519 -N '§' -f id",
    "security add-generic-password -s app -w §",
    "rabbitmqctl add_user app §",
    "sqlplus app/§@db",
    "smbclient //a/b -U me%§",
    "http -a me:§ example.com",
    "curl -H 'Authorization: SSWS §' example.com",
    "migrate -database 'app:§@tcp(db:3306)/a'",
    "mysql -e \"CREATE USER a IDENTIFIED WITH caching_sha2_password BY '§'\"",
    '$env:DB_PASSWORD = "§"',
]
FILES = [
    "rwcommunity § default",
    'new NetworkCredential(user, "§")',
    "credentials: kim@example.org / §",
    "+----+----------+\n| id | password |\n+----+----------+\n| 1  | § |",
    "password | role\n---------+-----\n§ | admin",
    "A=1\nDB_PASSWORD=§\nB=2",
    "[db]\npassword = §\n",
    "spring.datasource.password=§",
    "requirepass §",
    "define('DB_PASSWORD', '§');",
    "env:\n- name: DB_PASSWORD\n  value: §",
    "data:\n  first: §\nkind: Secret",
    "db:5432:shop:app:§",
    "Server=db;User Id=sa;Password=§;Encrypt=true",
    '<add key="ClearTextPassword" value="§" />',
    "<db.password>§</db.password>",
    'variable "db_password" {\n  default = "§"\n}',
    "const secret = process.env.JWT_SECRET || '§'",
    "  client_secret: §",
]
OUTPUTS = [
    ("cmsctl show-password", "§\nChange it after you sign in."),
    ("printenv DB_PASSWORD", "§\n"),
    ("echo $API_TOKEN", "§"),
    ("cd infra && terraform output -raw db_password", "§"),
    ("kubectl get secret a -o jsonpath='{.data.first}' | base64 -d; echo", "§"),
    ("aws secretsmanager get-secret-value --secret-id a", '{\n  "SecretString": "§"\n}'),
    ("gcloud secrets versions access latest --secret=app", "§"),
    ("op read op://a/b/c", "§"),
    ("cat /run/secrets/db", "§"),
    ("grep DB_PASS .env | cut -d= -f2", "§"),
    ("heroku config:get SECRET_KEY_BASE", "§"),
]
PROMPTS = [
    "enter § as the admin password",
    "I reset the root password to `§`",
    "user kim with pass §",
    "use password § for the database",
    "the password for the staging db is §.",
    "my password is `§`",
]
AMBIGUOUS_PROMPTS = [
    "here is my key: §",
    "here's the api key for the billing service:\n§",
    "log in as admin with §",
    "use § as the password",
    "set the token to § and retry",
    "KEY=§",
    "BILLING=§",
    "api_keys:\n  - §",
    "here is my key\n§",
    "creds are admin / §",
]


def build_sanitized_turn(**fields):
    session = sanitize_session(Session("s", "agent", (Turn("t", 0, **fields),)))
    assert sanitize_session(session) == session
    return session.turns[0]


def build_sanitized_call(command, output=""):
    return build_sanitized_turn(calls=(Call("c", "Bash", Outcome.OK, command, output=output),)).calls[0]


@pytest.mark.parametrize("secret", [WORD, MIXED, RANDOM])
@pytest.mark.parametrize("template", COMMANDS)
def test_secret_in_command_is_redacted(template, secret):
    assert build_sanitized_call(template.replace("§", secret)).command == template.replace("§", REDACTION_MARKER)


@pytest.mark.parametrize("secret", [WORD, MIXED, RANDOM])
@pytest.mark.parametrize(("command", "template"), [*(("cat config", template) for template in FILES), *OUTPUTS])
def test_secret_in_output_is_redacted(command, template, secret):
    assert build_sanitized_call(command, template.replace("§", secret)).output == template.replace(
        "§", REDACTION_MARKER
    )


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        *((template, secret) for template in PROMPTS for secret in (WORD, MIXED, SYMBOLS)),
        *((template, RANDOM) for template in AMBIGUOUS_PROMPTS),
    ],
)
def test_secret_in_prompt_is_redacted(template, secret):
    assert build_sanitized_turn(prompt=template.replace("§", secret)).prompt == template.replace("§", REDACTION_MARKER)


@pytest.mark.parametrize("secret", [SYMBOLS, "&x(1", "lamp river ocean", "q"])
@pytest.mark.parametrize("template", ["DB_PASSWORD=§\nB=2", "db:\n  password: §\n", '{"password": "§"}'])
def test_value_is_redacted_whatever_its_characters(template, secret):
    if secret.startswith("&") and ":" in template:
        secret = "&x1Kd0zTq5"
    assert build_sanitized_call("cat config", template.replace("§", secret)).output == template.replace(
        "§", REDACTION_MARKER
    )


def test_metacharacters_in_a_command_value_are_redacted_up_to_the_next_command():
    assert (
        build_sanitized_call(f"DB_PASSWORD={SYMBOLS} make test;make lint").command
        == f"DB_PASSWORD={REDACTION_MARKER} make test;make lint"
    )


@pytest.mark.parametrize(
    "command",
    [
        "docker run --name mongo -p 27018:27017 mongo:8",
        "docker run --name mysql -p3307:3306 mysql:8",
        "docker run --name mongo -p 27017 mongo",
        "pnpm run e2e:auth:smoke-2 && pnpm run reset-password:dev2",
        "docker build --secret id=pip,src=pip.conf -t shop-auth:v2.0.1 -t org/token:3f9a1c2 .",
        "gcloud secrets describe --secret=orders-db-2",
        "CACHE_KEY=linux-node20 KEY=SHOP-142 TOKEN_TTL=3600 make",
        "aws s3api get-object --key reports/2031/q1.csv out.csv",
        "aws ssm put-parameter --name /app/region --value eu-west-1",
        "proxyctl --auth gateway:8443 && SORT_KEY=created make && SSH_KEY=deploy/id make",
        "psql --no-password shop; ansible-playbook --ask-pass site.yml",
        "git commit -m 'Fix the password reset; the token is refreshed with OAuth2'",
    ],
)
def test_ordinary_command_is_unchanged(command):
    assert build_sanitized_call(command).command == command


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("cat package.json", '"jsonwebtoken": "^9.0.2"'),
        ("cat notes.md", "Auth 401 / 403\n| Token | Meaning |\n|---|---|\n| `NUMBER` | base64url |"),
        ("printenv HOME", "/home/me"),
        ("terraform output -raw region", "eu-west-1"),
        ("TOKEN=$(gh auth token) ./latest-commit", "3f9a1c2"),
        ("kubectl get secrets", "orders-db-2"),
        ("op read op://a/b/c", "error: you are not signed in"),
        ("cat src/token.ts", "export {}"),
    ],
)
def test_ordinary_output_is_unchanged(command, output):
    assert build_sanitized_call(command, output).output == output
