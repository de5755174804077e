use super::{Filter, GROUP};
use crate::Text;

records! {
    pub struct ReferenceGrant {
        pub from: Vec<GrantFrom> => required,
        pub to: Vec<GrantTo> => required,
    }

    pub struct GrantFrom {
        pub group: Text => required,
        pub kind: Text => required,
        pub namespace: Text => required,
    }

    pub struct GrantTo {
        pub group: Text => required,
        pub kind: Text => required,
        pub name: Option<Text>,
    }

    pub struct ParentRef {
        pub group: Text = GROUP.into(),
        pub kind: Text = "Gateway".into(),
        pub namespace: Option<Text>,
        pub name: Text => required,
        pub section_name: Option<Text>,
        pub port: Option<u16>,
    }

    pub struct BackendRef {
        pub group: Text,
        pub kind: Text = "Service".into(),
        pub namespace: Option<Text>,
        pub name: Text => required,
        pub port: Option<u16>,
        pub weight: u32 = 1,
        pub filters: Vec<Filter>,
    }

    pub struct BackendObjectRef {
        pub group: Text,
        pub kind: Text = "Service".into(),
        pub namespace: Option<Text>,
        pub name: Text => required,
        pub port: Option<u16>,
    }

    pub struct SecretRef {
        pub group: Text,
        pub kind: Text = "Secret".into(),
        pub namespace: Option<Text>,
        pub name: Text => required,
    }

    pub struct ObjectRef {
        pub group: Text => required,
        pub kind: Text => required,
        pub namespace: Option<Text>,
        pub name: Text => required,
    }

    pub struct LocalObjectRef {
        pub group: Text => required,
        pub kind: Text => required,
        pub name: Text => required,
    }
}
