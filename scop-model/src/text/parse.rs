//! Reads a SCoP. Its guard only takes the parameters, pointers, strides and invariants as inputs.

use super::print::FLAG_NAMES;
use crate::guard::{Definition, InvariantId, Step};
use crate::ir::ValueId;
use crate::op::{Binary, Cast, Flags, FloatCompare, IntCompare, Intrinsic, Op, Overflow, Type};
use crate::{Access, Array, ArrayId, Base, Body, Index, Loop, LoopId, Node, NodeId, NodeKind, Output, ScalarKind};
use crate::{Scop, Statement, Storage, Stride, Subscript};
use conure_polyhedra::{PwAff, Set, Tuple};
use cranelift_entity::EntityRef;
use std::collections::HashMap;
use std::str::FromStr;

/// The deepest nesting of operations on one line.
const MAX_NESTING: usize = 64;

/// Why a text is no SCoP.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct ParseError {
    /// The line, from 1.
    pub line: usize,
    /// What is wrong with it.
    pub message: String,
}

type Result<T> = std::result::Result<T, String>;

struct Parser {
    scop: Scop,
    /// The open loops, each with its indentation.
    loops: Vec<(usize, LoopId)>,
    /// The current statement's names for its counters, and for its nodes.
    counters: String,
    nodes: HashMap<String, NodeId>,
    invariants: HashMap<String, InvariantId>,
}

impl FromStr for Scop {
    type Err = ParseError;

    fn from_str(text: &str) -> std::result::Result<Scop, ParseError> {
        let (guard, params, arrays, statements, loops, outputs, provenance) = Default::default();
        let context = Set::universe(Tuple::anonymous(0));
        let scop = Scop {
            name: String::new(),
            location: None,
            guard,
            params,
            context,
            arrays,
            statements,
            loops,
            outputs,
            provenance,
            dispatch: Default::default(),
        };
        let mut parser = Parser {
            scop,
            loops: Vec::new(),
            counters: String::new(),
            nodes: HashMap::new(),
            invariants: HashMap::new(),
        };
        for (index, line) in text.trim_start_matches('\u{feff}').lines().enumerate() {
            let indentation = line.len() - line.trim_start().len();
            parser.line(indentation, line.trim()).map_err(|message| ParseError { line: index + 1, message })?;
        }
        Ok(parser.scop)
    }
}

/// Splits at the commas outside brackets.
fn arguments(list: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |character| {
        depth += i32::from(matches!(character, '(' | '[')) - i32::from(matches!(character, ')' | ']'));
        character == ',' && depth == 0
    };
    list.split(is_separator).map(str::trim).filter(|argument| !argument.is_empty()).collect()
}

/// Whether an arithmetic operator stands outside all brackets. A `+` that is followed by a flag is none.
fn has_infix(text: &str) -> bool {
    let mut depth = 0;
    text.char_indices().any(|(at, character)| {
        depth += i32::from(matches!(character, '(' | '[')) - i32::from(matches!(character, ')' | ']'));
        let is_flag = || FLAG_NAMES.iter().any(|(name, _)| text[at + 1..].starts_with(name));
        depth == 0 && (matches!(character, '-' | '*' | '/') || (character == '+' && !is_flag()))
    })
}

/// Splits `head<open>list<close>`.
fn call(text: &str, open: char, close: char) -> Option<(&str, Vec<&str>)> {
    let (head, list) = text.strip_suffix(close)?.split_once(open)?;
    Some((head.trim(), arguments(list)))
}

fn parse_type(name: &str) -> Result<Type> {
    let bits = name.strip_prefix('i').and_then(|bits| bits.parse().ok()).filter(|bits| (1..=64).contains(bits));
    let mut others = [Type::F32, Type::F64, Type::Pointer].into_iter();
    bits.map(Type::Int)
        .or_else(|| others.find(|ty| ty.to_string() == name))
        .ok_or_else(|| format!("`{name}` is no type"))
}

