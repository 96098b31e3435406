//! Any row of the table, as an intrinsic gives it. Most keep their tail or what their mask turns off, and so are tied.

use eggress_ir::rvv::{Kind, Length, Row, Rvv, Trait};
use eggress_ir::typed::{Calc, Op, VectorOp};
use eggress_ir::{Float, Scalable, Type, Value};

use super::lanes_of;
use crate::generate::typed::Maker;

/// The type of a lane with so many bits, if there is one.
fn lane(bits: u32, is_float: bool) -> Option<Type> {
    let float = Float::ALL.iter().find(|format| format.bits() == bits).map(|&format| Type::Float(format));
    if is_float { float } else { Some(Type::Int(bits)) }.filter(Type::is_vector_lane)
}

/// The type of an operand or a result. `None` if no group holds it.
fn type_of(rvv: Rvv, kind: Kind, is_float: bool) -> Option<Type> {
    let (lanes, class) = (64 >> rvv.ratio(), rvv.class(kind)?);
    let bits = rvv.element_bits(kind).unwrap_or(rvv.sew.into());
    Some(match kind {
        Kind::Int | Kind::Address => Type::I64,
        Kind::Float => lane(bits, true)?,
        Kind::Mask | Kind::Carry | Kind::Indices => Type::scalable(Type::Int(bits), lanes),
        Kind::First(_) => Type::scalable(lane(bits, is_float)?, (64 / bits).max(1)),
        _ => Type::Scalable(Scalable { element: lane(bits, is_float)?, lanes, fields: class.group()?.fields() }.into()),
    })
}

/// An instruction with the types of its results and of its operands.
struct Typed {
    rvv: Rvv,
    results: Vec<Type>,
    operands: Vec<Type>,
}

