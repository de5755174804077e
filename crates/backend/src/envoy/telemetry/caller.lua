-- Reads the caller's description of itself, a protobuf Struct in base64, into the metadata `istio.peer`.

local MAX_HEADER_BYTES, MAX_VALUE_BYTES, MAX_CACHED = 4096, 253, 256
local SOURCES = {
  workload = {"WORKLOAD_NAME"}, namespace = {"NAMESPACE"}, cluster = {"CLUSTER_ID"},
  service = {"service.istio.io/canonical-name"}, revision = {"service.istio.io/canonical-revision"},
  app = {"app", "app.kubernetes.io/name"}, version = {"version", "app.kubernetes.io/version"},
}
local DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

local function decode(text)
  local bytes, held, bits = {}, 0, 0
  for digit in text:gmatch("[%w+/]") do
    held, bits = held * 64 + DIGITS:find(digit, 1, true) - 1, bits + 6
    if bits >= 8 then
      bits = bits - 8
      bytes[#bytes + 1], held = string.char(math.floor(held / 2 ^ bits)), held % 2 ^ bits
    end
  end
  return table.concat(bytes)
end

-- A message's fields by number, each a list, up to the first that is not a short string of bytes.
local function fields(message)
  local found, at = {{}, {}, {}, {}, {}}, 1
  while true do
    local key, length, high = message:byte(at, at + 2)
    local list = length and key % 8 == 2 and found[(key - 2) / 8]
    if not list then return found end
    at = at + 2
    if length >= 128 then length, at = length - 128 + 128 * (high or 0), at + 1 end
    list[#list + 1], at = message:sub(at, at + length - 1), at + length
  end
end

local function gather(struct, strings, is_outer)
  for _, entry in ipairs(fields(struct)[1]) do
    local pair = fields(entry)
    local name, value = pair[1][1] or "", fields(pair[2][1] or "")
    if name == "LABELS" and is_outer then gather(value[5][1] or "", strings) else strings[name] = value[3][1] end
  end
  return strings
end

local function describe(header)
  local strings, peer = gather(decode(header), {}, true), {}
  for key, names in pairs(SOURCES) do
    local value = strings[names[1]] or strings[names[2] or names[1]] or ""
    local default = key == "revision" and "latest" or "unknown"
    peer[key] = value ~= default and #value <= MAX_VALUE_BYTES and value:match("^[%w._-]+$") or nil
  end
  return peer
end

local cache, cached = {}, 0

function envoy_on_request(request)
  local header = request:headers():get("x-envoy-peer-metadata")
  if not header or #header > MAX_HEADER_BYTES then return end
  if not cache[header] then
    if cached == MAX_CACHED then cache, cached = {}, 0 end
    cache[header], cached = describe(header), cached + 1
  end
  if next(cache[header]) then request:streamInfo():dynamicMetadata():set("istio", "peer", cache[header]) end
end