fn parse_op(name: &str) -> Option<Op> {
    let plain = [Op::FNeg, Op::Select, Op::Freeze, Op::PointerAdd, Op::LibrarySqrt]
        .into_iter()
        .find(|op| op.to_string() == name);
    match name.split_once('.') {
        Some(("icmp", predicate)) => IntCompare::from_name(predicate).map(Op::ICmp),
        Some(("fcmp", predicate)) => FloatCompare::from_name(predicate).map(Op::FCmp),
        Some(("overflows", arithmetic)) => Overflow::from_name(arithmetic).map(Op::Overflows),
        Some(("llvm", intrinsic)) => Intrinsic::from_name(intrinsic).map(Op::Intrinsic),
        _ => plain.or(Binary::from_name(name).map(Op::Binary)).or(Cast::from_name(name).map(Op::Cast)),
    }
}

impl Parser {
    fn line(&mut self, indentation: usize, line: &str) -> Result<()> {
        let (keyword, rest) =
            line.split_once(char::is_whitespace).map_or((line, ""), |(keyword, rest)| (keyword, rest.trim()));
        if keyword == "for" || (line.ends_with('}') && keyword != "context") {
            self.loops.retain(|&(outer, _)| outer < indentation);
        }
        match keyword {
            "" => {}
            "scop" => rest.clone_into(&mut self.scop.name),
            "context" if !self.scop.params.is_empty() || !self.scop.statements.is_empty() => {
                return Err("there is one context, before the statements".into());
            }
            "context" => {
                self.scop.context = rest.parse().map_err(|error| format!("{error}"))?;
                for name in self.scop.context.param_names().to_vec() {
                    let id = self.input(Type::I64);
                    self.scop.params.insert(name, id);
                }
            }
            "array" | "scalar" | "scratch" => self.array(keyword, rest)?,
            "output" => self.scop.outputs.push(Output { scalar: self.array_named(rest)?, value: ValueId::new(0) }),
            "for" if rest.is_empty() => self.loops.push((indentation, self.scop.loops.push(Loop::default()))),
            "for" => return Err("only the passes may make claims about a loop".into()),
            _ if line.ends_with('}') => self.statement(line)?,
            _ => self.node(line)?,
        }
        Ok(())
    }

    fn input(&mut self, ty: Type) -> InvariantId {
        let id = self.scop.guard.invariants.push(ty);
        self.scop.guard.steps.push(Step::Define(id, Definition::Input(ValueId::new(id.index()))));
        id
    }

    fn array_named(&self, name: &str) -> Result<ArrayId> {
        self.scop
            .arrays
            .iter()
            .find(|(_, array)| &*array.name == name)
            .map(|(id, _)| id)
            .ok_or_else(|| format!("no array is called `{name}`"))
    }

    fn array(&mut self, keyword: &str, text: &str) -> Result<()> {
        let malformed = || format!("expected `{keyword} NAME: TYPE ..`");
        let (name, rest) = text.split_once(':').ok_or_else(malformed)?;
        let (ty, shape) = rest.trim().split_once(char::is_whitespace).ok_or_else(malformed)?;
        let list = || call(shape.trim(), '[', ']').map(|(_, list)| list).ok_or_else(malformed);
        let storage = match (keyword, shape.trim()) {
            ("scalar", "value") => Storage::Scalar(ScalarKind::Value),
            ("scalar", "phi") => Storage::Scalar(ScalarKind::Phi),
            ("scalar", "exitphi") => Storage::Scalar(ScalarKind::ExitPhi),
            ("scratch", _) => {
                self.counters.clear();
                Storage::Scratch {
                    extents: list()?
                        .into_iter()
                        .map(|extent| Ok(self.index(extent)?.otherwise))
                        .collect::<Result<_>>()?,
                }
            }
            _ => {
                let stride = |text: &str| match text {
                    "*" => Ok(Stride::Runtime(self.input(Type::I64))),
                    _ => text.parse().map(Stride::Fixed).map_err(|_| format!("`{text}` is no stride")),
                };
                let strides = list()?.into_iter().map(stride).collect::<Result<_>>()?;
                Storage::Memory { base: Base::Pointer(self.input(Type::Pointer)), strides }
            }
        };
        self.scop.arrays.push(Array { name: name.trim().into(), element: parse_type(ty)?, storage });
        Ok(())
    }

