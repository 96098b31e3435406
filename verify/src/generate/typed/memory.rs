//! Slots and globals: whole, by field, by index, punned, copied, and through pointers that may alias.

use eggress_ir::typed::{Access, Calc, Op, Ordering, Rmw, SlotData};
use eggress_ir::{Type, Value};

use super::Maker;
use super::loops::ARRAY_LENGTH;
use super::types::{initialiser, is_dense};

/// Memory that holds a value of some type.
#[derive(Clone)]
pub struct Place {
    pub address: Value,
    pub ty: Type,
    pub access: Access,
    /// Its contents show only if the program loads them.
    pub local: bool,
}

impl Maker<'_> {
    pub(super) fn access_memory(&mut self) {
        let ty = self.any_type();
        let place = match self.dice.below(10) {
            0..3 => return drop(self.new_place(ty)),
            3 => self.aliased(ty),
            _ => self.places.pick(&mut self.dice, |_| true).unwrap_or_else(|| self.new_place(ty)),
        };
        for _ in 0..=self.dice.below(2) {
            let part = self.part(place.clone());
            self.access(&part);
        }
    }

    /// An element of an array, at the counter of a loop.
    pub(super) fn access_array(&mut self) {
        let (array, index) = (self.array(), self.dice.choose(&self.indices));
        let offset = self.dice.below(3) as i64;
        let add = if index.signed { Calc::AddNsw } else { Calc::Add };
        let position = if offset == 0 { index.value } else { self.with(add, index.value, offset) };
        let bits = self.xlen().bits();
        let position = self.build().resize(position, bits, index.signed);
        let element = self.element(&array, position);
        self.access(&element);
    }

    /// An array that every loop counter can index.
    pub(super) fn array(&mut self) -> Place {
        let is_array = |place: &Place| matches!(&place.ty, Type::Array(items) if items.len == ARRAY_LENGTH);
        self.places.pick(&mut self.dice, is_array).unwrap_or_else(|| {
            let element = self.some_type(|ty| (1..=24).contains(&ty.size())).expect("the palette has integers");
            let array = self.new_global(Type::array(element, ARRAY_LENGTH));
            self.places.add(&mut self.dice, array.clone());
            array
        })
    }

    pub(super) fn element(&mut self, array: &Place, position: Value) -> Place {
        let (ty, _) = array.ty.member(0).expect("the array has elements");
        let scale = self.dice.choose(&[Calc::Mul, Calc::MulNsw]);
        let bytes = self.with(scale, position, ty.size() as i64);
        let address = self.calc(Calc::Add, &[array.address, bytes]);
        Place { address, access: array.access.at(ty.size()), ty, local: array.local }
    }

    fn at(&mut self, place: &Place, offset: u64, ty: Type) -> Place {
        let address = self.build().offset(place.address, offset as i64);
        Place { address, ty, access: place.access.at(offset), local: place.local }
    }

    /// The place, a member of it at any depth, or some of its bytes as another type.
    fn part(&mut self, place: Place) -> Place {
        let (size, count) = (place.ty.size(), place.ty.member_count());
        if is_dense(&place.ty) && self.dice.percent(25) {
            let common = self.dice.choose(&[Type::I8, Type::I16, Type::I32, Type::F32, Type::Int(24), Type::I64]);
            let pun = self.some_type(|ty| is_dense(ty) && ty.size() <= size).filter(|_| self.dice.percent(50));
            let pun = pun.unwrap_or(if common.size() <= size { common } else { Type::I8 });
            let step = if self.dice.percent(80) { pun.align() } else { 1 };
            let offset = self.dice.below(size - pun.store_size() + 1) / step * step;
            return self.at(&place, offset, pun);
        }
        if count == 0 || (count < ARRAY_LENGTH && self.dice.percent(30)) {
            return place;
        }
        let index = self.dice.below(count);
        let member = match &place.ty {
            Type::Vector(_) => return place,
            Type::Record(record) if record.spec.union || record.spec.fields[index as usize].width.is_some() => {
                return place;
            }
            Type::Array(_) if self.dice.percent(30) => {
                let position = self.below(&self.word(), count);
                self.element(&place, position)
            }
            ty => {
                let (member, bits) = ty.member(index).expect("the index is below the count");
                self.at(&place, bits / 8, member)
            }
        };
        self.part(member)
    }

    fn access(&mut self, place: &Place) {
        let Place { address, ref ty, .. } = *place;
        let access = Access { volatile: self.dice.percent(4), ..place.access };
        let is_atomic = matches!(*ty, Type::Int(8 | 16 | 32 | 64) | Type::F32 | Type::F64);
        match self.dice.below(20) {
            0 | 5 if is_atomic => self.atomic(place),
            1 | 2 => {
                let source = self.place_of(ty);
                self.copy(place, &source);
            }
            3 if is_dense(ty) => self.fill(place),
            4 if is_dense(ty) && ty.size() > 2 => self.shift_bytes(place),
            _ if self.dice.percent(45) => {
                let value = self.operand(ty);
                self.build().store(address, value, access);
            }
            _ => {
                let value = self.build().load(ty.clone(), address, access);
                self.offer(value);
            }
        }
    }

    fn atomic(&mut self, place: &Place) {
        let (bits, ordering) = (place.ty.size() as u32 * 8, self.dice.choose(Ordering::ALL));
        let mut args = vec![place.address, self.operand(&place.ty)];
        let misaligned = u64::from(place.access.align) < place.ty.size();
        let updates: Vec<Rmw> = Rmw::ALL.iter().copied().filter(|op| op.is_float() == place.ty.is_float()).collect();
        let op = if place.ty.is_int() && self.dice.percent(25) {
            if self.dice.percent(50) {
                args[1] = self.build().load(place.ty.clone(), place.address, place.access);
            }
            args.push(self.operand(&place.ty));
            Op::CompareExchange { bits, ordering, misaligned }
        } else {
            Op::AtomicRmw { op: self.dice.choose(&updates), bits, ordering, misaligned }
        };
        let old = self.build().value(op, &args, place.ty.clone());
        self.offer(old);
    }

    /// Copies as bytes, or as clang coerces an argument: as integers that take the padding along.
    fn copy(&mut self, to: &Place, from: &Place) {
        let size = to.ty.store_size();
        if (1..=16).contains(&size) && self.dice.percent(40) {
            let carrier = if size == 16 { Type::array(Type::I64, 2) } else { Type::Int(size as u32 * 8) };
            let bits = self.build().load(carrier, from.address, from.access);
            return self.build().store(to.address, bits, to.access);
        }
        // A punned place may overlap another of its type.
        let (destination, source, overlap) = (to.access, from.access, is_dense(&to.ty));
        let is_inline = !overlap && self.dice.percent(25);
        let op = if is_inline {
            Op::InlineCopy { destination, source }
        } else {
            Op::MemCopy { destination, source, overlap }
        };
        let length = self.build().word(size as i64);
        self.build().effect(op, &[to.address, from.address, length]);
    }

    /// A length up to `most`, known or not.
    fn length(&mut self, most: u64) -> Value {
        let known = if self.dice.percent(60) { most } else { self.dice.below(most + 1) };
        if self.dice.percent(15) { self.below(&self.word(), most + 1) } else { self.build().word(known as i64) }
    }

    fn fill(&mut self, place: &Place) {
        let args = [place.address, self.operand(&Type::I8), self.length(place.ty.size())];
        let op = if self.dice.percent(20) { Op::InlineFill(place.access) } else { Op::MemSet(place.access) };
        self.build().effect(op, &args);
    }

    /// Copies within one place.
    fn shift_bytes(&mut self, place: &Place) {
        let size = place.ty.size();
        let distance = 1 + self.dice.below(size - 1);
        let mut ends = [place.clone(), self.at(place, distance, Type::I8)];
        ends.rotate_left(self.dice.below(2) as usize);
        let op = Op::MemCopy { destination: ends[0].access, source: ends[1].access, overlap: 2 * distance < size };
        let length = self.length(size - distance);
        self.build().effect(op, &[ends[0].address, ends[1].address, length]);
    }

    pub(super) fn new_global(&mut self, ty: Type) -> Place {
        let init = initialiser(&ty, &mut crate::Dice::new(self.dice.word()));
        let symbol = self.unit.global(ty.clone(), init, false);
        Place { address: self.address(symbol), access: Access::aligned(ty.align()), ty, local: false }
    }

    /// Stack that holds nothing yet.
    fn reserve(&mut self, ty: Type) -> Place {
        let align = if self.dice.percent(4) { 64 } else { ty.align() };
        let address = if self.dice.percent(4) {
            let extra = self.below(&self.word(), 32);
            let size = self.with(Calc::Add, extra, ty.size() as i64);
            self.word_from(Op::Alloca(align), &[size])
        } else {
            let slot = self.function.slots.push(SlotData::new(ty.size(), align));
            if self.dice.percent(50) {
                self.build().effect(Op::LifetimeStart(slot), &[]);
                self.lifetimes.push(slot);
            }
            self.word_from(Op::SlotAddress(slot), &[])
        };
        Place { address, access: Access::aligned(ty.align()), ty, local: true }
    }

    fn new_place(&mut self, ty: Type) -> Place {
        let ty = if self.dice.percent(12) { Type::array(ty, self.dice.choose(&[2, 3, ARRAY_LENGTH])) } else { ty };
        self.initialised(ty)
    }

    fn initialised(&mut self, ty: Type) -> Place {
        let is_large = ty.member_count() == ARRAY_LENGTH;
        let place = if self.dice.percent(25) { self.new_global(ty) } else { self.reserve(ty) };
        if place.local && (is_large || self.dice.percent(15)) {
            let source = self.new_global(place.ty.clone());
            let op = Op::MemCopy { destination: place.access, source: source.access, overlap: false };
            let length = self.build().word(place.ty.size() as i64);
            self.build().effect(op, &[place.address, source.address, length]);
        } else if place.local {
            let value = self.operand(&place.ty);
            self.build().store(place.address, value, place.access);
        }
        self.places.add(&mut self.dice, place.clone());
        place
    }

    pub(super) fn place_of(&mut self, ty: &Type) -> Place {
        self.places.pick(&mut self.dice, |place| place.ty == *ty).unwrap_or_else(|| self.initialised(ty.clone()))
    }

    /// A place whose address is one of two, or has itself been in a slot.
    fn aliased(&mut self, ty: Type) -> Place {
        let [first, second] = [(); 2].map(|()| self.place_of(&ty));
        let address = if self.dice.percent(50) {
            self.through_slot(first.address)
        } else {
            let condition = self.condition();
            self.calc(Calc::Select, &[condition, first.address, second.address])
        };
        let place = Place { address, ty, access: first.access.min(second.access), local: false };
        self.places.add(&mut self.dice, place.clone());
        place
    }

    pub(super) fn through_slot(&mut self, value: Value) -> Value {
        let place = self.reserve(self.ty(value));
        self.build().store(place.address, value, place.access);
        self.build().load(place.ty, place.address, place.access)
    }

    pub(super) fn show_place(&mut self, place: &Place) {
        if !place.local {
            return;
        }
        if place.ty.size() > 32 {
            let copy = self.new_global(place.ty.clone());
            return self.copy(&copy, place);
        }
        let contents = self.build().load(place.ty.clone(), place.address, place.access);
        self.show(contents);
    }
}
