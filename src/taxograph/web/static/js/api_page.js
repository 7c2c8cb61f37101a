// The reference page of the API, rendered from /openapi.json.

import { getJson, sendUncheckedRequest } from "./api.js";
import { createButton, createCard, createElement, createEmptyState, createField, createHint, createPage } from "./dom.js";
import { applyTheme } from "./theme.js";

function getSchemaName(reference) {
  return reference.$ref.split("/").at(-1);
}

function formatType(schema) {
  if (schema.$ref) return getSchemaName(schema);
  if (schema.anyOf) return schema.anyOf.map(formatType).join(" or ");
  return schema.type === "array" ? `${formatType(schema.items)}[]` : schema.type;
}

function createTable(headings, rows) {
  const createRow = (tag, cells) => createElement("tr", null, cells.map((cell) => createElement(tag, null, cell)));
  const head = createElement("thead", null, createRow("th", headings));
  return createElement("table", null, head, createElement("tbody", null, rows.map((cells) => createRow("td", cells))));
}

function createSchemaCard([name, schema]) {
  const rows = Object.entries(schema.properties ?? {}).map(([field, property]) => [
    createElement("code", null, field),
    formatType(property) + (schema.required?.includes(field) ? "" : ", optional"),
    property.description,
  ]);
  const content = schema.enum
    ? createElement("code", null, schema.enum.join(" | "))
    : createTable(["Field", "Type", "Description"], rows);
  return createCard(name, createHint(schema.description), content);
}

function createOperationCard(path, method, operation, schemas) {
  const requestName = getSchemaName(operation.requestBody.content["application/json"].schema);
  const [example] = schemas[requestName].examples;
  const input = createElement("textarea", { rows: 8, spellcheck: "false" }, JSON.stringify(example, null, 2));
  const output = createElement("pre", { hidden: true, role: "status", tabindex: 0 });
  const sendExample = async () => {
    const options = { method, headers: { "Content-Type": "application/json" }, body: input.value };
    try {
      const response = await sendUncheckedRequest(path, options);
      output.textContent = `${response.status} ${response.statusText}\n${JSON.stringify(await response.json(), null, 2)}`;
    } catch (error) {
      output.textContent = error.message;
    }
    output.hidden = false;
  };
  const command = [
    `curl ${location.origin}${path}`,
    '-H "Authorization: Bearer $TAXOGRAPH_TOKEN" -H "Content-Type: application/json"',
    `-d '${JSON.stringify(example)}'`,
  ];
  const responses = Object.entries(operation.responses).map(([status, response]) => [
    status,
    formatType(response.content["application/json"].schema),
    response.description,
  ]);
  return createCard(
    `${method.toUpperCase()} ${path}`,
    createElement("p", null, `${operation.summary}. ${operation.description}`),
    createElement("pre", null, command.join(" \\\n  ")),
    createTable(["Status", "Body", "Description"], responses),
    createField(`Try a ${requestName}`, input),
    createElement("div.row", null, createButton("Send", sendExample, { variant: "primary" })),
    output,
  );
}

function createReference({ info, paths, components: { schemas } }) {
  const operations = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => createOperationCard(path, method, operation, schemas)),
  );
  const hint = createHint(`Version ${info.version}. /openapi.json is the OpenAPI document, and needs the token too.`);
  return createPage(info.title, hint, operations, Object.entries(schemas).map(createSchemaCard));
}

applyTheme();
const createErrorState = (error) => createEmptyState("The API cannot be shown", error.message);
document.getElementById("screen").replaceChildren(await getJson("/openapi.json").then(createReference, createErrorState));
