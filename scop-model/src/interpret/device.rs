//! Runs a SCoP as a GPU would, with a memory of its own, and counts what moves.
//!
//! Blocks run backwards. So do the threads of a block, each as far as the next barrier. Memory on the chip starts as garbage.

use super::error::{Result, RunError};
use super::state::{Element, State};
use super::{Interpreter, run_code};
use crate::device::{Buffer, Kernel, Offload, Space, WARP};
use crate::op::{Binary, Intrinsic, Op};
use crate::program::Code;
use crate::{ArrayId, NodeId, NodeKind};
use conure_polyhedra::Name;
use cranelift_entity::EntityRef;
use std::collections::{BTreeMap, HashMap, HashSet};

/// The bytes that a warp loads from the device's memory at a time.
const SECTOR: i64 = 32;
const GARBAGE: u64 = 0x7f;

/// What a run on the device has done.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// The kernels that were started.
    pub launches: u64,
    /// The elements that threads have loaded from the device's memory.
    pub loads: u64,
    /// Their bytes.
    pub loaded_bytes: u64,
    /// The bytes of the sectors that each warp has fetched for them. They are no more where loads are coalesced.
    pub fetched_bytes: u64,
    /// The products of floats.
    pub products: u64,
    /// Each array that went to the device, with the number of its elements.
    pub uploads: Vec<(Name, usize)>,
    /// Likewise for those that came back.
    pub downloads: Vec<(Name, usize)>,
}

/// A statement and its arguments.
type Instance = (usize, Vec<i64>);
type Elements = HashMap<Element, u64>;

impl Interpreter<'_> {
    /// As [`Self::run`], for a version of this SCoP that has loops on a GPU. Also returns its traffic.
    pub fn run_offloaded(&mut self, offload: &Offload) -> Result<(Vec<Option<u64>>, Traffic)> {
        let (mut global, mut traffic) = (Elements::new(), Traffic::default());
        let (scop, memory, invariants) = (&offload.scop, &mut self.memory, &mut self.invariants);
        let mut host = State { scop, memory, invariants, private: &mut self.private, narrowed: HashMap::new() };
        for (id, value) in &offload.shapes {
            host.invariants[*id] = host.expr(value, &[])? as u64;
        }
        run_code(&mut host, &offload.copy_in, &[])?;
        traffic.uploads = transfer(offload, |buffer| buffer.is_uploaded, host.private, &mut global);
        for (index, counters) in instances(&host, &offload.launches)? {
            let kernel = &offload.kernels[index];
            kernel.counters.iter().zip(counters).for_each(|(&id, counter)| host.invariants[id] = counter as u64);
            let state = State {
                scop,
                memory: host.memory,
                invariants: host.invariants,
                private: &mut global,
                narrowed: HashMap::new(),
            };
            traffic.launches += 1;
            Launch { offload, kernel, state, traffic: &mut traffic }.blocks(0)?;
        }
        traffic.downloads = transfer(offload, |buffer| buffer.is_downloaded, &mut global, host.private);
        if offload.error.is_some_and(|array| host.private[&Element { array, subscripts: Vec::new() }] != 0) {
            return Err(RunError::Errno);
        }
        run_code(&mut host, &offload.copy_out, &[])?;
        Ok((self.outputs(), traffic))
    }
}

fn transfer(
    offload: &Offload,
    moves: fn(&Buffer) -> bool,
    from: &mut Elements,
    to: &mut Elements,
) -> Vec<(Name, usize)> {
    let move_all = |buffer: &Buffer| {
        let before = from.len();
        to.extend(from.extract_if(|element, _| element.array == buffer.array));
        (offload.scop.arrays[buffer.array].name.clone(), before - from.len())
    };
    offload.buffers.iter().filter(|buffer| moves(buffer)).map(move_all).collect()
}

/// What code runs, in order. No data bear on that.
fn instances(state: &State, code: &Code) -> Result<Vec<Instance>> {
    fn trace(state: &State, code: &Code, counters: &mut Vec<i64>, all: &mut Vec<Instance>) -> Result {
        match code {
            Code::Block(codes) => codes.iter().try_for_each(|code| trace(state, code, counters, all)),
            Code::If(test, then, otherwise) => {
                trace(state, if state.expr(test, counters)? != 0 { then } else { otherwise }, counters, all)
            }
            Code::For(header) => {
                let range = state.expr(&header.lower, counters)?..=state.expr(&header.upper, counters)?;
                range.step_by(header.step as usize).try_for_each(|counter| {
                    counters.resize(header.depth, 0);
                    counters.push(counter);
                    trace(state, &header.body, counters, all)
                })
            }
            Code::Run(index, arguments) => {
                all.push((*index, arguments.iter().map(|it| state.expr(it, counters)).collect::<Result<_>>()?));
                Ok(())
            }
            Code::Tile(..) => unreachable!("a device has no register tile"),
        }
    }
    let mut all = Vec::new();
    trace(state, code, &mut Vec::new(), &mut all).map(|()| all)
}

