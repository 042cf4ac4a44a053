//! Moves a SCoP's accesses to mirrors, and adds the loops that copy to and from those on the host.

use super::{Buffer, Footprint, add_statement, param, span};
use crate::guard::InvariantId;
use crate::op::{Cast, Flags, FloatCompare, IntCompare, Intrinsic, Op, Type};
use crate::program::{Code, loops_around};
use crate::{Access, Array, ArrayId, Body, Index, Loop, Node, NodeId, NodeKind, Scop, Statement, Storage, Subscript};
use conure_polyhedra::ast::Expr;
use conure_polyhedra::{Aff, Result, Set, Tuple};

const ERROR: Type = Type::Int(32);

/// The fields of an [`Offload`](super::Offload) with the same names.
pub(super) struct Mirrors {
    pub shapes: Vec<(InvariantId, Expr)>,
    pub buffers: Vec<Buffer>,
    pub copy_in: Code,
    pub copy_out: Code,
    pub error: Option<ArrayId>,
}

impl Mirrors {
    pub fn new(scop: &mut Scop, footprints: &[Footprint]) -> Result<Mirrors> {
        let (mut shapes, mut buffers, mut ins, mut outs) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let (statements, error) = (scop.statements.len(), note_errors(scop));
        for Footprint { array, touched, incoming, outgoing } in footprints {
            let (mut firsts, mut extents) = (Vec::new(), Vec::new());
            for dim in 0..touched.dims() {
                let parts = [("first", &mut firsts), ("extent", &mut extents)];
                for ((role, affs), value) in parts.into_iter().zip(span(touched, dim, &scop.context)?) {
                    let (id, aff) = param(scop, &format!("_{role}{}.{dim}", array.as_u32()));
                    shapes.push((id, value));
                    affs.push(aff);
                }
            }
            let Array { name, element, .. } = scop.arrays[*array].clone();
            let storage = Storage::Scratch { extents };
            let mirror = scop.arrays.push(Array { name: format!("{name}.mirror").into(), element, storage });
            let may_keep =
                scop.accesses_to(*array).any(|(place, _)| scop[place].is_store() && scop[place].when.is_some());
            let may_keep = may_keep && scop.arrays[*array].is_memory();
            let nodes = scop.statements[..statements].iter_mut().flat_map(|statement| statement.body.values_mut());
            for access in nodes.filter_map(Node::access_mut).filter(|access| access.array == *array) {
                *access = mirrored(access, mirror, element, &firsts);
            }

            let own = Access::new(*array, (0..touched.dims()).map(Aff::dim), 1);
            let staged = mirrored(&own, mirror, element, &firsts);
            let [is_uploaded, is_downloaded] = [!incoming.is_empty()?, !outgoing.is_empty()?];
            if is_uploaded {
                ins.push(visit(scop, incoming, copy(&own, &staged, element))?);
            }
            if is_downloaded {
                let body =
                    if may_keep { copy_if_changed(&staged, &own, element) } else { copy(&staged, &own, element) };
                outs.push(visit(scop, outgoing, body)?);
            }
            buffers.push(Buffer { array: mirror, is_uploaded, is_downloaded });
        }
        if let Some(array) = error {
            let mut body = Body::new();
            let zero = body.push(Node::new(NodeKind::Constant(0), ERROR));
            body.push(Node::new(NodeKind::Store(Access::new(array, [], ERROR.bytes()), zero), Type::Void));
            ins.push(Code::Run(add_statement(scop, 0, body), Vec::new()));
            buffers.push(Buffer { array, is_uploaded: true, is_downloaded: true });
        }
        Ok(Mirrors { shapes, buffers, copy_in: Code::Block(ins), copy_out: Code::Block(outs), error })
    }
}

/// The same element in a mirror, whose subscripts start at `firsts`.
fn mirrored(access: &Access, mirror: ArrayId, element: Type, firsts: &[Aff]) -> Access {
    let shifted = |(subscript, first): (&Subscript, &Aff)| {
        let Subscript::Index(index) = subscript else { unreachable!("no data choose an element on a device") };
        let cases = index.cases.iter().map(|(constraints, value)| (constraints.clone(), value - first)).collect();
        Subscript::Index(Index { cases, otherwise: &index.otherwise - first })
    };
    let subscripts = access.subscripts.iter().zip(firsts).map(shifted).collect();
    Access { array: mirror, subscripts, span: 1, align: element.bytes() }
}

/// Loops that run `body` for each of the elements.
fn visit(scop: &mut Scop, elements: &Set, body: Body) -> Result<Code> {
    let index = add_statement(scop, elements.dims(), body);
    let loops = (0..elements.dims()).map(|_| scop.loops.push(Loop::default())).collect();
    let domain = elements.with_tuple(Tuple::named("Copy", elements.dims()))?;
    loops_around(vec![(index, Statement { domain, loops, body: Body::new() })], &scop.context)
}

pub(super) fn copy(from: &Access, to: &Access, ty: Type) -> Body {
    let mut body = Body::new();
    let value = body.push(Node::new(NodeKind::Load(from.clone()), ty));
    body.push(Node::new(NodeKind::Store(to.clone(), value), Type::Void));
    body
}

fn apply(body: &mut Body, op: Op, operands: &[NodeId], ty: Type) -> NodeId {
    body.push(Node::new(NodeKind::Apply(op, Flags::NONE, operands.into()), ty))
}

/// An element that the original leaves alone may be read-only, or in use by another thread.
fn copy_if_changed(from: &Access, to: &Access, ty: Type) -> Body {
    let mut body = Body::new();
    let [new, old] = [from, to].map(|access| body.push(Node::new(NodeKind::Load(access.clone()), ty)));
    let bits_of = |value| apply(&mut body, Op::Cast(Cast::BitCast), &[value], Type::Int(8 * ty.bytes() as u8));
    let bits = if ty.is_float() { [new, old].map(bits_of) } else { [new, old] };
    let differs = apply(&mut body, Op::ICmp(IntCompare::Ne), &bits, Type::BOOL);
    body.push(Node { when: Some(differs), ..Node::new(NodeKind::Store(to.clone(), new), Type::Void) });
    body
}

/// Has each square root of the C library set a flag in place of `errno`. Returns the flag, if there is such a root.
fn note_errors(scop: &mut Scop) -> Option<ArrayId> {
    let (flag, mut is_used) = (scop.arrays.next_key(), false);
    for body in scop.statements.iter_mut().map(|statement| &mut statement.body) {
        for id in body.keys() {
            let (ty, when) = (body[id].ty, body[id].when);
            let NodeKind::Apply(op @ Op::LibrarySqrt, _, operands) = &mut body[id].kind else { continue };
            let operand = operands[0];
            (*op, is_used) = (Op::Intrinsic(Intrinsic::Sqrt), true);
            let [zero, one] =
                [(0, ty), (1, ERROR)].map(|(bits, ty)| body.push(Node::new(NodeKind::Constant(bits), ty)));
            let mut fails = apply(body, Op::FCmp(FloatCompare::Olt), &[operand, zero], Type::BOOL);
            if let Some(runs) = when {
                fails = apply(body, Op::Select, &[runs, fails, runs], Type::BOOL);
            }
            let store = NodeKind::Store(Access::new(flag, [], ERROR.bytes()), one);
            body.push(Node { when: Some(fails), ..Node::new(store, Type::Void) });
        }
    }
    let storage = Storage::Scratch { extents: Vec::new() };
    is_used.then(|| scop.arrays.push(Array { name: "errno.mirror".into(), element: ERROR, storage }))
}
