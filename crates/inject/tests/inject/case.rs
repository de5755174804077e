//! A pod in a mesh, written in YAML's flow style.

use lateen_api::Resource;
use lateen_inject::{Injector, Outcome, Refusal, Surroundings};
use serde_json::{Value, json};

pub(crate) fn yaml(text: &str) -> Value {
    lateen_api::parse_untyped(text).unwrap()
}

pub(crate) struct Case {
    pub(crate) pod: Value,
    pub(crate) values: String,
    pub(crate) mesh: String,
    pub(crate) surroundings: Surroundings,
}

impl Case {
    /// One container, in a namespace that asks for sidecars.
    pub(crate) fn new() -> Self {
        let pod = yaml("{metadata: {name: web-1, labels: {app: web}}, spec: {containers: [{name: app, image: app}]}}");
        let surroundings = Surroundings { namespace: "shop".into(), ..Surroundings::default() };
        Self { pod, values: String::new(), mesh: String::new(), surroundings }.namespace("{istio-injection: enabled}")
    }

    /// Lays a JSON merge patch over the pod.
    pub(crate) fn with(mut self, patch: &str) -> Self {
        json_patch::merge(&mut self.pod, &yaml(patch));
        self
    }

    pub(crate) fn annotated(mut self, key: &str, value: &str) -> Self {
        self.pod["metadata"]["annotations"][key] = value.into();
        self
    }

    pub(crate) fn container(mut self, container: &str) -> Self {
        self.pod["spec"]["containers"].as_array_mut().unwrap().push(yaml(container));
        self
    }

    pub(crate) fn namespace(mut self, labels: &str) -> Self {
        self.surroundings.labels = serde_json::from_value(yaml(labels)).unwrap();
        self
    }

    pub(crate) fn values(self, values: &str) -> Self {
        Self { values: values.into(), ..self }
    }

    pub(crate) fn mesh(self, mesh: &str) -> Self {
        Self { mesh: mesh.into(), ..self }
    }

    pub(crate) fn proxy_config(mut self, metadata: &str, spec: &str) -> Self {
        let kind = "apiVersion: networking.istio.io/v1beta1, kind: ProxyConfig";
        let manifests =
            lateen_api::parse(format!("{{{kind}, metadata: {metadata}, spec: {spec}}}").as_bytes()).unwrap();
        let Resource::ProxyConfig(config) = &manifests.resources[0].resource else { panic!("not a ProxyConfig") };
        self.surroundings.proxy_configs.push(config.clone());
        self
    }

    pub(crate) fn outcome(&self) -> Result<Outcome, Refusal> {
        Injector::new(&self.values, &self.mesh).unwrap().inject(&self.pod, &self.surroundings)
    }

    pub(crate) fn refusal(&self) -> String {
        self.outcome().unwrap_err().to_string()
    }

    pub(crate) fn injected(&self) -> Injected {
        let Outcome::Injected { pod, patch, warnings } = self.outcome().unwrap() else { panic!("it is skipped") };
        let mut patched = self.pod.clone();
        json_patch::patch(&mut patched, &patch).unwrap();
        assert_eq!(patched, pod);
        let again = Injector::new(&self.values, &self.mesh).unwrap().inject(&pod, &self.surroundings).unwrap();
        let Outcome::Injected { patch, .. } = again else { panic!("it is skipped the second time") };
        assert_eq!(json!(patch), json!([]), "a second injection changes the pod");
        Injected { pod, warnings }
    }
}

pub(crate) struct Injected {
    pub(crate) pod: Value,
    pub(crate) warnings: Vec<String>,
}

impl Injected {
    fn list(&self, name: &str) -> impl Iterator<Item = &Value> {
        self.pod["spec"][name].as_array().into_iter().flatten()
    }

    /// The init containers' names, a bar, and the others'.
    pub(crate) fn layout(&self) -> String {
        let names = |list| self.list(list).map(|container| container["name"].as_str().unwrap());
        names("initContainers").chain(["|"]).chain(names("containers")).collect::<Vec<_>>().join(" ")
    }

    pub(crate) fn container(&self, name: &str) -> &Value {
        self.list("initContainers").chain(self.list("containers")).find(|each| each["name"] == name).unwrap()
    }

    pub(crate) fn proxy(&self) -> &Value {
        self.container("istio-proxy")
    }

    pub(crate) fn volume(&self, name: &str) -> &Value {
        self.list("volumes").find(|volume| volume["name"] == name).unwrap_or(&Value::Null)
    }

    pub(crate) fn arguments(&self, container: &str) -> String {
        let arguments = self.container(container)["args"].as_array().unwrap();
        arguments.iter().map(|argument| argument.as_str().unwrap()).collect::<Vec<_>>().join(" ")
    }

    /// One of the proxy's.
    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        self.proxy()["env"].as_array().unwrap().iter().find(|variable| variable["name"] == name)?["value"].as_str()
    }

    pub(crate) fn annotation(&self, key: &str) -> Option<&str> {
        self.pod["metadata"]["annotations"][key].as_str()
    }

    /// The pod as the input of another injection.
    pub(crate) fn again(&self) -> Case {
        Case { pod: self.pod.clone(), ..Case::new() }
    }
}
