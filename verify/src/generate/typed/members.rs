//! C++ member pointers.

use std::sync::Arc;

use eggress_ir::typed::{Access, Calc, Call, Op, Signature};
use eggress_ir::{Constant, Symbol, Type, Value};

use super::Maker;

impl Maker<'_> {
    pub(super) fn member_operation(&mut self, a: Value) -> Value {
        let ty = self.ty(a);
        match self.dice.below(7) {
            0 => self.calc(Calc::MemberIsSet, &[a]),
            1 => {
                let b = self.operand(&ty);
                self.calc(Calc::MemberEq, &[a, b])
            }
            2..5 => {
                let (cast, offset) =
                    (self.dice.choose(&[Calc::ToDerived, Calc::ToBase]), self.dice.below(3) as i64 * 8);
                let offset = self.build().word(offset);
                self.calc(cast, &[a, offset])
            }
            _ if matches!(ty, Type::Method(_)) => self.call_method(),
            _ => self.load_member(),
        }
    }

    /// The size of so many words.
    fn words(&mut self, count: u64) -> Value {
        let bytes = count * self.xlen().bytes();
        self.build().word(bytes as i64)
    }

    /// `first`, or `second` cast to a class that has its base one word in: known, or chosen at run time.
    fn either(&mut self, first: Value, second: Value) -> Value {
        let offset = self.words(1);
        let second = self.calc(Calc::ToDerived, &[second, offset]);
        let chosen = if self.dice.percent(50) {
            let condition = self.condition();
            self.calc(Calc::Select, &[condition, first, second])
        } else {
            self.dice.choose(&[first, second])
        };
        if self.dice.percent(50) { self.through_slot(chosen) } else { chosen }
    }

    fn load_member(&mut self) -> Value {
        let [first, second] = [0, 2].map(|position| {
            let offset = self.words(position);
            self.calc(Calc::DataMember, &[offset])
        });
        let (member, object) = (self.either(first, second), self.new_global(Type::array(self.word(), 4)));
        let address = self.calc(Calc::MemberAddress, &[member, object.address]);
        let word = self.word();
        self.build().load(word.clone(), address, Access::aligned(word.align()))
    }

    /// Calls a method of an object with two bases, each of which has a vtable of two entries.
    fn call_method(&mut self) -> Value {
        let pair = Type::array(Type::Ptr(self.xlen()), 2);
        let methods = [(); 3].map(|()| Symbol::external(self.unit.name("method")));
        let pointer = |symbol: &Symbol| Constant::Address { symbol: symbol.clone(), offset: 0 };
        let tables = [0, 1].map(|first| {
            self.unit.global(
                pair.clone(),
                Constant::Aggregate(methods[first..][..2].iter().map(pointer).collect()),
                true,
            )
        });
        let object = self.unit.global(pair, Constant::Aggregate(tables.iter().map(pointer).collect()), true);
        let (direct, entry) = (self.address(methods[0].clone()), self.words(1));
        let [direct, virtual_] = [self.calc(Calc::DirectMethod, &[direct]), self.calc(Calc::VirtualMethod, &[entry])];
        let [first, second] = self.dice.choose(&[[direct, virtual_], [virtual_, direct]]);
        let (method, ty) = (self.either(first, second), self.any_type());
        let ty = if matches!(ty, Type::Vector(_)) { Type::I64 } else { ty };
        let args = [method, self.address(object), self.operand(&ty)];
        let signature =
            Signature { convention: self.unit.convention, ..Signature::new([self.word(), ty], Some(Type::I64)) };
        self.build().value(Op::CallMethod(Arc::new(Call::from(signature))), &args, Type::I64)
    }
}
