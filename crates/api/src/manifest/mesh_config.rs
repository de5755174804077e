//! Mesh settings, which are YAML inside a string inside YAML.

use super::object::Reader;
use super::position::{Finder, name_span};
use super::yaml::Documents;
use super::{Located, Note};
use crate::check::Checker;
use crate::decode::{Decode, Decoder, Dialect};
use crate::mesh::{MeshConfig, ProxyConfig, ProxyDefaults};
use crate::tree::Node;
use crate::{FieldPath, Kind, Problem, Resource, Segment, Span, validate};

records! {
    struct Data {
        mesh: crate::Text,
    }
}

pub(super) fn read(node: &Node, file: &str) -> Result<Located, Vec<Note>> {
    let root = FieldPath::root().field("data").field("mesh");
    let mut reader = Reader::new(Kind::MeshConfig, node);
    let Data { mesh } = reader.field("data");
    let outer = node.get("data").and_then(|data| data.get("mesh")).unwrap_or(node).span;
    let in_file = |span| translate(span, &mesh, outer, file);

    let tree = Documents::new(&mesh).next().map_err(|note| {
        vec![Note { span: in_file(note.span), message: format!("mesh settings: {}", note.message), ..note }]
    })?;
    reader.decoder.dialect = Dialect::Mesh;
    let config = reader.decoder.within(Segment::Field("data".into()), |decoder| {
        decoder.within(Segment::Field("mesh".into()), |decoder| MeshConfig::decode(tree.as_ref()?, decoder))
    });
    let resource = reader.finish(|checker| {
        let mut config = config.unwrap_or_default();
        validate::mesh_config(checker, &root, &config);
        validate::log_formats(checker, &root, &mut config);
        config
    });

    let mut finder = Finder::default();
    let mut locate = |problem: &Problem| match (&tree, problem.path.segments().strip_prefix(root.segments())) {
        (Some(tree), Some(path)) => in_file(finder.find(tree, path)),
        _ => finder.find(node, problem.path.segments()),
    };
    let problem_spans: Vec<_> = resource.problems().iter().map(&mut locate).collect();
    let errors = resource.problems().iter().zip(&problem_spans).filter(|(problem, _)| problem.is_error());
    let notes: Vec<_> = errors
        .map(|(error, span)| Note::new(*span, format!("{}: {}", error.path, error.message), error.help.clone()))
        .collect();
    if notes.is_empty() {
        Ok(Located { resource, span: name_span(node), problem_spans, written: None })
    } else {
        Err(notes)
    }
}

/// For settings that [`read`] has accepted.
pub(super) fn proxy_defaults(mut reader: Reader<'_>) -> Resource {
    let Data { mesh } = reader.field("data");
    let settings = parse_untyped(&mesh).unwrap_or_default();
    let written = settings.get("defaultConfig").or(settings.get("default_config"));
    reader.finish(|_| ProxyDefaults(written.cloned().unwrap_or_default()))
}

impl MeshConfig {
    /// What is wrong with settings that are not in a ConfigMap yet. It fails if they are not YAML.
    pub fn check(text: &str) -> Result<Vec<Problem>, String> {
        let (mut config, mut checker) = decode_alone::<Self>(text)?;
        validate::mesh_config(&mut checker, &FieldPath::root(), &config);
        validate::log_formats(&mut checker, &FieldPath::root(), &mut config);
        Ok(checker.into_problems())
    }
}

fn decode_alone<T: Decode + Default>(text: &str) -> Result<(T, Checker), String> {
    let tree = Documents::new(text).next().map_err(|note| note.message)?;
    let mut decoder = Decoder::new(Dialect::Mesh);
    let settings = tree.and_then(|tree| T::decode(&tree, &mut decoder)).unwrap_or_default();
    Ok((settings, Checker::new(crate::Text::default(), decoder.problems)))
}

impl ProxyConfig {
    /// Reads one proxy's settings from YAML or JSON, as in `PROXY_CONFIG`. Unknown fields are passed over.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let text = std::str::from_utf8(bytes).map_err(|error| error.to_string())?;
        let (config, mut checker) = decode_alone::<Self>(text)?;
        validate::proxy_config(&mut checker, &FieldPath::root(), &config);
        match checker.into_problems().into_iter().find(Problem::is_error) {
            Some(error) => Err(format!("{}: {}", error.path, error.message)),
            None => Ok(config),
        }
    }
}

/// Reads the first document of YAML or JSON untyped, for settings that are only merged and passed on.
pub fn parse_untyped(text: &str) -> Result<serde_json::Value, String> {
    let tree = Documents::new(text).next().map_err(|note| note.message)?;
    Ok(tree.and_then(|tree| Decode::decode(&tree, &mut Decoder::new(Dialect::Mesh))).unwrap_or_default())
}

/// Maps a span in the string `inner` to the file. That is exact for a `|` block, whose lines are the file's less
/// their indentation; any other string is shown whole.
fn translate(span: Span, inner: &str, outer: Span, file: &str) -> Span {
    let exact = || {
        let before = inner.get(..span.start as usize)?;
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let line = inner[line_start..].lines().next().filter(|line| !line.is_empty())?;
        let number = before.trim_start_matches('\n').matches('\n').count();
        let block = file.get(outer.range())?;
        let first = block.find(inner.trim_start().lines().next()?)?;
        let skipped: usize = block[first..].split_inclusive('\n').take(number).map(str::len).sum();
        let column = block[first + skipped..].lines().next()?.find(line)?;
        let start = outer.start + (first + skipped + column + before.len() - line_start) as u32;
        Some(Span { start, end: start + span.end.saturating_sub(span.start) })
    };
    exact().unwrap_or(outer)
}
