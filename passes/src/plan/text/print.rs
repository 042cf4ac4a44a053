//! Prints a plan.

use super::{LETTERS, PURPOSES};
use crate::plan::{Along, Axis, Binding, Cut, Operand, Pack, Plan, RegisterTiling, Selector, Step, Tile, TilePurpose};
use conure_polyhedra::{Aff, Constraint};
use std::fmt::{Display, Formatter, Result};

fn joined<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn letters(name: u32) -> String {
    let before = (name / LETTERS).checked_sub(1).map(letters).unwrap_or_default();
    format!("{before}{}", char::from(b'a' + (name % LETTERS) as u8))
}

/// A function, with each counter named by its loop's label.
fn expression(aff: &Aff) -> String {
    let counters = aff.params().into_iter().filter_map(|name| Some((format!("L{}", name.strip_prefix("_c")?), name)));
    counters.fold(aff.clone(), |aff, (label, name)| aff.substitute_param(&name, &Aff::param(label))).to_string()
}

/// A bound with no negative term on either side.
fn bound(bound: &Constraint) -> String {
    let added = bound.aff.terms().iter().filter(|(_, factor)| factor.is_positive());
    let mut left: Aff = added.map(|(atom, factor)| Aff::from(atom.clone()) * factor).sum();
    if bound.aff.constant_term().is_positive() {
        left = left + Aff::from(bound.aff.constant_term());
    }
    let right = &left - &bound.aff;
    format!("{} {} {}", expression(&left), if bound.is_equality { "=" } else { ">=" }, expression(&right))
}

/// Bounds that all hold.
pub(crate) fn print_bounds(bounds: &[Constraint]) -> String {
    format!("[{}]", joined(bounds.iter().map(bound)))
}

impl Display for Plan {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        self.write(f, 0, 0)
    }
}

impl Plan {
    /// `depth` loops are open, and `level` blocks.
    fn write(&self, f: &mut Formatter<'_>, mut depth: usize, level: usize) -> Result {
        let indent = "  ".repeat(level);
        for step in &self.steps {
            let labelled = match step {
                Step::Tile(_) => 1,
                Step::Wavefront { .. } => 2,
                Step::Split { .. } | Step::Pack(_) | Step::Unroll { .. } | Step::RegisterTile(_) => 0,
            };
            let labels = joined((depth..depth + labelled).map(|depth| format!("L{depth}")));
            writeln!(f, "{indent}{labels}{}{step}", if labelled > 0 { ": " } else { "" })?;
            depth += labelled;
        }
        for part in &self.inside {
            write!(f, "{indent}run {}", joined(&part.pieces))?;
            if part.plan != Plan::default() {
                writeln!(f, " {{")?;
                part.plan.write(f, depth, level + 1)?;
                write!(f, "{indent}}}")?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

impl Display for Step {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Step::Tile(tile) => write!(f, "{tile}"),
            Step::Wavefront { first, second, binding } => {
                write!(f, "wavefront {} by {}, {} by {}{binding}", first.along, first.size, second.along, second.size)
            }
            Step::Split { pieces, cut, name } => {
                match cut {
                    Cut::Convex => write!(f, "separate {pieces}"),
                    Cut::At(aff) => write!(f, "split {pieces} at {}", expression(aff)),
                    Cut::Peel(all) => write!(f, "peel {pieces} where {}", print_bounds(all)),
                    Cut::Grid(all) => write!(f, "divide {pieces} by {}", print_bounds(all)),
                }?;
                write!(f, " as {}", letters(*name))
            }
            Step::Pack(pack) => write!(f, "{pack}"),
            Step::Unroll { along, count } => write!(f, "unroll {along} times {count}"),
            Step::RegisterTile(tiling) => write!(f, "{tiling}"),
        }
    }
}

impl Display for Tile {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        if (self.size, self.purpose) == (1, TilePurpose::Plain) {
            write!(f, "loop {}{}", self.along, self.binding)?;
        } else {
            let (word, _) = PURPOSES.iter().find(|entry| entry.1 == self.purpose).expect("each purpose has a word");
            write!(f, "{word} {} by {}{}", self.along, self.size, self.binding)?;
        }
        if self.has_barrier {
            write!(f, " barrier")?;
        }
        match self.source.as_ref().map(|source| &source.attributes[..]) {
            None | Some([]) => Ok(()),
            Some(attributes) => {
                write!(f, "  # {}", joined(attributes.iter().map(|attribute| attribute.name.escape_debug())))
            }
        }
    }
}

/// With the space before it.
impl Display for Binding {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Binding::Serial => Ok(()),
            Binding::Cold => write!(f, " cold"),
            Binding::Independent => write!(f, " independent"),
            Binding::Threads { min_work } => write!(f, " threads from {min_work}"),
            Binding::Doacross { min_work } => write!(f, " doacross from {min_work}"),
            Binding::Stages { gap } => write!(f, " stages gap {gap}"),
            Binding::GpuBlocks => write!(f, " gpu-blocks"),
            Binding::GpuThreads { count } => write!(f, " gpu-threads {count}"),
        }
    }
}

impl Display for Along {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match &self.0[..] {
            [(selector, aff)] if *selector == Selector::default() => f.write_str(&expression(aff)),
            all => {
                write!(f, "[{}]", joined(all.iter().map(|(selector, aff)| format!("{selector}: {}", expression(aff)))))
            }
        }
    }
}

impl Display for Selector {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        f.write_str(self.statement.as_deref().unwrap_or("*"))?;
        self.label.map_or(Ok(()), |label| write!(f, ".{}{}", letters(label.name), label.part))
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Operand::Array(array) => write!(f, "@{}", array.as_u32()),
            Operand::Node(node) => write!(f, "{node}"),
        }
    }
}

impl Display for Axis {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Axis::Offset { dim, padding: 0 } => write!(f, "i{dim}"),
            Axis::Offset { dim, padding } => write!(f, "i{dim} pad {padding}"),
            Axis::Strip { dim, width } => write!(f, "i{dim} / {width}"),
            Axis::Lane { dim, width } => write!(f, "i{dim} % {width}"),
        }
    }
}

impl Display for Pack {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let (operands, layout) = (joined(&self.operands), joined(&self.layout));
        let step = if self.is_snapshot { "snapshot" } else { "pack" };
        write!(f, "{step} {operands} of {} into [{layout}] as {}", self.piece, letters(self.name))?;
        self.prefetch.map_or(Ok(()), |it| write!(f, " prefetch i{} during i{} / {}", it.ahead, it.during, it.width))
    }
}

impl Display for RegisterTiling {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "register-tile")?;
        if let Some(along) = &self.rows {
            write!(f, " rows {} along {along}", self.shape.rows)?;
        }
        if let Some(along) = &self.lanes {
            write!(f, " vectors {} width {} along {along}", self.shape.vectors, self.shape.width)?;
        }
        write!(f, " over {}", joined(&self.loops))?;
        if !self.streams.is_empty() {
            write!(f, " prefetch {}", joined(self.streams.iter().map(|&array| Operand::Array(array))))?;
        }
        Ok(())
    }
}
