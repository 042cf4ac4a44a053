//! Printing a tree as YAML, in block style.

use std::fmt::{self, Display, Formatter};

use super::{Band, LoopStyle, Node, STYLE_NAMES, Schedule};
use crate::{Aff, Map, Name, Result, Set, Tuple, UnionSet};

impl Display for Schedule {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_entry(f, 0, "domain", &self.domain)?;
        write_child(f, 0, &self.root)
    }
}

fn write_entry(f: &mut Formatter<'_>, indent: usize, key: &str, value: &dyn Display) -> fmt::Result {
    write!(f, "{:indent$}{key}: \"", "")?;
    for letter in value.to_string().chars() {
        match letter {
            '\\' | '"' => write!(f, "\\{letter}")?,
            _ if letter.is_control() => write!(f, "\\x{:02x}", u32::from(letter))?,
            _ => write!(f, "{letter}")?,
        }
    }
    writeln!(f, "\"")
}

fn write_child(f: &mut Formatter<'_>, indent: usize, node: &Node) -> fmt::Result {
    let (key, value, child): (_, &dyn Display, _) = match node {
        Node::Leaf => return Ok(()),
        Node::Isolate(set, child) => match &**child {
            Node::Band(band, child) if band.unrolls_isolated() => {
                let isolated = set.insert_dims(set.dims(), band.members.len()).ok();
                return write_band(f, indent, band, isolated.as_ref(), child);
            }
            // isl can only say this of a whole band, and it orders nothing.
            _ => return write_child(f, indent, child),
        },
        Node::Band(band, child) => {
            let isolated = match &**child {
                Node::Isolate(_, inner) if matches!(&**inner, Node::Band(band, _) if band.unrolls_isolated()) => None,
                Node::Isolate(set, _) => Some(set),
                _ => None,
            };
            return write_band(f, indent, band, isolated, child);
        }
        Node::Expansion(contraction, expansion, child) => {
            writeln!(f, "{:indent$}child:", "")?;
            write_entry(f, indent + 2, "contraction", contraction)?;
            write_entry(f, indent + 2, "expansion", expansion)?;
            return write_child(f, indent + 2, child);
        }
        Node::Sequence(branches) | Node::Set(branches) => {
            let key = if matches!(node, Node::Set(_)) { "set" } else { "sequence" };
            writeln!(f, "{0:indent$}child:\n{0:indent$}  {key}:{1}", "", if branches.is_empty() { " []" } else { "" })?;
            return branches.iter().try_for_each(|branch| {
                write_entry(f, indent + 2, "- filter", &branch.filter)?;
                write_child(f, indent + 4, &branch.node)
            });
        }
        Node::Mark(name, child) => ("mark", name, child),
        Node::Context(set, child) => ("context", set, child),
        Node::Guard(set, child) => ("guard", set, child),
        Node::Filter(filter, child) => ("filter", filter, child),
        Node::Extension(extension, child) => ("extension", extension, child),
    };
    writeln!(f, "{:indent$}child:", "")?;
    write_entry(f, indent + 2, key, value)?;
    write_child(f, indent + 2, child)
}

fn write_band(f: &mut Formatter<'_>, indent: usize, band: &Band, isolated: Option<&Set>, child: &Node) -> fmt::Result {
    writeln!(f, "{:indent$}child:", "")?;
    let indent = indent + 2;
    // The members share one list of parameters, in front.
    let mut params: Vec<Name> = Vec::new();
    for (set, aff) in band.members.iter().flat_map(|member| member.value.iter()).flat_map(|value| value.pieces()) {
        params.extend(set.param_names().iter().cloned().chain(aff.params()));
    }
    params.sort();
    params.dedup();
    let members = band.members.iter().map(|member| {
        let text = member.value.to_string();
        text[text.find('{').unwrap_or(0)..].to_owned()
    });
    let header = if params.is_empty() { String::new() } else { format!("[{}] -> ", params.join(", ")) };
    write_entry(f, indent, "schedule", &format_args!("{header}[{}]", members.collect::<Vec<_>>().join(", ")))?;
    if band.permutable {
        writeln!(f, "{:indent$}permutable: 1", "")?;
    }
    if band.members.iter().any(|member| member.coincident) {
        let flags: Vec<&str> = band.members.iter().map(|member| if member.coincident { "1" } else { "0" }).collect();
        writeln!(f, "{:indent$}coincident: [ {} ]", "", flags.join(", "))?;
    }
    if let Some(options) = options(band, isolated).ok().filter(|options| !options.is_plainly_empty()) {
        write_entry(f, indent, "options", &options)?;
    }
    write_child(f, indent, child)
}

/// The loop styles, and the isolated values of the prefix and the band, as isl's options.
fn options(band: &Band, isolated: Option<&Set>) -> Result<UnionSet> {
    let mut options = UnionSet::new();
    for (position, member) in band.members.iter().enumerate() {
        let tuple = match STYLE_NAMES.iter().find(|(style, _)| *style == member.style) {
            Some((_, name)) => Tuple::named(*name, 1),
            None if member.style == LoopStyle::Default => continue,
            None => Tuple::pair(Tuple::named("isolate", 0), Tuple::named("unroll", 1)),
        };
        options.insert(Set::from_constraints(tuple, [Aff::dim(0).equals(Aff::constant(position))])?)?;
    }
    if let Some(set) = isolated
        && let Some(outer) = set.dims().checked_sub(band.members.len())
    {
        let pair = Map::from_flat(set, Tuple::anonymous(outer), Tuple::anonymous(band.members.len()))?.wrap();
        options.insert(pair.with_tuple(pair.tuple().with_name("isolate"))?)?;
    }
    Ok(options)
}
