//! The whole control plane, from files to clients.

mod callers;
mod convergence;
mod debug;
mod files;
mod operation;
mod reports;
mod secrets;

fn service(name: &str) -> String {
    format!("Service one/{name} {{ports: [{{name: http, port: 80}}], selector: {{app: {name}}}}}\n")
}

fn cluster(name: &str) -> String {
    format!("outbound|80||{name}.one.svc.cluster.local")
}
