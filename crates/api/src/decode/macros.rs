/// Gives an implementation of `Decode` its `SHAPE`.
macro_rules! shape {
    ($($variant:tt)*) => {
        #[cfg(test)]
        const SHAPE: $crate::decode::Shape = $crate::decode::Shape::$($variant)*;
    };
}

/// Declares structs that decode from a map. A field is written
/// `[#[doc]] pub name [as "jsonName"]: Type [= default] [=> required | non_empty],`.
/// Its JSON name is its name in camel case.
macro_rules! records {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {$(
            $(#[$field_attribute:meta])*
            $field_visibility:vis $field:ident $(as $json:literal)? : $type:ty $(= $default:expr)? $(=> $flag:ident)?,
        )*}
    )*) => {$(
        $(#[$attribute])*
        #[derive(Debug, Clone, PartialEq)]
        $visibility struct $name {
            $($(#[$field_attribute])* $field_visibility $field: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: records!(@default $($default)?),)* }
            }
        }

        impl $crate::decode::Decode for $name {
            shape!(Record(&[$(
                ($crate::decode::Field::new(stringify!($field)) $(.spelt($json))?, <$type as $crate::decode::Decode>::SHAPE),
            )*]));

            #[allow(unused_mut, unused_variables, reason = "a struct may have no fields")]
            fn decode(node: &$crate::tree::Node, decoder: &mut $crate::decode::Decoder) -> Option<Self> {
                use $crate::decode::Field;
                const FIELDS: &[Field] = &[$(Field::new(stringify!($field)) $(.spelt($json))? $(.$flag())?,)*];
                let mut record = Self::default();
                decoder.record(node, FIELDS, &mut |field, node, decoder| match field {
                    $(stringify!($field) => decoder.assign(&mut record.$field, node),)*
                    _ => {}
                })?;
                Some(record)
            }
        }
    )*};
    (@default) => { Default::default() };
    (@default $default:expr) => { $default };
}

/// Declares enums that decode from a string. The first variant is the default.
macro_rules! enums {
    ($(
        $(#[$attribute:meta])*
        pub enum $name:ident { $first:ident = $first_text:literal $(, $variant:ident = $text:literal)* $(,)? }
    )*) => {$(
        $(#[$attribute])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name {
            #[default]
            $first,
            $($variant,)*
        }

        impl $name {
            /// The value as a manifest spells it.
            pub fn as_str(self) -> &'static str {
                match self {
                    Self::$first => $first_text,
                    $(Self::$variant => $text,)*
                }
            }
        }

        impl $crate::decode::Decode for $name {
            shape!(Choice(&[$first_text, $($text,)*]));

            fn decode(node: &$crate::tree::Node, decoder: &mut $crate::decode::Decoder) -> Option<Self> {
                let position = decoder.choice(node, &[$first_text, $($text,)*])?;
                [Self::$first, $(Self::$variant,)*].get(position).copied()
            }
        }
    )*};
}
