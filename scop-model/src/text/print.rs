//! Prints a SCoP.

use crate::op::{Flags, Op, Type};
use crate::{
    Access, Array, Base, Body, Index, LoopKind, Node, NodeId, NodeKind, Scop, Statement, Storage, Stride, Subscript,
};
use cranelift_entity::SecondaryMap;
use std::fmt::{Display, Formatter, Result};

/// The flags that decide what the passes may do.
pub(super) const FLAG_NAMES: [(&str, Flags); 2] = [("reassoc", Flags::REASSOC), ("contract", Flags::CONTRACT)];

/// The longest operation that is written inside another.
const MAX_NESTED_TEXT: usize = 80;

pub(crate) fn joined<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Type::Void => write!(f, "void"),
            Type::Int(bits) => write!(f, "i{bits}"),
            Type::F32 => write!(f, "f32"),
            Type::F64 => write!(f, "f64"),
            Type::Pointer => write!(f, "ptr"),
            Type::Other { id, .. } => write!(f, "type{id}"),
        }
    }
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Op::Binary(op) => f.write_str(op.name()),
            Op::FNeg => f.write_str("fneg"),
            Op::ICmp(predicate) => write!(f, "icmp.{}", predicate.name()),
            Op::FCmp(predicate) => write!(f, "fcmp.{}", predicate.name()),
            Op::Overflows(arithmetic) => write!(f, "overflows.{}", arithmetic.name()),
            Op::Cast(cast) => f.write_str(cast.name()),
            Op::Select => f.write_str("select"),
            Op::Freeze => f.write_str("freeze"),
            Op::PointerAdd => f.write_str("ptradd"),
            Op::Intrinsic(intrinsic) => write!(f, "llvm.{}", intrinsic.name()),
            Op::LibrarySqrt => f.write_str("sqrt"),
            Op::Opaque { instruction, .. } => write!(f, "opaque.{instruction}"),
        }
    }
}

impl Display for Index {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        for (constraints, value) in &self.cases {
            write!(f, "{} ? {value} : ", joined(constraints, " and "))?;
        }
        write!(f, "{}", self.otherwise)
    }
}

impl Scop {
    fn access_text(&self, access: &Access) -> String {
        let subscript = |subscript: &Subscript| match subscript {
            Subscript::Index(index) => index.to_string(),
            Subscript::Computed(node) => node.to_string(),
        };
        let span = if access.span == 1 { String::new() } else { format!(" x{}", access.span) };
        format!("{}[{}]{span}", self.arrays[access.array].name, joined(access.subscripts.iter().map(subscript), ", "))
    }

    /// `operand` gives the text of each node that this one uses.
    fn node_text(&self, node: &Node, operand: &dyn Fn(&NodeId) -> String) -> String {
        match &node.kind {
            NodeKind::Constant(bits) if node.ty == Type::F64 => format!("{:?}", f64::from_bits(*bits)),
            NodeKind::Constant(bits) if node.ty == Type::F32 => format!("{:?}", f32::from_bits(*bits as u32)),
            NodeKind::Constant(bits) => bits.to_string(),
            NodeKind::Invariant(id) => id.to_string(),
            NodeKind::Prefetch(access) => format!("prefetch({})", self.access_text(access)),
            NodeKind::Index(index) => format!("({index})"),
            NodeKind::Apply(op, flags, operands) => {
                let set = FLAG_NAMES.iter().filter(|(_, flag)| flags.contains(*flag));
                format!(
                    "{op}{}({})",
                    joined(set.map(|(name, _)| format!("+{name}")), ""),
                    joined(operands.iter().map(operand), ", ")
                )
            }
            NodeKind::Load(access) => self.access_text(access),
            NodeKind::Store(access, value) => format!("{} = {}", self.access_text(access), operand(value)),
        }
    }

