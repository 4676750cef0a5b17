// Prints what zod 3 and zod 4 write for each of their types, with their own verdict on each value.
const { zodToJsonSchema } = require("zod-to-json-schema");
const { z: z3 } = require("zod3");
const { z: z4 } = require("zod");

const UUID = "9b1deb4d-3b7d-4bad-9bdd-2b0d7b3dcb6d";
const JWT = "eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9.eyJhIjoxfQ.c2ln";
const ANY = [null, true, 0, 1, -1, 1.5, 5, 10, 11, "", "a", "!?", [], [1], ["a", 1], {}, { a: 1 }];

function common(z) {
  const point = z.object({ x: z.number() });
  const tree = z.object({ kids: z.lazy(() => z.array(tree)) });
  const tagged = ["a", "b"].map((kind) => z.object({ kind: z.literal(kind), [kind]: z.number() }));
  const text = z.string();
  return {
    string: [text.min(1).max(2).describe("Short."), "abc"],
    number: [z.number().gt(0).lt(10)],
    integer: [z.number().int().gte(1).lte(10).multipleOf(5)],
    boolean: [z.boolean().default(true)],
    null: [z.null()],
    any: [z.any()],
    never: [z.never()],
    literal: [z.literal("a").nullable(), "b"],
    enum: [z.enum(["a", "b"]).nullable(), "c"],
    nullable: [z.number().positive().nullable()],
    array: [z.array(z.number()).min(1).max(2), [1, 2, 3]],
    tuple: [z.tuple([text, z.number()]), ["a"], ["a", 1, 2], [1, "a"]],
    rest: [z.tuple([text]).rest(z.number()), ["a"], ["a", 1, 2], ["a", "b"]],
    strict: [z.object({ a: z.number() }).strict().nullable(), { a: 1, b: 2 }],
    catchall: [z.object({}).catchall(z.number()), { b: "x" }],
    record: [z.record(text.regex(/^a/), z.number()), { a: "x" }, { b: 1 }],
    union: [z.union([text.min(1), z.array(z.number())]).nullable()],
    tagged: [z.discriminatedUnion("kind", tagged), { kind: "a", a: 1 }, { kind: "b", a: 1 }],
    both: [z.intersection(z.number().min(1), z.number().max(5)).nullable()],
    reused: [
      z.object({ one: point.nullable(), two: point.nullable(), three: point }),
      { one: null, two: null, three: { x: 1 } },
      { one: { x: 1 }, two: { x: "" }, three: { x: 1 } },
      { one: null, two: null, three: null },
    ],
    recursive: [tree, { kids: [{ kids: [] }] }, { kids: [{}] }],
    readonly: [z.array(text).readonly()],
    lookaround: [text.regex(/^(?!a)(?<first>.)\k<first>[^]\-$/), "bb\n-", "aa\n-", "bc\n-"],
    affixes: [text.startsWith("a.").endsWith("-z").includes("+"), "a.+-z", "ab+-z"],
    email: [text.email(), "ann@example.com", ".ann@example.com"],
    url: [text.url(), "https://example.com/a?b=c"],
    uuid: [text.uuid(), UUID, UUID.slice(1)],
    cuid: [text.cuid(), "cjld2cjxh0000qzrmn831i7rn"],
    ulid: [text.ulid(), "01ARZ3NDEKTSV4RRFFQ69G5FAV"],
    nanoid: [text.nanoid(), "V1StGXR8_Z5jdHi6B-myT"],
    emoji: [text.emoji(), "😀"],
    base64: [text.base64(), "YQ==", "YQ="],
    base64url: [text.base64url(), "YQ", "Y+=="],
    jwt: [text.jwt(), JWT],
    datetime: [text.datetime({ offset: true }), "2024-02-29T10:00:00Z", "2023-02-29T10:00:00Z"],
    date: [text.date(), "2024-02-29", "2023-02-29"],
    time: [text.time(), "10:00:00", "25:00:00"],
    duration: [text.duration(), "P1DT2H"],
  };
}

const only3 = {
  ip: [z3.string().ip(), "10.0.0.1", "::1", "10.0.0.256"],
  cidr: [z3.string().cidr({ version: "v4" }), "10.0.0.0/8", "10.0.0.0/33"],
  native: [z3.nativeEnum({ A: "a", B: 1 })],
  message: [z3.string().min(1, "Say something.")],
};
const only4 = {
  int32: [z4.int32(), 2 ** 31],
  float32: [z4.float32(), 1e39],
  guid: [z4.guid(), UUID],
  uuidv7: [z4.uuidv7(), UUID, UUID.replace("-4", "-7")],
  ipv4: [z4.ipv4(), "10.0.0.1", "::1"],
  ipv6: [z4.ipv6(), "10.0.0.1", "::1"],
  cidrv4: [z4.cidrv4(), "10.0.0.1/8", "10.0.0.0/33"],
  cidrv6: [z4.cidrv6(), "2001:db8::/32", "2001:db8::/129"],
  e164: [z4.e164(), "+14155550123"],
  mac: [z4.mac(), "00:1a:2b:3c:4d:5e"],
  hex: [z4.hex(), "c0ffee"],
  hash: [z4.hash("md5"), "d41d8cd98f00b204e9800998ecf8427e"],
  hostname: [z4.hostname(), "example.com", "-a.com"],
  lowercase: [z4.string().lowercase(), "A"],
  template: [z4.templateLiteral(["v", z4.int()]), "v1", "vx"],
  literals: [z4.literal(["a", 1])],
  json: [z4.json()],
  named: [z4.array(z4.number().meta({ id: "Amount", examples: [1], deprecated: true }))],
};

const cases = [];
function add(target, types, write) {
  for (const [name, [type, ...own]] of Object.entries(types)) {
    const values = [...ANY, ...own].map((value) => [value, type.safeParse(value).success]);
    cases.push({ target, name, schema: write(type), values });
  }
}
console.warn = () => {};
for (const target of ["jsonSchema7", "jsonSchema2019-09", "openApi3", "openAi"]) {
  const write = (type) => zodToJsonSchema(type, { target, errorMessages: true });
  add(`3 ${target}`, { ...common(z3), ...only3 }, write);
}
for (const target of ["draft-2020-12", "draft-7", "draft-4", "openapi-3.0"]) {
  const write = (type) => z4.toJSONSchema(type, { target, io: "input", reused: "ref" });
  add(`4 ${target}`, { ...common(z4), ...only4 }, write);
}
console.log(JSON.stringify(cases));
