//! A signature over C and C++ types, and the values that cross it.

use std::hash::{DefaultHasher, Hash, Hasher};

use eggress_ir::target::{Abi, Xlen};
use eggress_ir::{Field, Float, Language, RecordSpec, Type};

#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    pub abi: Abi,
    pub cxx: bool,
    pub params: Vec<Shape>,
    /// For a variadic function, how many of `params` are named.
    pub named: Option<usize>,
    pub result: Option<Shape>,
    /// The `.eir` side reads fields through stack slots, and not with `extract`.
    pub through_memory: bool,
    /// Decides the values.
    pub salt: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    Scalar(Scalar),
    /// Only as a member.
    BitField(Integer, u32),
    /// Only as a member.
    Array(Box<Shape>, u64),
    Complex(Float),
    Record(Record),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    Int(Integer),
    Float(Float),
    Pointer,
    DataMember,
    Method,
}

/// One bit is `bool`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Integer {
    pub bits: u32,
    pub signed: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    pub members: Vec<Shape>,
    pub union: bool,
    pub packed: bool,
    pub align: Option<u64>,
    /// It has a destructor.
    pub nontrivial: bool,
}

/// A scalar within an argument or the result, and its value.
pub struct Leaf {
    /// Its number within the case.
    pub site: usize,
    /// Its name in C.
    pub place: String,
    /// For a bit-field, an integer of its width.
    pub scalar: Scalar,
    pub entropy: u128,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Peer {
    Gcc,
    Clang,
}

impl Shape {
    pub fn ty(&self, case: &Case) -> Type {
        let xlen = case.xlen();
        match self {
            Shape::Scalar(Scalar::Int(integer)) | Shape::BitField(integer, _) => Type::Int(integer.bits),
            Shape::Scalar(Scalar::Float(float)) => Type::Float(*float),
            Shape::Scalar(Scalar::Pointer) => Type::Ptr(xlen),
            Shape::Scalar(Scalar::DataMember) => Type::DataMember(xlen),
            Shape::Scalar(Scalar::Method) => Type::Method(xlen),
            Shape::Array(element, len) => Type::array(element.ty(case), *len),
            Shape::Complex(float) => Type::Complex(*float),
            Shape::Record(Record { members, union, packed, align, nontrivial }) => {
                let field = |member: &Shape| Field {
                    ty: member.ty(case),
                    width: if let Shape::BitField(_, width) = member { Some(*width) } else { None },
                };
                let language = match (case.cxx, nontrivial) {
                    (false, _) => Language::C,
                    (true, false) => Language::Cxx,
                    (true, true) => Language::CxxNonTrivial,
                };
                let fields = members.iter().map(field).collect();
                Type::record(RecordSpec { fields, union: *union, packed: *packed, align: *align, language })
            }
        }
    }

    /// The parts that hold a value, with their indices. In a union that is the first of the largest members.
    pub fn parts(&self, case: &Case) -> Vec<(usize, Shape)> {
        match self {
            Shape::Scalar(_) | Shape::BitField(..) => Vec::new(),
            Shape::Array(element, len) => (0..*len as usize).map(|index| (index, (**element).clone())).collect(),
            Shape::Complex(float) => (0..2).map(|index| (index, Shape::Scalar(Scalar::Float(*float)))).collect(),
            Shape::Record(record) => {
                let members = record.members.iter().cloned().enumerate();
                if record.union {
                    members.rev().max_by_key(|(_, member)| member.ty(case).size()).into_iter().collect()
                } else {
                    members.collect()
                }
            }
        }
    }

    /// What a leaf of this shape holds.
    pub fn scalar(&self) -> Option<Scalar> {
        match *self {
            Shape::Scalar(scalar) => Some(scalar),
            Shape::BitField(integer, bits @ 1..) => Some(Scalar::Int(Integer { bits, ..integer })),
            _ => None,
        }
    }

