namespace: shop
tests:
- name: batch may not POST to api
  from: jobs/batch
  to: http://api.shop/orders/1
  method: POST
  expect: {allowed: false, status: 403}
- name: /v2 goes to subset v2
  from: web
  to: http://api/v2/items
  expect: {subset: v2, workload: api-v2, service: api, port: 8080, path: /items, host: api, mutualTls: true}
- name: a tenth of the rest goes to v2
  from: web
  to: http://api/
  expect: {shares: {v1: 90, v2: 10}}
- name: an administrator gets in
  from: web
  to: http://api/admin
  headers: {x-canary: yes}
  claims: {iss: "https://login.example.com", sub: someone, role: admin}
  expect: {allowed: true}
- name: the shop is open to "the world" & <everyone>
  from: outside
  to: http://shop.example.com/
  expect: {workload: shop/web}
- from: legacy/old
  to: tcp://db.shop:5432
  expect: {allowed: false}
