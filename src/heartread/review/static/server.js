// Requests to `heartread review`.

export const TOKEN = new URLSearchParams(location.search).get("token");

async function request(path, query, options, failure) {
  const pairs = Object.entries({ token: TOKEN, ...query }).flatMap(([name, value]) =>
    [value].flat().map((one) => [name, one]),
  );
  const response = await fetch(`/${path}?${new URLSearchParams(pairs)}`, options).catch(() => {
    throw new Error(`${failure}: the review has stopped. Start it again.`);
  });
  const content = await response.json().catch(() => ({}));
  if (response.ok) return content;
  const reason = typeof content.detail === "string" ? content.detail : "the request failed.";
  throw new Error(`${failure}: ${reason}`);
}

export const ask = (path, query = {}) => request(path, query, {}, "Not shown");

export function post(path, body = {}) {
  const headers = { "Content-Type": "application/json" };
  return request(path, {}, { method: "POST", headers, body: JSON.stringify(body) }, "Not saved");
}