    /// Whether this shape or one within it passes the test.
    pub fn any(&self, test: &impl Fn(&Shape) -> bool) -> bool {
        test(self)
            || match self {
                Shape::Array(element, _) => element.any(test),
                Shape::Record(record) => record.members.iter().any(|member| member.any(test)),
                _ => false,
            }
    }

    /// The scalars as the psABI flattens them, or `None` if a union prevents it.
    fn flattened(&self, case: &Case) -> Option<Vec<Scalar>> {
        let parts = match self {
            Shape::Record(record) => record.members.clone(),
            _ => self.parts(case).into_iter().map(|(_, part)| part).collect(),
        };
        let mut scalars = parts.iter().map(|part| part.flattened(case)).collect::<Option<Vec<_>>>()?.concat();
        scalars.extend(self.scalar());
        (scalars.is_empty() || !matches!(self, Shape::Record(Record { union: true, .. }))).then_some(scalars)
    }

    fn is_empty(&self, case: &Case) -> bool {
        self.flattened(case).is_some_and(|scalars| scalars.is_empty())
    }

    /// Whether this peer is known to depart from the psABI on this shape. Each departure concerns a struct that goes
    /// in floating-point registers.
    fn is_misplaced_by(&self, case: &Case, peer: Peer) -> bool {
        let is_real = |scalar: &Scalar| matches!(*scalar, Scalar::Float(float) if Some(float) <= case.abi.float());
        let Some(scalars) = self.flattened(case).filter(|all| all.len() <= 2 && all.iter().any(is_real)) else {
            return false;
        };
        match peer {
            Peer::Gcc => self.any(&|part| {
                matches!(part, Shape::Array(..) | Shape::Record(Record { union: true, .. })) && part.is_empty(case)
            }),
            Peer::Clang => {
                // Clang moves a bit-field as its whole declared type, even where that overruns the struct.
                let packed = self.any(&|part| matches!(part, Shape::Record(Record { packed: true, .. })));
                let beside_single = scalars.contains(&Scalar::Float(Float::Single));
                let overruns = |ty: &Integer, width| packed || (beside_single && ty.bits > 32 && width <= 32);
                let has_odd_bit_field =
                    self.any(&|part| matches!(part, Shape::BitField(ty, width) if *width == 0 || overruns(ty, *width)));
                // In a packed struct it also miscounts the padding before a misaligned second member.
                let filled: u64 = scalars.iter().map(|&scalar| Shape::Scalar(scalar).ty(case).size()).sum();
                scalars.len() == 2 && (has_odd_bit_field || (packed && self.ty(case).size() > filled))
            }
        }
    }
}

impl Case {
    pub fn can_be_compared_with(&self, peer: Peer) -> bool {
        let (named, unnamed) = self.params.split_at(self.named_count());
        // Clang's `va_arg` skips no cell for an empty class, though its callers fill one.
        let misread = peer == Peer::Clang && self.cxx && unnamed.iter().any(|shape| shape.is_empty(self));
        // GCC aligns the stack for an argument that has no size, and so no place.
        let padded = peer == Peer::Gcc
            && self
                .params
                .iter()
                .map(|shape| shape.ty(self))
                .any(|ty| ty.size() == 0 && ty.align() > self.xlen().bytes());
        // In C++, clang gives a register to a struct of no size that holds another, which GCC and the psABI ignore.
        let holds_record = |member: &Shape| member.any(&|part| matches!(part, Shape::Record(_)));
        let is_hollow = |shape: &Shape| {
            matches!(shape, Shape::Record(record) if record.members.iter().any(holds_record))
                && shape.ty(self).size() == 0
        };
        let counted = peer == Peer::Clang && self.cxx && self.params.iter().any(is_hollow);
        !misread
            && !padded
            && !counted
            && !named.iter().chain(&self.result).any(|shape| shape.is_misplaced_by(self, peer))
    }

    pub fn xlen(&self) -> Xlen {
        self.abi.xlen()
    }

    pub fn named_count(&self) -> usize {
        self.named.unwrap_or(self.params.len())
    }

