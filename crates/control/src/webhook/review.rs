//! Kubernetes' `AdmissionReview`.

use base64::{Engine, prelude::BASE64_STANDARD};
use lateen_inject::Patch;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

#[derive(Deserialize)]
pub(super) struct Review {
    pub(super) request: Request,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Request {
    pub(super) uid: String,
    #[serde(default)]
    pub(super) namespace: String,
    /// None when the object is being deleted.
    pub(super) object: Option<Box<RawValue>>,
    pub(super) old_object: Option<Box<RawValue>>,
}

/// The default admits the object as it is.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Verdict {
    pub(super) refusal: Option<String>,
    pub(super) patch: Option<Patch>,
    pub(super) warnings: Vec<String>,
}

impl Verdict {
    pub(super) fn refused(reason: impl ToString) -> Self {
        Self { refusal: Some(reason.to_string()), ..Self::default() }
    }

    pub(super) fn outcome(&self) -> &'static str {
        match (&self.refusal, &self.patch) {
            (Some(_), _) => "refused",
            (None, Some(_)) => "changed",
            (None, None) => "admitted",
        }
    }

    pub(super) fn answer(self, uid: &str) -> Value {
        let mut response = json!({"uid": uid, "allowed": self.refusal.is_none(), "warnings": self.warnings});
        if let Some(message) = self.refusal {
            response["status"] = json!({"code": 400, "message": message});
        }
        if let Some(patch) = self.patch {
            response["patchType"] = "JSONPatch".into();
            response["patch"] = BASE64_STANDARD.encode(json!(patch).to_string()).into();
        }
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
    }
}
