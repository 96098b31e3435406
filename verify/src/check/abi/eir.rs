//! The `.eir` side of a batch. For case `n` it defines `ours_n`, which checks its arguments and gives the result, and
//! `we_call_n`, which calls `theirs_n`.

use std::fmt::Display;
use std::slice::Iter;

use eggress_ir::Type;
use eggress_ir::target::Target;

use super::case::{Case, Integer, Leaf, Member, Record, Scalar, Shape};

pub fn module(target: Target, cases: &[Case]) -> String {
    let functions: String = cases.iter().enumerate().map(|(number, case)| functions(case, number)).collect();
    format!("target {} {}\n\ndeclare @expect(ptr, ptr, ptr)\n{functions}", target.isa, target.abi)
}

fn functions(case: &Case, number: usize) -> String {
    let (arguments, result) = case.leaves();
    let passed = |shape: &Shape| {
        let extension = match shape {
            Shape::Scalar(Scalar::Int(Integer { bits: 8 | 16, signed: true })) => " sext",
            Shape::Scalar(Scalar::Int(Integer { bits: 8 | 16, signed: false })) => " zext",
            _ => "",
        };
        format!("{}{extension}", shape.ty(case))
    };
    let returns = case.result.as_ref().map_or(String::new(), |result| format!(" -> {}", passed(result)));
    let bound = |names: &[String]| {
        let mut params: Vec<_> =
            names.iter().zip(&case.params).map(|(name, ty)| format!("{name}: {}", passed(ty))).collect();
        case.named.inspect(|&named| params.insert(named, "...".into()));
        format!("({}){returns}", params.join(", "))
    };

    let mut callee = Body { case, text: String::new(), count: 0 };
    let mut names: Vec<String> = (0..case.named_count()).map(|index| format!("%a{index}")).collect();
    let signature = bound(&names);
    names.extend(callee.unnamed_arguments());
    let leaves = &mut arguments.iter();
    names.iter().zip(&case.params).for_each(|(name, shape)| callee.check(name, shape, leaves));
    let value = case.result.as_ref().map_or(String::new(), |shape| callee.build(shape, &mut result.iter()));

    let (mut caller, leaves) = (Body { case, text: String::new(), count: 0 }, &mut arguments.iter());
    let names: Vec<String> = case.params.iter().map(|shape| caller.build(shape, leaves)).collect();
    let call = format!("call @theirs_{number}{}", bound(&names));
    match &case.result {
        Some(shape) => {
            let value = caller.value(shape.ty(case), call);
            caller.check(&value, shape, &mut result.iter());
        }
        None => caller.line(call),
    }
    format!(
        "\nfunc @ours_{number}{signature} {{\n{}  return {value}\n}}\n\nfunc @we_call_{number}() {{\n{}  return\n}}\n",
        callee.text, caller.text
    )
}

struct Body<'c> {
    case: &'c Case,
    text: String,
    count: usize,
}