    /// The leaves of the arguments `a0`, `a1` and so on, and those of the result `r`, each in order.
    pub fn leaves(&self) -> (Vec<Leaf>, Vec<Leaf>) {
        let mut leaves = Vec::new();
        for (index, param) in self.params.iter().enumerate() {
            self.collect(param, format!("a{index}"), &mut leaves);
        }
        let arguments = leaves.len();
        if let Some(result) = &self.result {
            self.collect(result, "r".into(), &mut leaves);
        }
        let result = leaves.split_off(arguments);
        (leaves, result)
    }

    fn collect(&self, shape: &Shape, place: String, leaves: &mut Vec<Leaf>) {
        for (index, part) in shape.parts(self) {
            let place = match shape {
                Shape::Array(..) => format!("{place}[{index}]"),
                Shape::Complex(_) => format!("{} {place}", ["__real__", "__imag__"][index]),
                _ => format!("{place}.m{index}"),
            };
            self.collect(&part, place, leaves);
        }
        if let Some(scalar) = shape.scalar() {
            let half = |half: u8| {
                let mut hasher = DefaultHasher::new();
                (self.salt, leaves.len(), half).hash(&mut hasher);
                u128::from(hasher.finish())
            };
            leaves.push(Leaf { site: leaves.len(), place, scalar, entropy: half(1) << 64 | half(0) });
        }
    }
}

/// A pointer to a member of `Both`, the class in `prelude.h`.
pub struct MemberPointer {
    pub cxx: &'static str,
    /// What it is as a member of its own class.
    pub own: Member,
    /// How many words into `Both` that class starts.
    pub base: u64,
    /// The member's value, or what the method adds to its argument. `None` for null.
    pub meaning: Option<i64>,
}

#[derive(Clone, Copy)]
pub enum Member {
    Null,
    /// This many words into its class.
    Data(u64),
    /// The function's mangled name.
    Direct(&'static str),
    /// This many words into the vtable.
    Virtual(u64),
}

const fn member(cxx: &'static str, own: Member, base: u64, meaning: i64) -> MemberPointer {
    MemberPointer { cxx, own, base, meaning: Some(meaning) }
}

const NULL: MemberPointer = MemberPointer { cxx: "nullptr", own: Member::Null, base: 2, meaning: None };

const DATA_MEMBERS: &[MemberPointer] = &[
    NULL,
    member("&Left::left", Member::Data(1), 0, 100),
    member("&Right::right", Member::Data(1), 2, 200),
    member("&Both::both", Member::Data(4), 0, 300),
];

const METHODS: &[MemberPointer] = &[
    NULL,
    member("&Left::first", Member::Virtual(0), 0, 101),
    member("&Right::plain", Member::Direct("_ZN5Right5plainEl"), 2, 202),
    member("&Right::kept", Member::Virtual(0), 2, 203),
    member("&Right::overridden", Member::Virtual(1), 2, 304),
    member("&Both::own", Member::Direct("_ZN4Both3ownEl"), 0, 305),
];

impl Leaf {
    /// The value as an integer of this type.
    pub fn integer(&self, Integer { bits, signed }: Integer) -> i128 {
        let top = self.entropy << (128 - bits);
        if signed { top as i128 >> (128 - bits) } else { (top >> (128 - bits)) as i128 }
    }

    pub fn address(&self, xlen: Xlen) -> i128 {
        self.integer(Integer { bits: xlen.bits(), signed: false })
    }

    /// The value as a decimal fraction, which no binary format holds exactly, so that every bit matters.
    pub fn decimal(&self) -> String {
        format!("{}.{}1", self.entropy as i16, (self.entropy >> 16) as u16)
    }

    pub fn member_pointer(&self) -> &'static MemberPointer {
        let choices = if self.scalar == Scalar::Method { METHODS } else { DATA_MEMBERS };
        &choices[self.entropy as usize % choices.len()]
    }
}
