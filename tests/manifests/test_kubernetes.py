from tests.support.manifests import get_edges, scan_declaration, scan_errors

CLUSTER = """
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: api}
    spec:
      template:
        metadata: {labels: {app: api}}
        spec:
          containers:
            - envFrom: [{configMapRef: {name: settings}}]
              args: ["--search=http://search.data.svc.cluster.local/v1", "--docs=https://mail.example.com"]
              env:
                - {name: DB, value: "postgres://mail:correct-horse@db/shop"}
                - {name: DB_USER, value: mail}
                - {name: KEY, valueFrom: {secretKeyRef: {name: keys, key: api}}}
    ---
    apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: postgres}
    spec:
      template:
        metadata: {labels: {app: db, tier: data}}
        spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: disk}}]}
    ---
    apiVersion: v1
    kind: List
    items:
      - {kind: Service, metadata: {name: api}, spec: {selector: {app: api}}}
      - {kind: Service, metadata: {name: db}, spec: {selector: {app: db}}}
      - {kind: Service, metadata: {name: mail}, spec: {selector: {app: db, tier: other}}}
      - {kind: Service, metadata: {name: cache}}
      - {kind: Service, metadata: {name: search, namespace: data}}
      - {kind: ConfigMap, metadata: {name: settings}, data: {CACHE_HOST: cache}}
      - {kind: Secret, metadata: {name: keys}, stringData: {api: correct-horse}}
    ---
    apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata: {name: edge}
    spec: {rules: [{http: {paths: [{backend: {service: {name: api}}}]}}]}
"""


def test_references_of_workloads_services_and_ingresses_become_edges(tmp_path):
    declaration = scan_declaration(tmp_path, {"k8s/all.yaml": CLUSTER})
    assert {edge: int(evidence.removeprefix("k8s/all.yaml:")) for edge, evidence in get_edges(declaration).items()} == {
        "api > settings": 9,
        "api > search": 10,
        "api > db": 12,
        "api > keys": 14,
        "postgres > disk": 22,
        "db > postgres": 28,
        "api > cache": 32,
        "edge > api": 38,
    }
    assert "horse" not in repr(declaration)


def test_templates_are_skipped_and_a_malformed_manifest_is_reported(tmp_path):
    header = "apiVersion: v1\nkind: Service\n"
    files = {
        "chart/Chart.yaml": "name: shop",
        "chart/templates/service.yaml": f"{header}metadata: [\n",
        "loose.yaml": f"{header}metadata:\n  name: {{{{ .Name }}}}\n",
        "unrelated.yaml": "a: [",
        "broken.yaml": f"{header}metadata: a: b\n",
    }
    (error,) = scan_errors(tmp_path, files)
    assert error.startswith("broken.yaml:3: not valid YAML")
