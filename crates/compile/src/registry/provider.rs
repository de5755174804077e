//! The service behind one of the mesh's extension providers.

use lateen_model::{Host, Text};
use smol_str::format_smolstr;

use super::{concrete, preferred, services_named};
use crate::{Cx, Slot};

/// `name` is a host or `namespace/host`. Gives that host and its upstream, or why there is none.
pub(crate) fn provider_slot(cx: &Cx, (name, port): &(Text, u16)) -> Result<(Host, Slot), Text> {
    let (namespace, host) = name.split_once('/').map_or((None, &**name), |(namespace, host)| (Some(namespace), host));
    let host = Host::new(host);
    let find = |wanted: &Host| {
        let mut rivals = services_named(cx, wanted);
        rivals
            .retain(|service| *wanted != host || namespace.is_none_or(|namespace| service.key.namespace == namespace));
        preferred(cx, rivals)
    };
    let service = concrete(&host, find).filter(|service| service.port(*port).is_some());
    let service = service.ok_or_else(|| format_smolstr!("there is no service `{name}` with port {port}"))?;
    Ok((host, Slot { service: service.key.clone(), port: *port, subset: Text::default(), relay: false }))
}
