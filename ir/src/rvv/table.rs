//! The instructions of RVV 1.0, as one table. Reading, validation, allocation and printing all draw on it.

use std::collections::HashMap;
use std::fmt;
use std::sync::LazyLock;

/// What an operand or a result is, in terms of the element width that the instruction runs at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A group whose elements are wider by this power of two, or narrower if it is negative.
    Elements(i8),
    /// A group of offsets or indices, whose width [the instruction states](super::Rvv::index_bits).
    Indices,
    /// A bit for each element.
    Mask,
    /// A mask in v0 that is an input, and masks nothing.
    Carry,
    /// The first element of one register, wider by this power of two.
    First(i8),
    /// An integer register.
    Int,
    /// A float register.
    Float,
    /// An integer register that the assembler writes in parentheses.
    Address,
    /// [`Rvv::imm`](super::Rvv::imm), which takes no operand.
    Immediate,
    /// Whole registers, of any number.
    Whole,
}

impl Kind {
    /// Whether it lies in vector registers.
    pub fn is_vector(self) -> bool {
        !matches!(self, Kind::Int | Kind::Float | Kind::Address | Kind::Immediate)
    }
}

/// What sets an instruction apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trait {
    /// It reads its destination's elements.
    Accumulates,
    /// It rounds as `frm` says.
    RoundsFloat,
    /// It rounds as `vxrm` says.
    RoundsFixed,
    /// An element of its result may depend on other elements than those at its own index.
    CrossesLanes,
    /// Its destination may share a register with no source.
    Apart,
    /// Its immediate has no sign.
    Unsigned,
    /// It reads memory.
    Loads,
    /// It writes memory.
    Stores,
    /// It may shorten `vl`, which is its second result.
    Shortens,
    /// It has no masked form.
    Unmasked,
    /// `vl` means nothing to it.
    NoLength,
    /// Of the element width and the group, only their ratio matters to it.
    RatioOnly,
}

/// What the table says of one instruction.
#[derive(Debug)]
pub struct Info {
    /// As the assembler has it, but without the widths and counts that the names of memory accesses hold.
    pub name: String,
    /// What it writes.
    pub result: Option<Kind>,
    /// In the assembler's order.
    pub sources: Vec<Kind>,
    traits: &'static [Trait],
}

/// An instruction's number in the table.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Row(u16);

use Kind::*;
use Trait::*;

const SAME: Kind = Elements(0);
const WIDE: Kind = Elements(1);

