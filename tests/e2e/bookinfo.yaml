# What each of Bookinfo's examples must do. A stage is meshcheck's, with `apply` for the example files. Its checks fail
# under the stage before it, so a pass shows that its own files took effect.
- apply: []
  checks:
    - &reviews {from: productpage-v1, to: "http://reviews:9080/", by: [reviews-v1, reviews-v2, reviews-v3], peer: default/bookinfo-productpage}
    - &details {from: productpage-v1, to: "http://details:9080/", by: [details-v1, details-v2]}
    - &ratings {from: reviews-v2, to: "http://ratings:9080/", by: [ratings-v1, ratings-v2, ratings-v2-mysql, ratings-v2-mysql-vm]}
    - {from: out-1, to: "http://istio-ingressgateway.istio-system/productpage", fails: true}
- apply: [networking/bookinfo-gateway]
  checks:
    - &ingress {from: out-1, to: "http://istio-ingressgateway.istio-system/productpage", by: productpage-v1, peer: istio-system/ingress}
    - {<<: *ingress, to: "http://istio-ingressgateway.istio-system/static/a.css"}
    - {<<: *ingress, to: "http://istio-ingressgateway.istio-system/login", method: POST}
    - {<<: *ingress, to: "http://istio-ingressgateway.istio-system/logout"}
    - {<<: *ingress, to: "http://istio-ingressgateway.istio-system/api/v1/products/0"}
    - {from: out-1, to: "http://istio-ingressgateway.istio-system/productpage/more", status: 404}
- apply: [networking/certmanager-gateway]
  checks:
    - {from: out-1, to: "http://istio-ingressgateway.istio-system/.well-known/acme-challenge/a", by: solver}
    - {from: out-1, to: "http://istio-ingressgateway.istio-system/productpage", status: 404}
- apply: [&subsets networking/destination-rule-all, networking/virtual-service-all-v1]
  checks: &first
    - {<<: *reviews, by: [reviews-v1]}
    - {<<: *details, by: [details-v1]}
    - {<<: *ratings, by: [ratings-v1]}
    - {from: reviews-v1, to: "http://productpage:9080/", by: productpage-v1}
- apply: [*subsets, networking/virtual-service-reviews-test-v2]
  checks:
    - &jason {<<: *reviews, headers: {end-user: jason}, by: [reviews-v2]}
    - {<<: *reviews, headers: {end-user: jasmine}, by: [reviews-v1]}
- apply: [*subsets, networking/virtual-service-reviews-jason-v2-v3]
  checks: [*jason, &third {<<: *reviews, by: [reviews-v3]}]
- apply: [*subsets, networking/virtual-service-reviews-90-10]
  checks: [&tenth {<<: *reviews, by: [reviews-v1, reviews-v2], share: {reviews-v2: 0.1}, count: 400, within: 0.04}]
- apply: [*subsets, networking/virtual-service-reviews-50-v3]
  checks: [&half {<<: *reviews, by: [reviews-v1, reviews-v3], share: {reviews-v3: 0.5}}]
- apply: [*subsets, networking/virtual-service-reviews-80-20]
  checks: [{<<: *tenth, share: {reviews-v2: 0.2}, within: 0.05}]
- apply: [networking/destination-rule-reviews, networking/virtual-service-reviews-v2-v3]
  checks: [{<<: *half, by: [reviews-v2, reviews-v3]}]
- apply: [*subsets, networking/virtual-service-reviews-v3]
  checks: [*third]
- apply: [*subsets, networking/virtual-service-details-v2]
  checks: [{<<: *details, by: [details-v2]}]
- apply: [*subsets, networking/virtual-service-ratings-db]
  checks: [*third, {<<: *ratings, by: [ratings-v2]}]
- apply: [*subsets, networking/virtual-service-ratings-mysql]
  checks: [*third, {<<: *ratings, by: [ratings-v2-mysql]}]
- apply: [*subsets, networking/virtual-service-ratings-mysql-vm]
  checks: [*third, {<<: *ratings, by: [ratings-v2-mysql-vm]}]
- apply: [*subsets, networking/virtual-service-ratings-test-abort]
  checks:
    - {from: reviews-v2, to: "http://ratings:9080/", headers: {end-user: jason}, status: 500, attempts: 0}
    - &prompt {<<: *ratings, by: [ratings-v1], took: [0, 5]}
- apply: [*subsets, networking/virtual-service-ratings-test-delay]
  checks:
    - {<<: *ratings, headers: {end-user: jason}, by: ratings-v1, count: 1, timeout: 15, took: [6.9, 13]}
    - *prompt
- apply: [networking/fault-injection-details-v1]
  checks: [{from: productpage-v1, to: "http://details:9080/", status: 555, attempts: 0}]
- apply: [networking/destination-rule-all-mtls, networking/virtual-service-all-v1]
  checks: *first
- apply: [networking/egress-rule-google-apis]
  checks:
    - {from: details-v2, to: "http://www.googleapis.com/books", by: out-2, saw: {port: 443, kind: https, path: /books}}
- apply: [gateway-api/bookinfo-gateway]
  checks:
    - &gateway {from: out-1, to: "http://bookinfo-gateway-istio.default/productpage", by: productpage-v1, peer: default/gateway}
    - {<<: *gateway, to: "http://bookinfo-gateway-istio.default/static/a.css"}
    - {<<: *gateway, to: "http://bookinfo-gateway-istio.default/login", method: POST}
    - {<<: *gateway, to: "http://bookinfo-gateway-istio.default/logout"}
    - {<<: *gateway, to: "http://bookinfo-gateway-istio.default/api/v1/products/0"}
    - {from: out-1, to: "http://bookinfo-gateway-istio.default/statics", status: 404}
- {apply: [gateway-api/route-all-v1], checks: *first}
- {apply: [gateway-api/route-reviews-90-10], checks: [*tenth]}
- {apply: [gateway-api/route-reviews-50-v3], checks: [*half]}
- {apply: [gateway-api/route-reviews-v3], checks: [*third]}
- {apply: [gateway-api/route-reviews-v1], checks: [{<<: *reviews, by: [reviews-v1]}]}