impl Maker<'_> {
    /// An instruction with the lanes and the element width of `like`.
    pub(super) fn vector_instruction(&mut self, like: &Type) {
        // An unordered sum has no one result, and QEMU 7.2 aborts at a conversion to odd.
        let is_testable =
            |row: &Row| row.name().starts_with('v') && !row.name().contains("redusum") && !row.name().contains("rod");
        let rows: Vec<Row> = Row::all().filter(is_testable).collect();
        let accesses: Vec<Row> =
            rows.iter().copied().filter(|row| row.is(Trait::Loads) || row.is(Trait::Stores)).collect();
        let Typed { rvv, results, operands } = loop {
            let rows = if self.dice.percent(15) { &accesses } else { &rows };
            let row = self.dice.choose(rows);
            if let Some(typed) = self.typed(row, like) {
                break typed;
            }
        };
        let is_access = rvv.row.is(Trait::Loads) || rvv.row.is(Trait::Stores);
        let mut args = Vec::new();
        for (position, (kind, ty)) in rvv.operands().iter().zip(&operands).enumerate() {
            let size = i64::from(rvv.sew / 8);
            args.push(match kind {
                Kind::Int if position + 1 == operands.len() && rvv.length == Length::Operand => {
                    self.length_for(rvv, like)
                }
                Kind::Address => self.new_buffer(like, 2 * u64::from(rvv.fields)),
                Kind::Int if is_access => self.splat(ty, 2 * size * i64::from(rvv.fields)),
                Kind::Int if rvv.row.is(Trait::Unsigned) => self.below(ty, 16),
                Kind::Indices if is_access => self.offsets(ty, rvv),
                _ if ty.as_scalable().is_some_and(|vector| vector.fields > 1) => self.tuple(ty),
                _ => self.operand(ty),
            });
        }
        for result in self.build().inst(Op::Rvv(rvv), &args, results) {
            let ty = self.ty(result);
            let Some(&Scalable { ref element, lanes, fields: 2.. }) = ty.as_scalable() else {
                self.offer(result);
                continue;
            };
            let field = Type::scalable(element.clone(), lanes);
            let imm = self.dice.below(rvv.fields.into()) as u8 * field.class().map_or(1, |class| class.units());
            let field = self.build().value(Op::Rvv(Rvv { imm: imm as i8, ..Rvv::untyped("get") }), &[result], field);
            self.offer(field);
        }
    }

    /// The row with random properties, if it exists at this type.
    fn typed(&mut self, row: Row, like: &Type) -> Option<Typed> {
        let (dice, name, result) = (&mut self.dice, row.name(), row.info().result);
        let mut rvv = Rvv::new(row, like.lane().bits()?, lanes_of(like));
        let is_access = row.is(Trait::Loads) || row.is(Trait::Stores);
        // A mask's tail cannot be kept.
        let is_whole = row.is(Trait::NoLength) || result == Some(Kind::Mask) || name == "vsm.v";
        rvv.length = if is_whole || dice.percent(30) { rvv.length } else { Length::Operand };
        rvv.masked = !row.is(Trait::Unmasked) && dice.percent(40);
        let leaves_some = rvv.masked || rvv.length == Length::Operand || row.is(Trait::CrossesLanes);
        rvv.has_dest = row.is(Trait::Accumulates) || (leaves_some && result.is_some_and(Kind::is_vector));
        rvv.keeps_tail = rvv.has_dest
            && result != Some(Kind::Mask)
            && (rvv.length == Length::Operand || row.is(Trait::CrossesLanes));
        rvv.keeps_masked = rvv.has_dest && rvv.masked;
        rvv.fields = if is_access && !name.contains('.') { dice.choose(&[1, 1, 2, 3, 4]) } else { 1 };
        rvv.index_bits = match () {
            _ if !row.info().sources.contains(&Kind::Indices) => 0,
            _ if is_access => dice.choose(&[16, 32, 64]),
            _ => 16,
        };
        rvv.imm = if row.info().sources.contains(&Kind::Immediate) {
            dice.below(16) as i8 - if row.is(Trait::Unsigned) { 0 } else { 8 }
        } else {
            0
        };
        let (gives_floats, takes_floats) = row.floats();
        rvv.rounding = match () {
            _ if row.is(Trait::RoundsFixed) => Some(dice.below(4) as u8),
            _ if row.is(Trait::RoundsFloat) && dice.percent(30) => {
                Some(if gives_floats { 0 } else { dice.below(5) as u8 })
            }
            _ => None,
        };
        let results: Vec<Type> = rvv.results().map(|kind| type_of(rvv, kind, gives_floats)).collect::<Option<_>>()?;
        let kinds = rvv.operands();
        let operand = |(position, kind)| {
            type_of(rvv, kind, if position == 0 && rvv.has_dest { gives_floats } else { takes_floats })
        };
        let operands = kinds.iter().enumerate().map(operand).collect::<Option<_>>()?;
        Some(Typed { rvv, results, operands })
    }

    /// Any length, even one that is too long.
    fn length_for(&mut self, rvv: Rvv, like: &Type) -> Value {
        let wanted = if self.dice.percent(50) { self.count(like) } else { self.below(&Type::I64, 64) };
        // QEMU 7.2 still reduces at a length of zero.
        if rvv.row.name().contains("red") { self.with(Calc::Or, wanted, 1) } else { wanted }
    }

    /// Offsets of segments that lie apart, and not in order.
    fn offsets(&mut self, ty: &Type, rvv: Rvv) -> Value {
        let step = self.vector_op(VectorOp::Step, &[], ty);
        let swapped = self.with(Calc::Xor, step, 1);
        self.with(Calc::Mul, swapped, i64::from(rvv.sew / 8) * i64::from(rvv.fields))
    }

    fn tuple(&mut self, ty: &Type) -> Value {
        let tuple = ty.as_scalable().expect("the type is a tuple");
        let field = Type::scalable(tuple.element.clone(), tuple.lanes);
        let (empty, units) =
            (self.build().value(Op::Undef, &[], ty.clone()), field.class().map_or(1, |class| class.units()));
        (0..tuple.fields).fold(empty, |partial, index| {
            let (rvv, part) =
                (Rvv { imm: (index * units) as i8, has_dest: true, ..Rvv::untyped("set") }, self.operand(&field));
            self.build().value(Op::Rvv(rvv), &[partial, part], ty.clone())
        })
    }
}