/// Stems, the suffixes that each takes and which give the sources, the result, and the traits.
#[rustfmt::skip]
const FAMILIES: &[(&str, &str, Option<Kind>, &[Trait])] = &[
    ("vadd vand vor vxor vsadd vsaddu", "vv vx vi", Some(SAME), &[]),
    ("vsub vmin vminu vmax vmaxu vmul vmulh vmulhu vmulhsu vdiv vdivu vrem vremu vssub vssubu", "vv vx", Some(SAME), &[]),
    ("vrsub", "vx vi", Some(SAME), &[]),
    ("vsll vsrl vsra", "vv vx vi", Some(SAME), &[Unsigned]),
    ("vnsrl vnsra", "wv wx wi", Some(SAME), &[Unsigned]),
    ("vwadd vwaddu vwsub vwsubu", "vv vx wv wx", Some(WIDE), &[]),
    ("vwmul vwmulu vwmulsu", "vv vx", Some(WIDE), &[]),
    ("vzext vsext", "vf2 vf4 vf8", Some(SAME), &[]),
    ("vmacc vnmsac vmadd vnmsub", "vv vx", Some(SAME), &[Accumulates]),
    ("vwmacc vwmaccu vwmaccsu", "vv vx", Some(WIDE), &[Accumulates]),
    ("vwmaccus", "vx", Some(WIDE), &[Accumulates]),
    ("vadc vmerge", "vvm vxm vim", Some(SAME), &[Unmasked]),
    ("vsbc", "vvm vxm", Some(SAME), &[Unmasked]),
    ("vmadc", "vv vx vi vvm vxm vim", Some(Mask), &[Unmasked]),
    ("vmsbc", "vv vx vvm vxm", Some(Mask), &[Unmasked]),
    ("vmseq vmsne vmsle vmsleu vmsgt vmsgtu", "vv vx vi", Some(Mask), &[]),
    ("vmslt vmsltu", "vv vx", Some(Mask), &[]),
    ("vmsge vmsgeu", "vv", Some(Mask), &[]),
    ("vaadd vaaddu vasub vasubu vsmul", "vv vx", Some(SAME), &[RoundsFixed]),
    ("vssrl vssra", "vv vx vi", Some(SAME), &[RoundsFixed, Unsigned]),
    ("vnclip vnclipu", "wv wx wi", Some(SAME), &[RoundsFixed, Unsigned]),

    ("vfadd vfsub vfmul vfdiv", "vv vf", Some(SAME), &[RoundsFloat]),
    ("vfrsub vfrdiv", "vf", Some(SAME), &[RoundsFloat]),
    ("vfwadd vfwsub", "vv vf wv wf", Some(WIDE), &[RoundsFloat]),
    ("vfwmul", "vv vf", Some(WIDE), &[RoundsFloat]),
    ("vfmacc vfnmacc vfmsac vfnmsac vfmadd vfnmadd vfmsub vfnmsub", "vv vf", Some(SAME), &[Accumulates, RoundsFloat]),
    ("vfwmacc vfwnmacc vfwmsac vfwnmsac", "vv vf", Some(WIDE), &[Accumulates, RoundsFloat]),
    ("vfmin vfmax vfsgnj vfsgnjn vfsgnjx", "vv vf", Some(SAME), &[]),
    ("vfsqrt vfrec7 vfcvt.x.f vfcvt.xu.f vfcvt.f.x vfcvt.f.xu", "v", Some(SAME), &[RoundsFloat]),
    ("vfrsqrt7 vfclass vfcvt.rtz.x.f vfcvt.rtz.xu.f", "v", Some(SAME), &[]),
    ("vfwcvt.x.f vfwcvt.xu.f", "v", Some(WIDE), &[RoundsFloat]),
    ("vfwcvt.rtz.x.f vfwcvt.rtz.xu.f vfwcvt.f.x vfwcvt.f.xu vfwcvt.f.f", "v", Some(WIDE), &[]),
    ("vfncvt.x.f vfncvt.xu.f vfncvt.f.x vfncvt.f.xu vfncvt.f.f", "w", Some(SAME), &[RoundsFloat]),
    ("vfncvt.rtz.x.f vfncvt.rtz.xu.f vfncvt.rod.f.f", "w", Some(SAME), &[]),
    ("vmfeq vmfne vmflt vmfle vmfgt vmfge", "vv vf", Some(Mask), &[]),
    ("vfmerge", "vfm", Some(SAME), &[Unmasked]),

    ("vredsum vredand vredor vredxor vredmin vredminu vredmax vredmaxu vfredmin vfredmax", "vs", Some(First(0)), &[CrossesLanes]),
    ("vwredsum vwredsumu", "vs", Some(First(1)), &[CrossesLanes]),
    ("vfredosum vfredusum", "vs", Some(First(0)), &[CrossesLanes, RoundsFloat]),
    ("vfwredosum vfwredusum", "vs", Some(First(1)), &[CrossesLanes, RoundsFloat]),

    ("vmand vmnand vmandn vmor vmnor vmorn vmxor vmxnor", "mm", Some(Mask), &[Unmasked, RatioOnly]),
    ("vcpop vfirst", "m", Some(Int), &[CrossesLanes, RatioOnly]),
    ("vmsbf vmsif vmsof", "m", Some(Mask), &[CrossesLanes, Apart, RatioOnly]),
    ("viota", "m", Some(SAME), &[CrossesLanes, Apart]),

    ("vslideup", "vx vi", Some(SAME), &[CrossesLanes, Apart, Unsigned]),
    ("vslidedown", "vx vi", Some(SAME), &[CrossesLanes, Unsigned]),
    ("vslide1up", "vx", Some(SAME), &[CrossesLanes, Apart]),
    ("vfslide1up", "vf", Some(SAME), &[CrossesLanes, Apart]),
    ("vslide1down", "vx", Some(SAME), &[CrossesLanes]),
    ("vfslide1down", "vf", Some(SAME), &[CrossesLanes]),
    ("vrgather", "vv vx vi", Some(SAME), &[CrossesLanes, Apart, Unsigned]),
];