struct Launch<'a> {
    offload: &'a Offload,
    kernel: &'a Kernel,
    state: State<'a>,
    traffic: &'a mut Traffic,
}

/// What the threads of a block hold, and what they have loaded since the last barrier.
#[derive(Default)]
struct Block {
    /// By thread, or for all of them.
    on_chip: HashMap<(Option<usize>, Element), u64>,
    /// How often each thread has made each load.
    turns: BTreeMap<(usize, usize, NodeId), usize>,
    /// By warp, load and turn: the row, and the sector in it.
    sectors: HashSet<(usize, usize, NodeId, usize, ArrayId, Vec<i64>)>,
}

impl Launch<'_> {
    /// Runs the blocks along the axes of the grid from this one on.
    fn blocks(&mut self, axis: usize) -> Result {
        let Some(along) = self.kernel.grid.get(axis) else { return self.block() };
        let first = self.state.expr(&along.first, &[])?;
        (first..first + self.state.expr(&along.count, &[])?).rev().try_for_each(|counter| {
            self.state.invariants[along.counter] = counter as u64;
            self.blocks(axis + 1)
        })
    }

    fn block(&mut self) -> Result {
        let mut traces = Vec::new();
        for thread in 0..self.kernel.threads {
            self.state.invariants[self.offload.thread] = thread.into();
            traces.push(instances(&self.state, &self.kernel.code)?);
        }
        let barrier = self.offload.barrier;
        let phases: Vec<Vec<&[Instance]>> =
            traces.iter().map(|trace| trace.split(|it| it.0 == barrier).collect()).collect();
        if phases.iter().any(|own| own.len() != phases[0].len()) {
            return Err(RunError::Divergence);
        }
        let mut block = Block::default();
        for phase in 0..phases[0].len() {
            for (thread, own) in phases.iter().enumerate().rev() {
                own[phase].iter().try_for_each(|instance| self.instance(&mut block, thread, instance))?;
            }
            self.traffic.fetched_bytes += (block.sectors.drain().count() as i64 * SECTOR) as u64;
            block.turns.clear();
        }
        Ok(())
    }

    fn instance(&mut self, block: &mut Block, thread: usize, (index, dims): &Instance) -> Result {
        let (body, arrays, traffic) =
            (&self.offload.scop.statements[*index].body, &self.kernel.arrays, &mut *self.traffic);
        let products = body.values().filter(|node| {
            matches!(
                node.kind,
                NodeKind::Apply(Op::Binary(Binary::FMul) | Op::Intrinsic(Intrinsic::FMulAdd | Intrinsic::Fma), ..)
            )
        });
        traffic.products += products.count() as u64;
        let access = |state: &mut State, id: NodeId, values: &[u64]| {
            let node = &body[id];
            let element = state.element(node.access().expect("only accesses are intercepted"), dims, values)?;
            let space = arrays[&element.array];
            if space != Space::Global {
                // This finds a subscript that is out of range.
                state.load_if_written(&element, node.ty)?;
                let slot =
                    block.on_chip.entry(((space == Space::Private).then_some(thread), element)).or_insert(GARBAGE);
                if let NodeKind::Store(_, value) = node.kind {
                    *slot = values[value.index()];
                }
                return Ok(Some(*slot));
            }
            if node.is_store() {
                return Ok(None);
            }
            let turn = block.turns.entry((thread, *index, id)).or_default();
            let mut sector = element.subscripts.clone();
            sector.last_mut().into_iter().for_each(|last| *last = *last * i64::from(node.ty.bytes()) / SECTOR);
            block.sectors.insert((thread / WARP as usize, *index, id, *turn, element.array, sector));
            *turn += 1;
            traffic.loads += 1;
            traffic.loaded_bytes += u64::from(node.ty.bytes());
            // A register is loaded even if its element is only stored.
            Ok(Some(state.load_if_written(&element, node.ty)?.unwrap_or(GARBAGE)))
        };
        self.state.body_with(body, dims, access).map(drop)
    }
}
