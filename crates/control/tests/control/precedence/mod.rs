//! Istio's rules for what a proxy sees, and for which of several resources counts.

mod destination_rules;
mod peer_authentication;
mod routes;
mod visibility;

use crate::support::world::World;

/// A service in each of two namespaces, and a fixture.
fn world(fixture: &str) -> World {
    World::of(&format!(
        "Service one/a {{clusterIP: 10.0.0.1, ports: [{{name: http, port: 80}}], selector: {{app: a}}}}
         Service two/b {{clusterIP: 10.0.0.2, ports: [{{name: http, port: 80}}], selector: {{app: b}}}}
         {fixture}"
    ))
}
