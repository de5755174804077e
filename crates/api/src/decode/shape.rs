use super::Field;

/// What a type accepts, as far as a schema can say it.
#[derive(Clone, Copy)]
pub(crate) enum Shape {
    Any,
    /// A map of anything.
    AnyMap,
    Text,
    Bool,
    Integer {
        min: i128,
        max: i128,
    },
    Number,
    Choice(&'static [&'static str]),
    List(&'static Shape),
    Map(&'static Shape),
    Record(&'static [(Field, Shape)]),
}
