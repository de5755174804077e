use std::fmt;

use http::Uri;

use super::HttpError;

/// An absolute `http` or `https` URL without credentials.
#[derive(Clone, Debug)]
pub(crate) struct Url {
    pub(super) secure: bool,
    pub(super) authority: http::uri::Authority,
    /// The path and the query.
    pub(super) target: String,
}

impl Url {
    pub(crate) fn parse(text: &str) -> Result<Self, HttpError> {
        let uri: Uri = text.parse().map_err(|_| HttpError::BadUrl)?;
        let secure = match uri.scheme_str() {
            Some("https") => true,
            Some("http") => false,
            _ => return Err(HttpError::BadUrl),
        };
        let authority = uri.authority().filter(|authority| !authority.as_str().contains('@'));
        let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        Ok(Self {
            secure,
            authority: authority.ok_or(HttpError::BadUrl)?.clone(),
            target: format!("{}{query}", uri.path()),
        })
    }

    /// Where a reference in this URL's response leads. It never leads from `https` to `http`.
    pub(crate) fn follow(&self, reference: &str) -> Result<Self, HttpError> {
        let (scheme, authority, path) = (self.scheme(), &self.authority, self.path());
        let has_scheme = reference.split(['/', '?']).next().is_some_and(|start| start.contains(':'));
        let next = Self::parse(&match reference.as_bytes() {
            _ if has_scheme => reference.into(),
            [b'/', b'/', ..] => format!("{scheme}:{reference}"),
            [b'/', ..] => format!("{scheme}://{authority}{reference}"),
            [b'?', ..] => format!("{scheme}://{authority}{path}{reference}"),
            _ => format!("{scheme}://{authority}{}/{reference}", path.rsplit_once('/').unwrap_or_default().0),
        })?;
        if self.secure && !next.secure { Err(HttpError::Downgrade) } else { Ok(next) }
    }

    pub(super) fn host(&self) -> &str {
        self.authority.host().trim_matches(['[', ']'])
    }

    pub(super) fn port(&self) -> u16 {
        self.authority.port_u16().unwrap_or(if self.secure { 443 } else { 80 })
    }

    fn scheme(&self) -> &'static str {
        if self.secure { "https" } else { "http" }
    }

    fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}{}", self.scheme(), self.authority, self.target)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_resolve_but_never_to_plaintext() {
        let follow = |reference| Url::parse("https://a/b/c?d").unwrap().follow(reference).map(|url| url.to_string());
        let cases = [
            ("https://x:1", "https://x:1/"),
            ("//x/y", "https://x/y"),
            ("/y?to=http://z", "https://a/y?to=http://z"),
            ("?e", "https://a/b/c?e"),
            ("y", "https://a/b/y"),
        ];
        for (reference, expected) in cases {
            assert_eq!(follow(reference).unwrap(), expected);
        }
        assert!(matches!(follow("http://a/b"), Err(HttpError::Downgrade)));
        for reference in ["file:///keys", "ftp://a/b", "https://user@a/"] {
            assert!(matches!(follow(reference), Err(HttpError::BadUrl)), "{reference}");
        }
    }
}
