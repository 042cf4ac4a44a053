//! Writes functions in the form that LLVM leaves them in, and runs their models.

use conure_scop_model::interpret::{Interpreter, Memory};
use conure_scop_model::ir::{Block, BlockId, Effect, Function, Object, Place, Terminator, Value, ValueId, ValueKind};
use conure_scop_model::op::{Binary, Flags, IntCompare, Op, Type};
use conure_scop_model::{Reason, Scop, Site, detect};

pub struct Author {
    function: Function,
    current: BlockId,
}

impl Author {
    /// A function whose first values are its arguments.
    pub fn new<const N: usize>(types: [Type; N]) -> (Author, [ValueId; N]) {
        let mut author = Author { function: Function::default(), current: BlockId::from_u32(0) };
        author.block();
        let arguments = types.map(|ty| {
            let object = (ty == Type::Pointer).then(Object::default);
            author.function.values.push(Value { kind: ValueKind::External, ty, block: None, location: None, object })
        });
        (author, arguments)
    }

    fn block(&mut self) -> BlockId {
        self.function.blocks.push(Block { instructions: Vec::new(), terminator: Terminator::Stop, location: None })
    }

    fn end_with(&mut self, terminator: Terminator, next: BlockId) {
        self.function.blocks[std::mem::replace(&mut self.current, next)].terminator = terminator;
    }

    fn push(&mut self, kind: ValueKind, ty: Type) -> ValueId {
        let id = self.function.values.push(Value { kind, ty, block: Some(self.current), location: None, object: None });
        self.function.blocks[self.current].instructions.push(id);
        id
    }

    pub fn number(&mut self, value: i64) -> ValueId {
        let kind = ValueKind::Constant(value as u64);
        self.function.values.push(Value { kind, ty: Type::I64, block: None, location: None, object: None })
    }

    pub fn apply(&mut self, op: Op, operands: &[ValueId], ty: Type) -> ValueId {
        self.push(ValueKind::Apply(op, Flags::NONE, operands.into()), ty)
    }

    pub fn binary(&mut self, op: Binary, left: ValueId, right: ValueId) -> ValueId {
        self.apply(Op::Binary(op), &[left, right], self.function.values[left].ty)
    }

    pub fn plus(&mut self, value: ValueId, constant: i64) -> ValueId {
        let constant = self.number(constant);
        self.binary(Binary::Add, value, constant)
    }

    /// `row * stride + column`
    pub fn flat(&mut self, row: ValueId, stride: ValueId, column: ValueId) -> ValueId {
        let start = self.binary(Binary::Mul, row, stride);
        self.binary(Binary::Add, start, column)
    }

    /// The place of an array's cell. Every cell has eight bytes.
    fn cell(&mut self, base: ValueId, index: ValueId) -> Place {
        let address = match self.function.constant(index) {
            Some(cells) => ValueKind::Address { base, offset: 8 * cells as i64, terms: Default::default() },
            None => ValueKind::Address { base, offset: 0, terms: [(index, 8)][..].into() },
        };
        Place { pointer: self.push(address, Type::Pointer), align: 8 }
    }

    pub fn load(&mut self, base: ValueId, index: ValueId, ty: Type) -> ValueId {
        let place = self.cell(base, index);
        self.push(ValueKind::Load(place), ty)
    }

    pub fn store(&mut self, base: ValueId, index: ValueId, value: ValueId) {
        let place = self.cell(base, index);
        self.push(ValueKind::Store(place, value), Type::Void);
    }

    pub fn call(&mut self, name: &str) {
        self.push(ValueKind::Effect(Effect::Call(Some(name.into())), Vec::new()), Type::Void);
    }

    /// Panics unless the index is below the length, both read as unsigned.
    pub fn check(&mut self, index: ValueId, length: ValueId) {
        let is_inside = self.apply(Op::ICmp(IntCompare::Ult), &[index, length], Type::BOOL);
        let (next, panic) = (self.block(), self.block());
        self.end_with(Terminator::Branch(is_inside, next, panic), next);
    }

    /// `for counter in 0..count`, rotated and guarded.
    pub fn repeat(&mut self, count: ValueId, body: impl FnOnce(&mut Author, ValueId)) {
        self.carry(count, [], |author, counter, []| {
            body(author, counter);
            []
        });
    }

    /// As `repeat`, with values that each iteration hands to the next.
    pub fn carry<const N: usize>(
        &mut self,
        count: ValueId,
        start: [ValueId; N],
        body: impl FnOnce(&mut Author, ValueId, [ValueId; N]) -> [ValueId; N],
    ) {
        let (zero, before, header, after) = (self.number(0), self.current, self.block(), self.block());
        let runs = self.apply(Op::ICmp(IntCompare::Sgt), &[count, zero], Type::BOOL);
        self.end_with(Terminator::Branch(runs, header, after), header);
        let mut phi = |first: ValueId| self.push(ValueKind::Phi(vec![(before, first)]), self.function.values[first].ty);
        let (counter, phis) = (phi(zero), start.map(&mut phi));
        let (next, stepped) = (body(self, counter, phis), self.plus(counter, 1));
        for (phi, value) in phis.into_iter().zip(next).chain([(counter, stepped)]) {
            let ValueKind::Phi(incoming) = &mut self.function.values[phi].kind else { unreachable!() };
            incoming.push((self.current, value));
        }
        let is_done = self.apply(Op::ICmp(IntCompare::Eq), &[stepped, count], Type::BOOL);
        self.end_with(Terminator::Branch(is_done, after, header), after);
    }

    fn detection(&mut self) -> conure_scop_model::Detection {
        self.end_with(Terminator::Return(None), self.current);
        detect(&self.function)
    }

    /// The one SCoP that holds all the loops.
    pub fn model(self) -> Scop {
        self.model_in_place().0
    }

    /// As `model`, with where it stands.
    pub fn model_in_place(mut self) -> (Scop, Site, Function) {
        let mut detection = self.detection();
        assert!(detection.scops.len() == 1 && detection.rejections.is_empty(), "{:?}", detection.rejections);
        let (scop, site) = detection.scops.remove(0);
        (scop, site, self.function)
    }

    /// Why the first loop is not modelled, and how deep each SCoP is.
    pub fn rejection(mut self) -> (Option<Reason>, Vec<usize>) {
        let detection = self.detection();
        let depth = |scop: &Scop| scop.statements.iter().map(|statement| statement.dims()).max().unwrap();
        let depths = detection.scops.iter().map(|(scop, _)| depth(scop)).collect();
        (detection.rejections.first().map(|rejection| rejection.reason.clone()), depths)
    }
}

/// Runs a model on memory in which each address given holds some cells. `None` if the guard declines.
pub fn run(scop: &Scop, arguments: &[i64], contents: &[(i64, &[i64])]) -> Option<Memory> {
    let mut interpreter = Interpreter::new(scop);
    for &(start, cells) in contents {
        (0..)
            .zip(cells)
            .for_each(|(index, &cell)| interpreter.memory.write((start + 8 * index) as u64, 8, cell as u64));
    }
    let passes = interpreter.run_guard(&|value| arguments[value.as_u32() as usize] as u64).unwrap();
    passes.then(|| {
        interpreter.run(&scop.program().unwrap()).unwrap();
        interpreter.memory
    })
}

pub fn cells(memory: &mut Memory, start: i64, count: i64) -> Vec<i64> {
    (0..count).map(|index| memory.read((start + 8 * index) as u64, 8) as i64).collect()
}