    fn statement(&mut self, line: &str) -> Result<()> {
        let domain = line.parse::<Set>().map_err(|error| format!("{error}"))?.without_dim_names();
        if domain.dims() != self.loops.len()
            || domain.param_names().iter().any(|name| !self.scop.params.contains_key(name))
        {
            return Err("a domain has a dimension per loop, and only the context's parameters".into());
        }
        let tuple = line
            .split_once('{')
            .and_then(|(_, rest)| rest.split_once('[')?.1.split_once(']'))
            .map_or("", |(tuple, _)| tuple);
        let is_new = |name: &&str| {
            name.starts_with(char::is_alphabetic)
                && name.chars().all(char::is_alphanumeric)
                && !self.scop.params.contains_key(*name)
        };
        let names = arguments(tuple);
        let name = |dim: usize| {
            names
                .get(dim)
                .copied()
                .filter(is_new)
                .filter(|name| !names[..dim].contains(name))
                .map_or(format!("i{dim}"), str::to_owned)
        };
        self.counters = (0..domain.dims()).map(name).collect::<Vec<_>>().join(", ");
        self.nodes.clear();
        self.scop.statements.push(Statement {
            domain,
            loops: self.loops.iter().map(|&(_, id)| id).collect(),
            body: Body::new(),
        });
        Ok(())
    }

    fn index(&self, text: &str) -> Result<Index> {
        let params: Vec<&str> = self.scop.params.keys().map(|name| &**name).collect();
        let function = format!("[{}] -> {{ [{}] -> [({text})] }}", params.join(", "), self.counters);
        let function: PwAff =
            function.parse().map_err(|_| format!("`{text}` is not affine in the counters and parameters"))?;
        Index::from_pw_aff(&function, &Set::universe(function.tuple().clone())).map_err(|error| error.to_string())
    }

    fn body(&mut self) -> Result<&mut Body> {
        self.scop
            .statements
            .last_mut()
            .map(|statement| &mut statement.body)
            .ok_or_else(|| "expected a statement's domain first".into())
    }

    fn node(&mut self, line: &str) -> Result<()> {
        let (line, when) = match line.rsplit_once(" when ") {
            Some((line, condition)) => (line, Some(self.value(condition.trim(), Some(Type::BOOL), 0)?)),
            None => (line, None),
        };
        let (target, value) = line
            .split_once(" = ")
            .map(|(target, value)| (target.trim(), value.trim()))
            .ok_or("expected `TARGET = VALUE`")?;
        let id = if let Some((name, ty)) = target.split_once(':').filter(|_| target.starts_with('%')) {
            let id = self.value(value, Some(parse_type(ty.trim())?), 0)?;
            self.nodes.insert(name.trim().to_owned(), id);
            id
        } else {
            let access = self.access(target, 0)?;
            let value = self.value(value, Some(self.scop.arrays[access.array].element), 0)?;
            self.body()?.push(Node::new(NodeKind::Store(access, value), Type::Void))
        };
        self.body()?[id].when = when;
        Ok(())
    }

    fn access(&mut self, text: &str, depth: usize) -> Result<Access> {
        let (name, list) = call(text, '[', ']').ok_or_else(|| format!("`{text}` is no value"))?;
        let array = self.array_named(name)?;
        if list.len() != self.scop.arrays[array].dims() {
            return Err(format!("`{name}` has {} subscripts", self.scop.arrays[array].dims()));
        }
        let subscript = |text: &str| match text.starts_with('%') {
            true => self.value(text, None, depth + 1).map(Subscript::Computed),
            false => self.index(text).map(Subscript::Index),
        };
        Ok(Access { array, subscripts: list.into_iter().map(subscript).collect::<Result<_>>()?, span: 1, align: 1 })
    }

