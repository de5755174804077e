/// How a struct's field appears in a manifest.
#[derive(Clone, Copy)]
pub(crate) struct Field {
    /// The Rust name, which is also protobuf's unless `spelling` is set.
    pub(super) name: &'static str,
    spelling: Option<&'static str>,
    pub(super) is_required: bool,
    /// It may be left out, but not given as zero, or as an empty list or map.
    pub(super) is_non_empty: bool,
}

impl Field {
    pub(crate) const fn new(name: &'static str) -> Self {
        Self { name, spelling: None, is_required: false, is_non_empty: false }
    }

    pub(crate) const fn spelt(self, spelling: &'static str) -> Self {
        Self { spelling: Some(spelling), ..self }
    }

    pub(crate) const fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    pub(crate) const fn non_empty(self) -> Self {
        Self { is_non_empty: true, ..self }
    }

    pub(super) fn is_named(&self, key: &str, allow_snake_case: bool) -> bool {
        match self.spelling {
            Some(spelling) => key == spelling || (allow_snake_case && same_field(key, spelling)),
            None => key.chars().eq(camel_case(self.name)) || (allow_snake_case && key == self.name),
        }
    }

    pub(crate) fn json_name(&self) -> String {
        self.spelling.map_or_else(|| camel_case(self.name).collect(), String::from)
    }
}

/// Whether `key` is `json_name`, in either snake or camel case.
pub(crate) fn same_field(key: &str, json_name: &str) -> bool {
    camel_case(key).eq(json_name.chars())
}

fn camel_case(name: &str) -> impl Iterator<Item = char> {
    let mut starts_word = false;
    name.chars().filter_map(move |c| {
        let capital = std::mem::replace(&mut starts_word, c == '_');
        (c != '_').then(|| if capital { c.to_ascii_uppercase() } else { c })
    })
}
