const element = React.createElement;
const root = ReactDOM.createRoot(document.querySelector("main"));
const session = await (await fetch("/workbench/session")).json();
const examples = await (await fetch("/graphiql/static/examples.graphql")).text();

async function fetcher(operation) {
  const headers = { "X-CSRF-Token": session.csrf, "Content-Type": "application/json" };
  return (await fetch("/workbench/graphql", { method: "POST", headers, body: JSON.stringify(operation) })).json();
}

const defaultTabs = examples.split(/\n\n(?=#)/).map((query) => {
  const names = [...query.matchAll(/\$(\w+):/g)].map(([, name]) => [name, null]);
  return names.length ? { query, variables: JSON.stringify(Object.fromEntries(names), null, 2) } : { query };
});
const home = element(GraphiQL.Logo, null, element("a", { href: "/workbench/", style: { color: "inherit" } }, "graphsvc"));
root.render(
  session.error
    ? element("p", null, session.error.message.replaceAll("`", '"'))
    : element(GraphiQL, { fetcher, defaultTabs, isHeadersEditorEnabled: false, defaultEditorToolsVisibility: "variables" }, home),
);