/// A name, the sources, the result, and the traits.
type Other = (&'static str, &'static [Kind], Option<Kind>, &'static [Trait]);

/// The instructions whose names do not give their sources.
#[rustfmt::skip]
const OTHERS: &[Other] = &[
    ("vmv.v.v", &[SAME], Some(SAME), &[Unmasked]),
    ("vmv.v.x", &[Int], Some(SAME), &[Unmasked]),
    ("vmv.v.i", &[Immediate], Some(SAME), &[Unmasked]),
    ("vfmv.v.f", &[Float], Some(SAME), &[Unmasked]),
    ("vmv.s.x", &[Int], Some(SAME), &[Unmasked, CrossesLanes]),
    ("vfmv.s.f", &[Float], Some(SAME), &[Unmasked, CrossesLanes]),
    ("vmv.x.s", &[SAME], Some(Int), &[Unmasked, CrossesLanes, NoLength]),
    ("vfmv.f.s", &[SAME], Some(Float), &[Unmasked, CrossesLanes, NoLength]),
    ("vid.v", &[], Some(SAME), &[]),
    ("vmclr.m", &[], Some(Mask), &[Unmasked, RatioOnly]),
    ("vmset.m", &[], Some(Mask), &[Unmasked, RatioOnly]),
    ("vrgatherei16.vv", &[SAME, Indices], Some(SAME), &[CrossesLanes, Apart]),
    ("vcompress.vm", &[SAME, Mask], Some(SAME), &[Unmasked, CrossesLanes, Apart]),

    ("vle", &[Address], Some(SAME), &[Loads, RatioOnly]),
    ("vleff", &[Address], Some(SAME), &[Loads, RatioOnly, Shortens]),
    ("vlse", &[Address, Int], Some(SAME), &[Loads, RatioOnly]),
    ("vluxei", &[Address, Indices], Some(SAME), &[Loads]),
    ("vloxei", &[Address, Indices], Some(SAME), &[Loads]),
    ("vlm.v", &[Address], Some(Mask), &[Loads, Unmasked, RatioOnly]),
    ("vse", &[SAME, Address], None, &[Stores, RatioOnly]),
    ("vsse", &[SAME, Address, Int], None, &[Stores, RatioOnly]),
    ("vsuxei", &[SAME, Address, Indices], None, &[Stores]),
    ("vsoxei", &[SAME, Address, Indices], None, &[Stores]),
    ("vsm.v", &[Mask, Address], None, &[Stores, Unmasked, RatioOnly]),

    // The `vl` that its length gives.
    ("vsetvl", &[], Some(Int), &[Unmasked, CrossesLanes, RatioOnly]),
    ("vlenb", &[], Some(Int), &[Unmasked, NoLength]),
    // The registers of a group from the one that the immediate numbers on. It also changes a value's type.
    ("get", &[Whole], Some(Whole), &[Unmasked, CrossesLanes, NoLength]),
    // The destination with those registers replaced.
    ("set", &[Whole], Some(Whole), &[Unmasked, CrossesLanes, NoLength]),
    ("undefined", &[], Some(Whole), &[Unmasked, CrossesLanes, NoLength]),

    // Only allocation writes these: `vsetvli` without a result, setting `vxrm`, and three for whole groups.
    ("configure", &[], None, &[Unmasked]),
    ("round", &[Immediate], None, &[Unmasked, NoLength, Unsigned]),
    ("copy", &[Whole], Some(Whole), &[Unmasked, NoLength]),
    ("spill", &[Whole, Address], None, &[Unmasked, NoLength, Stores]),
    ("reload", &[Address], Some(Whole), &[Unmasked, NoLength, Loads]),
];

fn sources(suffix: &str, result: Option<Kind>, traits: &[Trait]) -> Vec<Kind> {
    let letter = |letter| match letter {
        'v' => SAME,
        'w' => WIDE,
        'x' => Int,
        'f' => Float,
        'i' => Immediate,
        's' => result.expect("a reduction has a result"),
        _ if suffix.len() == 3 => Carry,
        _ => Mask,
    };
    let mut sources = match suffix.strip_prefix("vf").and_then(|factor| factor.parse::<u8>().ok()) {
        Some(factor) => vec![Elements(-(factor.ilog2() as i8))],
        None => suffix.chars().map(letter).collect(),
    };
    if traits.contains(&Accumulates) {
        sources.reverse();
    }
    sources
}

static ROWS: LazyLock<Vec<Info>> = LazyLock::new(|| {
    let mut rows = Vec::new();
    for &(stems, suffixes, result, traits) in FAMILIES {
        for stem in stems.split(' ') {
            for suffix in suffixes.split(' ') {
                rows.push(Info {
                    name: format!("{stem}.{suffix}"),
                    result,
                    sources: sources(suffix, result, traits),
                    traits,
                });
            }
        }
    }
    let other =
        |&(name, sources, result, traits): &Other| Info { name: name.into(), result, sources: sources.into(), traits };
    rows.extend(OTHERS.iter().map(other));
    rows
});

impl Row {
    /// Every row, in order.
    pub fn all() -> impl Iterator<Item = Row> {
        (0..ROWS.len() as u16).map(Row)
    }

    /// The row of this [name](Info::name).
    pub fn from_name(name: &str) -> Option<Row> {
        static INDEX: LazyLock<HashMap<&str, Row>> =
            LazyLock::new(|| Row::all().map(|row| (row.name(), row)).collect());
        INDEX.get(name).copied()
    }

    /// # Panics
    ///
    /// If there is no such row.
    pub fn named(name: &str) -> Row {
        Row::from_name(name).unwrap_or_else(|| panic!("there is no vector instruction `{name}`"))
    }

    /// What the table says of it.
    pub fn info(self) -> &'static Info {
        &ROWS[usize::from(self.0)]
    }

    /// Its [name](Info::name).
    pub fn name(self) -> &'static str {
        &self.info().name
    }

    /// Whether it has a trait.
    pub fn is(self, wanted: Trait) -> bool {
        self.info().traits.contains(&wanted)
    }

    /// Whether only the allocation of vector registers may write it.
    pub fn is_added(self) -> bool {
        matches!(self.name(), "configure" | "round" | "copy" | "spill" | "reload")
    }

    /// Whether each element of its result depends only on the elements of its operands at the same index.
    pub fn is_lanewise(self) -> bool {
        matches!(self.info().result, Some(Elements(_) | Mask)) && !self.is(Loads) && !self.is(CrossesLanes)
    }

    /// Whether it takes the elements of its result, and those of its sources, as floats.
    pub fn floats(self) -> (bool, bool) {
        let name = self.name();
        if let Some((_, kinds)) = name.split_once("cvt.") {
            let mut kinds = kinds.split('.').filter(|kind| !matches!(*kind, "rtz" | "rod"));
            return (kinds.next() == Some("f"), kinds.next() == Some("f"));
        }
        let reads_floats = (name.starts_with("vf") && name != "vfirst.m") || name.starts_with("vmf");
        (reads_floats && name.starts_with("vf") && name != "vfclass.v", reads_floats)
    }

    /// What a rule gives it as operands: any accumulator, and then the sources. `None` if no rule can name it.
    pub fn rule_operands(self) -> Option<Vec<Kind>> {
        let Info { name, result, sources, .. } = self.info();
        let has_no_formula = matches!(name.as_str(), "vid.v" | "vfclass.v" | "vfrec7.v" | "vfrsqrt7.v");
        let operands = result.filter(|_| self.is(Accumulates)).into_iter().chain(sources.iter().copied());
        (self.is_lanewise() && !has_no_formula && !sources.contains(&Immediate)).then(|| operands.collect())
    }

    /// The same instruction with an immediate in place of its integer register.
    pub fn with_immediate(self) -> Option<Row> {
        let (stem, suffix) = self.name().rsplit_once('.').filter(|(_, suffix)| suffix.contains('x'))?;
        Row::from_name(&format!("{stem}.{}", suffix.replace('x', "i")))
    }
}

impl fmt::Debug for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
