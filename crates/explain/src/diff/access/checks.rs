//! How else a workload checks its callers: by mutual TLS, tokens and authorizers.

use std::collections::BTreeMap;

use lateen_api::Text;
use lateen_compile::MutualTls;
use lateen_model::access::{Delegation, TokenRule};

use super::super::{
    Both, align,
    front::Front,
    report::{CheckChange, ModeChange, cite},
};
use crate::world::World;

type Server<'p> = (&'p Text, Both<&'p Front>);

pub(super) fn modes(servers: &[Server], worlds: Both<&World>) -> Vec<ModeChange> {
    let rank = |mode| match mode {
        MutualTls::Disabled => (0, "plaintext only"),
        MutualTls::Permissive => (1, "open to mutual TLS and plaintext"),
        MutualTls::Strict => (2, "mutual TLS only"),
    };
    let mut all = BTreeMap::<_, Vec<Text>>::new();
    for (name, fronts) in servers {
        for (port, sides) in align(fronts.map(|front| &front.modes)) {
            if let Some(sides) = sides.transpose().filter(|sides| sides.map(|it| it.0).differs()) {
                let key = (sides.map(|it| rank(it.0)), sides.map(|it| it.1.as_ref()));
                all.entry(key).or_default().push(format!("{name}:{port}").into());
            }
        }
    }
    let changes = all.into_iter().map(|((ranks, origins), ports)| ModeChange {
        ports,
        mode: ranks.map(|(_, name)| name),
        is_lost: ranks.after < ranks.before,
        source: cite(worlds, origins),
    });
    changes.collect()
}

pub(super) fn tokens_and_authorizers(servers: &[Server], worlds: Both<&World>) -> Vec<CheckChange> {
    let mut all = BTreeMap::<_, Vec<Text>>::new();
    for (name, fronts) in servers {
        let tokens = fronts.map(|front| front.accesses().flat_map(|it| &it.tokens).map(|rule| (&rule.issuer, rule)));
        let tokens = align(tokens).into_iter().filter_map(|(issuer, rules)| {
            let bare = rules.map(|rule| rule.map(|it| TokenRule { origin: None, ..it.clone() }));
            let change = phrase(&bare, "takes", &format!("tokens of {issuer}"), "with other settings")?;
            Some((change, rules.map(|rule| rule?.origin.as_ref())))
        });
        let asked =
            fronts.map(|front| front.accesses().flat_map(|it| &it.delegations).map(|it| (&it.authorizer.name, it)));
        let asked = align(asked).into_iter().filter_map(|(authorizer, sides): (_, Both<Option<&Delegation>>)| {
            let calls = sides
                .map(|side| side.map(|it| it.rules.iter().map(ToString::to_string).collect::<Vec<_>>().join("; or ")));
            let about = format!("about: {}", calls.after.as_deref().unwrap_or_default());
            let mut change = phrase(&calls, "asks", &format!("the authorizer {authorizer}"), &about)?;
            change.extend(calls.before.is_none().then(|| format!(" {about}")));
            Some((change, sides.map(|side| Some(&side?.rules.first()?.origin))))
        });
        tokens.chain(asked).for_each(|key| all.entry(key).or_default().push((*name).clone()));
    }
    all.into_iter()
        .map(|((change, origins), workloads)| CheckChange { change, workloads, source: cite(worlds, origins) })
        .collect()
}

fn phrase<T: PartialEq>(sides: &Both<Option<T>>, verb: &str, object: &str, otherwise: &str) -> Option<String> {
    sides.differs().then(|| match (&sides.before, &sides.after) {
        (_, None) => format!("no longer {verb} {object}"),
        (None, _) => format!("now {verb} {object}"),
        _ => format!("now {verb} {object} {otherwise}"),
    })
}