impl Body<'_> {
    fn bytes(&self, words: u64) -> u64 {
        words * self.case.xlen().bytes()
    }

    fn line(&mut self, line: impl Display) {
        self.text += &format!("  {line}\n");
    }

    fn value(&mut self, ty: impl Display, inst: impl Display) -> String {
        self.count += 1;
        let name = format!("%{}", self.count);
        self.line(format!("{name}: {ty} = {inst}"));
        name
    }

    /// A new slot of type `ty` that starts with this value.
    fn stored(&mut self, ty: &Type, value: &str) -> String {
        self.count += 1;
        let slot = format!("${}", self.count);
        self.line(format!("{slot} = slot {ty}"));
        self.line(format!("store {slot} align({}), {value}", ty.align()));
        slot
    }

    /// `va_arg`, as the psABI lays the cells out.
    fn unnamed_arguments(&mut self) -> Vec<String> {
        let Some(named) = self.case.named else { return Vec::new() };
        let (mut cell, mut values) = (self.value("ptr", "varargs"), Vec::new());
        let (word, pair) = (self.bytes(1), self.bytes(2));
        for ty in self.case.params[named..].iter().map(|shape| shape.ty(self.case)) {
            let by_reference = ty.size() > pair;
            if !by_reference && ty.size() > 0 && ty.align() == pair {
                let ahead = self.value("ptr", format!("add {cell}, {}", pair - 1));
                cell = self.value("ptr", format!("and {ahead}, -{pair}"));
            }
            let address = if by_reference { self.value("ptr", format!("load {cell}")) } else { cell.clone() };
            values.push(self.value(&ty, format!("load {address} align({})", ty.align().min(word))));
            let taken = if by_reference { word } else { ty.size().next_multiple_of(word) };
            cell = self.value("ptr", format!("add {cell}, {taken}"));
        }
        values
    }

    /// The type of a shape as a value.
    fn ty(&self, shape: &Shape) -> Type {
        match *shape {
            Shape::BitField(_, 0) => Type::tuple([]),
            Shape::BitField(_, width) => Type::Int(width),
            _ => shape.ty(self.case),
        }
    }

    fn build(&mut self, shape: &Shape, leaves: &mut Iter<Leaf>) -> String {
        let ty = self.ty(shape);
        if shape.scalar().is_some() {
            return self.constant(leaves.next().expect("each scalar has a leaf"), &ty);
        }
        let parts: Vec<String> = shape.parts(self.case).iter().map(|(_, part)| self.build(part, leaves)).collect();
        match &parts[..] {
            [] => self.value(ty, "undef"),
            [member] if ty.is_union() => {
                let slot = self.stored(&ty, member);
                self.value(ty, format!("load {slot}"))
            }
            _ => self.value(ty, format!("pack {}", parts.join(", "))),
        }
    }

    fn constant(&mut self, leaf: &Leaf, ty: &Type) -> String {
        match leaf.scalar {
            Scalar::Int(integer) => self.value(ty, format!("const {}", leaf.integer(integer))),
            Scalar::Float(_) => self.value(ty, format!("const {}", leaf.decimal())),
            Scalar::Pointer => self.value(ty, format!("const {}", leaf.address(self.case.xlen()))),
            Scalar::DataMember | Scalar::Method => {
                let own = match leaf.member_pointer().own {
                    Member::Null => "null".into(),
                    Member::Data(words) => format!("data_member {}", self.bytes(words)),
                    Member::Direct(name) => format!("direct_method @{name}"),
                    Member::Virtual(words) => format!("virtual_method {}", self.bytes(words)),
                };
                let in_base = self.value(ty, own);
                self.value(ty, format!("to_derived {in_base}, {}", self.bytes(leaf.member_pointer().base)))
            }
        }
    }

    fn check(&mut self, value: &str, shape: &Shape, leaves: &mut Iter<Leaf>) {
        let ty = self.ty(shape);
        if shape.scalar().is_some() {
            return self.check_leaf(value, &ty, leaves.next().expect("each scalar has a leaf"));
        }
        let in_memory = matches!(shape, Shape::Record(Record { union, .. }) if *union || self.case.through_memory);
        let slot = in_memory.then(|| self.stored(&ty, value));
        for (index, part) in shape.parts(self.case) {
            let read = match &slot {
                Some(slot) if !matches!(part, Shape::BitField(..)) => {
                    let packed = matches!(shape, Shape::Record(Record { packed: true, .. }));
                    let address = self.value("ptr", format!("field {slot}, {ty}.{index}"));
                    format!("load {address}{}", if packed { " align(1)" } else { "" })
                }
                _ => format!("extract {value}, {index}"),
            };
            let member = self.value(self.ty(&part), read);
            self.check(&member, &part, leaves);
        }
    }

    fn check_leaf(&mut self, value: &str, ty: &Type, leaf: &Leaf) {
        let equality = match leaf.scalar {
            Scalar::Int(integer @ Integer { bits, signed }) if bits < self.case.xlen().bits() => {
                let word = self.value("ptr", format!("{} {value}", if signed { "sext" } else { "zext" }));
                return self.expect(leaf, &word, leaf.integer(integer) as i64);
            }
            Scalar::Int(_) | Scalar::Pointer => "eq",
            Scalar::Float(_) => "feq",
            Scalar::DataMember | Scalar::Method => "member_eq",
        };
        let expected = self.constant(leaf, ty);
        self.expect_test(leaf, format!("{equality} {value}, {expected}"), true);
        if matches!(leaf.scalar, Scalar::DataMember | Scalar::Method) {
            self.use_member_pointer(value, ty, leaf);
        }
    }

    /// Applies it to the whole object, and then as a member of its base to that base.
    fn use_member_pointer(&mut self, value: &str, ty: &Type, leaf: &Leaf) {
        let pointer = leaf.member_pointer();
        let base = self.bytes(pointer.base);
        let in_base = self.value(ty, format!("to_base {value}, {base}"));
        for (value, object) in [(value, "@object".into()), (&*in_base, format!("@object+{base}"))] {
            self.expect_test(leaf, format!("member_is_set {value}"), pointer.meaning.is_some());
            let Some(meaning) = pointer.meaning else { continue };
            if leaf.scalar == Scalar::Method {
                let sum = self.value("ptr", format!("call_method {value}({object}, 1000: ptr)"));
                self.expect(leaf, &sum, meaning + 1000);
            } else {
                let address = self.value("ptr", format!("member_address {value}, {object}"));
                let member = self.value("ptr", format!("load {address}"));
                self.expect(leaf, &member, meaning);
            }
        }
    }

    fn expect_test(&mut self, leaf: &Leaf, test: String, expected: bool) {
        let truth = self.value("i1", test);
        let word = self.value("ptr", format!("zext {truth}"));
        self.expect(leaf, &word, expected.into());
    }

    fn expect(&mut self, leaf: &Leaf, found: &str, expected: i64) {
        self.line(format!("call @expect({}, {found}, {expected})", leaf.site));
    }
}