    /// Whether a node reads back the same when written inside its one user.
    fn can_nest(&self, body: &Body, id: NodeId) -> bool {
        let uses =
            |(user, node): (NodeId, &Node)| node.inputs().into_iter().filter(move |&x| x == id).map(move |_| user);
        let [user] = body.iter().flat_map(uses).collect::<Vec<_>>()[..] else { return false };
        let (node, is_load) = (&body[id], body[id].is_load());
        let keeps_type = match &body[user].kind {
            NodeKind::Store(access, value) => *value == id && self.arrays[access.array].element == node.ty,
            NodeKind::Apply(Op::Cast(_) | Op::ICmp(_) | Op::FCmp(_) | Op::PointerAdd, ..) => is_load,
            NodeKind::Apply(..) => true,
            _ => false,
        };
        let is_store_between = || body.iter().any(|(other, node)| id < other && other < user && node.is_store());
        let is_plain_element = node.access().is_none_or(|access| self.arrays[access.array].element == node.ty);
        let is_leaf = node.inputs().is_empty() && !is_load;
        let is_operand = node.when.is_none() && body[user].when != Some(id);
        keeps_type && is_plain_element && is_operand && (is_leaf || (body[user].when.is_none() && !is_store_between()))
    }

    fn write_statement(&self, f: &mut Formatter<'_>, statement: &Statement) -> Result {
        let indent = "  ".repeat(statement.loops.len());
        writeln!(f, "{indent}{}", statement.domain)?;
        // The text of each node that is written where it is used.
        let mut nested: SecondaryMap<NodeId, Option<String>> = SecondaryMap::new();
        for (id, node) in &statement.body {
            let text = self.node_text(node, &|input| nested[*input].clone().unwrap_or_else(|| input.to_string()));
            if text.len() <= MAX_NESTED_TEXT && self.can_nest(&statement.body, id) {
                nested[id] = Some(text);
                continue;
            }
            let result = if node.is_store() || matches!(node.kind, NodeKind::Prefetch(_)) {
                String::new()
            } else {
                format!("{id}: {} = ", node.ty)
            };
            let when = node.when.map(|condition| format!(" when {condition}")).unwrap_or_default();
            writeln!(f, "{indent}  {result}{text}{when}")?;
        }
        Ok(())
    }

    fn write_loops(&self, f: &mut Formatter<'_>, statement: &Statement, from: usize) -> Result {
        for (depth, &id) in statement.loops.iter().enumerate().skip(from) {
            write!(f, "{}for", "  ".repeat(depth))?;
            match self.loops[id].kind {
                LoopKind::Sequential => {}
                LoopKind::Cold => write!(f, " cold")?,
                LoopKind::Independent => write!(f, " independent")?,
                LoopKind::Threads { .. } => write!(f, " threads")?,
                LoopKind::Doacross { .. } => write!(f, " pipelined")?,
                LoopKind::Stages { .. } => write!(f, " stages")?,
                LoopKind::RegisterTile(tile) => write!(f, " tile {}x{}x{}", tile.rows, tile.vectors, tile.width)?,
                LoopKind::GpuBlocks => write!(f, " gpu-blocks")?,
                LoopKind::GpuThreads { count } => write!(f, " gpu-threads {count}")?,
            }
            if self.loops[id].has_barrier {
                write!(f, " barrier")?;
            }
            for &array in &self.loops[id].locals {
                write!(f, " local {}", self.arrays[array].name)?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

impl Display for Scop {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        writeln!(f, "scop {}\ncontext {}", self.name, self.context)?;
        for (id, array) in &self.arrays {
            if self.is_visible(id) || self.accesses_to(id).next().is_some() {
                writeln!(f, "{array}")?;
            }
        }
        let mut previous = None;
        for statement in &self.statements {
            self.write_loops(f, statement, previous.map_or(0, |previous| statement.common_depth(previous)))?;
            self.write_statement(f, statement)?;
            previous = Some(statement);
        }
        for output in &self.outputs {
            writeln!(f, "output {}", self.arrays[output.scalar].name)?;
        }
        Ok(())
    }
}

impl Display for Array {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let Array { name, element, storage } = self;
        match storage {
            Storage::Memory { base, strides } => {
                let picked = match base {
                    Base::Pointer(_) => None,
                    Base::Choice(_) => Some("choice".to_owned()),
                    Base::Rows { .. } => Some("rows".to_owned()),
                };
                let stride =
                    |stride: &Stride| if let Stride::Fixed(bytes) = stride { bytes.to_string() } else { "*".into() };
                write!(
                    f,
                    "array {name}: {element} [{}]",
                    joined(picked.into_iter().chain(strides.iter().map(stride)), ", ")
                )
            }
            Storage::Scalar(kind) => write!(f, "scalar {name}: {element} {}", format!("{kind:?}").to_lowercase()),
            Storage::Scratch { extents } => write!(f, "scratch {name}: {element} [{}]", joined(extents, ", ")),
        }
    }
}
