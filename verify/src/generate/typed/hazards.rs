//! Code at the edges of what optimisations may assume: counters that wrap or overflow, and poison under `freeze`.

use eggress_ir::typed::{Access, Calc};
use eggress_ir::{Edge, Type, Value};

use super::Maker;
use crate::generate::recipe::Statement;

/// The most trips of a loop whose own test may never end it.
const FUEL: u64 = 6;

/// A counter, a test of it, and a factor by which the loop scales it.
struct Course {
    start: Value,
    stride: i64,
    /// With none, the counter may overflow into poison.
    bound: Option<Value>,
    factor: i64,
}

impl Maker<'_> {
    /// A value of which the compiler knows that it is small, though not which it is.
    fn nearly(&mut self, ty: &Type, constant: i64) -> Value {
        if self.dice.percent(75) {
            return self.splat(ty, constant);
        }
        let noise = self.below(ty, 2);
        self.with(Calc::Add, noise, constant)
    }

    /// Mostly one on which the scaled counter meets the scaled bound before the counter meets the bound.
    fn course(&mut self, ty: &Type) -> Course {
        let width = ty.bits().expect("a counter is an integer");
        let (lost_bits, sign) = (1 + self.dice.below(3) as u32, self.dice.choose(&[1, 1, -1]));
        let factor = self.dice.choose(&[1i64, 1, 1, 1, 3, -1]) << lost_bits;
        let (first, trips) = (self.dice.below(3) as i64, self.dice.choose(&[2, 4, 4, 4]));
        // The least difference that scaling loses.
        let period = 1i64 << (width - lost_bits);
        let greatest = i64::MAX >> (64 - width);
        let (start, stride, bound) = match self.dice.below(8) {
            0..4 => (first, sign * (period / trips + 1), Some(first + sign * trips)),
            4 => (first, sign, Some((first + sign * trips).wrapping_add(period))),
            5 => {
                let [start, stride, bound] = [(); 3].map(|()| self.dice.integer(width) as i64);
                (start, self.dice.choose(&[0, sign, sign, stride]), Some(bound))
            }
            _ => (sign * (greatest - 2), sign * self.dice.choose(&[1, 1, 2, greatest]), None),
        };
        Course { start: self.nearly(ty, start), stride, bound: bound.map(|bound| self.nearly(ty, bound)), factor }
    }

    /// A loop that ends by its counter's test or when its fuel runs out. The fuel is shifted, so it is no counter.
    pub(super) fn wrapping_loop(&mut self, statement: &Statement) {
        use Calc::*;
        let xlen = self.xlen().bits();
        let ty = self.dice.choose(&[
            self.word(),
            self.word(),
            self.word(),
            Type::Int(xlen / 2),
            Type::Int(xlen / 2),
            Type::I16,
        ]);
        let Course { start, stride, bound, factor } = self.course(&ty);
        let fuel = self.splat(&Type::I32, 1 << FUEL);
        let header = self.add_block(&[ty.clone(), Type::I32]);
        let [inside, after] = [(); 2].map(|()| self.add_block(&[]));
        self.build().jump(header, &[start, fuel]);

        self.block = header;
        let [counter, fuel] = [0, 1].map(|index| self.function.blocks[header].params[index]);
        let fuel = self.with(LShr, fuel, 1);
        let has_fuel = self.with(Ne, fuel, 0);
        self.build().branch(has_fuel, Edge::new(inside, vec![]), Edge::new(after, vec![]));

        self.block = inside;
        let (marks, outer_loops) = (self.marks(), std::mem::take(&mut self.loops));
        let widened = self.build().resize(counter, xlen, true);
        let scaled = self.with(Mul, widened, factor);
        if bound.is_some() {
            self.show(scaled);
        } else {
            [scaled, counter].into_iter().for_each(|value| self.check_frozen(value));
        }
        self.body(&statement.bodies[0], marks, &[]);
        self.loops = outer_loops;

        let next = self.with(if bound.is_some() { Add } else { AddNsw }, counter, stride);
        if let Some(bound) = bound {
            let test = self.dice.choose(&[Eq, Ne, Slt, Sle, Ult, Ule]);
            let test = if self.dice.percent(60) { self.dice.choose(&[Eq, Ne]) } else { test };
            let mut operands = [self.dice.choose(&[counter, counter, next]), bound];
            operands.rotate_left(usize::from(self.dice.percent(30)));
            let mut edges = [Edge::new(header, vec![next, fuel]), Edge::new(after, vec![])];
            edges.rotate_left(usize::from((test == Eq) != self.dice.percent(15)));
            let (condition, [yes, no]) = (self.calc(test, &operands), edges);
            self.build().branch(condition, yes, no);
        } else {
            self.build().jump(header, &[next, fuel]);
        }
        self.block = after;
    }

    /// Freezes the result of an operation on any operands, which is often poison.
    pub(super) fn frozen_poison(&mut self) {
        use Calc::*;
        let ty = self.some_type(Type::is_int).expect("the palette has integers");
        let mut value = self.pick(&ty);
        for _ in 0..=self.dice.below(2) {
            let calc = self
                .dice
                .choose(&[AddNsw, SubNsw, MulNsw, ShlNsw, Shl, LShr, AShr, AssumeSExt, AssumeZExt, UDiv, SRem]);
            value = match calc {
                AssumeSExt | AssumeZExt if ty != self.word() => value,
                // The library's divisions may trap.
                UDiv | SRem
                    if ty.bits() > self.word().bits()
                        || !self.function.target.has(eggress_ir::target::Extension::M) =>
                {
                    value
                }
                AssumeSExt | AssumeZExt => {
                    let bits = self.dice.choose(&[1, 8, 16, 32]);
                    self.with(calc, value, bits)
                }
                _ => {
                    let other = self.operand(&ty);
                    self.calc(calc, &[value, other])
                }
            };
        }
        let bits = self.dice.choose(&[8, 16, 32, 64]);
        let value = self.build().resize(value, bits, true);
        self.check_frozen(value);
    }

    /// Shows that a frozen integer is one value of its type, by a test that holds whichever value that is.
    fn check_frozen(&mut self, value: Value) {
        let (frozen, signed) = (self.calc(Calc::Freeze, &[value]), self.dice.percent(70));
        let bits = self.ty(frozen).bits().expect("it is an integer");
        let wide = bits.max(self.xlen().bits());
        let extended = self.build().resize(frozen, wide, signed);
        let hidden = self.hide(extended);
        let narrowed = self.build().resize(hidden, bits, false);
        let restored = self.build().resize(narrowed, wide, signed);
        for pair in [[restored, hidden], [narrowed, frozen]] {
            let holds = self.calc(Calc::Eq, &pair);
            self.show(holds);
        }
    }

    /// The same value, of which the compiler knows nothing. It leaves no trace.
    fn hide(&mut self, value: Value) -> Value {
        let cell = self.new_global(self.ty(value));
        let (access, zero) = (Access { volatile: true, ..cell.access }, self.splat(&cell.ty, 0));
        self.build().store(cell.address, value, access);
        let hidden = self.build().load(cell.ty, cell.address, access);
        self.build().store(cell.address, zero, access);
        hidden
    }
}