    /// Adds the nodes of a value, whose type is `expected` unless it has its own.
    fn value(&mut self, text: &str, expected: Option<Type>, depth: usize) -> Result<NodeId> {
        if depth > MAX_NESTING {
            return Err(format!("operations nest more than {MAX_NESTING} deep"));
        } else if text.starts_with('%') {
            return self.nodes.get(text).copied().ok_or_else(|| format!("`{text}` is not defined"));
        }
        let number = text.parse::<f64>().ok();
        if number.is_none() && has_infix(text) {
            return Err(format!(
                "`{text}` has an operator between values: write a call, such as `fadd(a, b)` or `mul(a, b)`"
            ));
        }
        let ty = expected.unwrap_or(if text.contains('.') && number.is_some() { Type::F64 } else { Type::I64 });
        let node = match (number, call(text, '(', ')')) {
            (Some(number), _) => Node::new(NodeKind::Constant(constant(text, number, ty)?), ty),
            (_, Some(("", _))) => Node::new(NodeKind::Index(self.index(text)?), ty),
            (_, Some((head, operands))) => self.operation(head, &operands, expected, depth)?,
            _ if text.strip_prefix('g').is_some_and(|digits| digits.parse::<u32>().is_ok()) => {
                let id = self.invariants.get(text).copied().unwrap_or_else(|| self.input(ty));
                self.invariants.insert(text.to_owned(), id);
                Node::new(NodeKind::Invariant(id), self.scop.guard.invariants[id])
            }
            _ => {
                let access = self.access(text, depth)?;
                let ty = self.scop.arrays[access.array].element;
                Node::new(NodeKind::Load(access), ty)
            }
        };
        Ok(self.body()?.push(node))
    }

    fn operation(&mut self, head: &str, texts: &[&str], expected: Option<Type>, depth: usize) -> Result<Node> {
        let mut words = head.split('+');
        let op = words.next().and_then(parse_op).ok_or_else(|| format!("`{head}` is no operation"))?;
        let flag = |word| {
            FLAG_NAMES
                .iter()
                .find(|(name, _)| *name == word)
                .map(|&(_, flag)| flag)
                .ok_or_else(|| format!("`{word}` is no flag"))
        };
        let flags = words.map(flag).try_fold(Flags::NONE, |flags, flag| flag.map(|flag| flags | flag))?;
        if !op.arity().contains(&texts.len()) {
            return Err(format!("`{op}` takes {} operands, not {}", op.arity().start(), texts.len()));
        }
        let mut operand_type = expected.filter(|_| !matches!(op, Op::ICmp(_) | Op::FCmp(_) | Op::Cast(_)));
        let mut operands = smallvec::SmallVec::new();
        for (position, text) in texts.iter().enumerate() {
            let is_condition = op == Op::Select && position == 0;
            let id = self.value(text, if is_condition { Some(Type::BOOL) } else { operand_type }, depth + 1)?;
            operand_type = if is_condition { operand_type } else { Some(self.body()?[id].ty) };
            operands.push(id);
        }
        let ty = match op {
            Op::ICmp(_) | Op::FCmp(_) => Some(Type::BOOL),
            Op::Cast(_) => expected,
            _ => operand_type,
        };
        Ok(Node::new(
            NodeKind::Apply(op, flags, operands),
            ty.ok_or_else(|| format!("the type of `{head}` is unknown"))?,
        ))
    }
}

fn constant(text: &str, number: f64, ty: Type) -> Result<u64> {
    match (ty, text.parse::<i128>()) {
        (Type::F32, _) => Ok((number as f32).to_bits().into()),
        (Type::F64, _) => Ok(number.to_bits()),
        (Type::Int(bits), Ok(integer)) => Ok(integer as u64 & (u64::MAX >> (64 - bits))),
        _ => Err(format!("`{text}` is no {ty}")),
    }
}
