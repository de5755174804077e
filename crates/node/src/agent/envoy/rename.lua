-- Stock Envoy prefixes the standard metrics with `envoy_`, and can give a label no default.

local DEFAULTS = {grpc_response_status = "", source_canonical_revision = "latest", destination_canonical_revision = "latest"}

local function reword(start, rest)
  if rest:find('destination_principal="spiffe://', 1, true) then
    rest = rest:gsub('connection_security_policy=""', 'connection_security_policy="mutual_tls"')
  end
  local namespace = rest:match('source_principal="spiffe://[^/"]+/ns/([%w-]+)/')
  if namespace then
    rest = rest:gsub('source_workload_namespace=""', 'source_workload_namespace="' .. namespace .. '"')
  end
  return start .. "istio_" .. rest:gsub('([%w_]+)=""', function(label)
    return label .. '="' .. (DEFAULTS[label] or "unknown") .. '"'
  end)
end

function envoy_on_request(request)
  request:headers():replace("accept", "text/plain")
end

function envoy_on_response(response)
  response:headers():remove("content-length")
  local held = ""
  for chunk in response:bodyChunks() do
    local text = held .. chunk:getBytes(0, chunk:length())
    local whole = #text - (text:reverse():find("\n", 1, true) or #text + 1) + 1
    local lines = ("\n" .. text:sub(1, whole)):gsub("\n# TYPE envoy_istio_", "\n# TYPE istio_")
    chunk:setBytes(lines:gsub("(\n)envoy_istio_([^\n]*)", reword):sub(2))
    held = text:sub(whole + 1)
  end
end
