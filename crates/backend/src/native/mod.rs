//! The model itself, in the pieces of [`lateen_model::native`].
//!
//! A view is what all the proxies of a scope hold, and a few pieces of the proxy's own: those about its workload, and
//! those that it has asked for. Only the second part is gathered again for a demand.

mod bundle;
mod index;
mod own;
mod pieces;
mod resident;

use lateen_compile::{self as compile, Cx, Role};
use lateen_model::Text;
use lateen_xds::{ResourceType, View};

use crate::paging::join;

pub(crate) fn view(cx: &Cx, role: Role, demanded: &[Text]) -> View {
    let scope = cx.get(compile::scope, &());
    let resident = cx.get(resident::resident, &(scope.clone(), role));
    let own = own::table(cx, &scope, role, &resident, demanded);
    View::default().with(ResourceType::Model, join([resident.table, own]))
}
