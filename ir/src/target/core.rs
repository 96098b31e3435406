//! Cores: how long each kind of instruction takes, and which can start together. `docs/scheduling.md` has the text form.

use std::fmt;
use std::ops::{Range, RangeInclusive};
use std::sync::LazyLock;

use super::{Unit, VectorUnit};
use crate::Diagnostic;

const TEXTS: [&str; 5] = [
    include_str!("../../cores/generic.core"),
    include_str!("../../cores/sifive-7.core"),
    include_str!("../../cores/spacemit-x60.core"),
    include_str!("../../cores/sifive-p550.core"),
    include_str!("../../cores/sifive-p670.core"),
];

static BUILT_IN: LazyLock<[Core; TEXTS.len()]> =
    LazyLock::new(|| TEXTS.map(|text| Core::parse(text).expect("the built-in cores are well formed")));

/// One of the built-in cores. The default is the generic one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Tune(u8);

impl Tune {
    pub(super) const SPACEMIT_X60: Tune = Tune(2);

    /// Every built-in core.
    pub fn all() -> impl Iterator<Item = Tune> {
        (0..TEXTS.len() as u8).map(Tune)
    }

    /// The built-in core that has this name.
    pub fn from_name(name: &str) -> Option<Tune> {
        Self::all().find(|tune| tune.core().names.iter().any(|own| own == name))
    }

    /// Its description.
    pub fn core(self) -> &'static Core {
        &BUILT_IN[usize::from(self.0)]
    }
}

impl fmt::Display for Tune {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.core().names[0])
    }
}

/// The pipeline of one processor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Core {
    /// Its own, and then those of the processors that it describes.
    pub names: Vec<String>,
    /// How many instructions can start in one cycle.
    pub width: u32,
    /// Instructions also finish in order, so a short one waits for a long one ahead of it.
    pub in_order: bool,
    /// The cycles that a mispredicted branch loses.
    pub mispredict: u32,
    timings: [Timing; Unit::ALL.len()],
    pub(super) vector_timings: [Timing; VectorUnit::ALL.len()],
}

/// How a core runs the instructions of one [`Unit`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Timing {
    /// The cycles from its start until any instruction can use its result.
    pub latency: u32,
    /// How much sooner one that reads late can.
    pub bypass: u32,
    /// It reads its inputs late, apart from an address.
    pub reads_late: bool,
    /// A bit for each port on which it can start.
    pub ports: u16,
    /// The cycles for which it keeps that port.
    pub hold: u32,
}

/// A word of the text, and where it is.
type Word<'t> = (&'t str, Range<usize>);

impl Core {
    /// The most ports that a core may have.
    pub const PORTS: usize = u16::BITS as usize;

    /// The latency and the ports of a unit.
    pub fn timing(&self, unit: Unit) -> Timing {
        self.timings[unit as usize]
    }

    /// Reads a core's text file.
    pub fn parse(text: &str) -> Result<Core, Diagnostic> {
        let (mut names, mut issue, mut mispredict, mut ports) = (None, None, None, Vec::new());
        let (mut timings, mut vector_timings) = ([None; Unit::ALL.len()], [None; VectorUnit::ALL.len()]);
        for line in text.strip_prefix('\u{feff}').unwrap_or(text).lines() {
            let words = line.split('#').next().unwrap_or_default().split_whitespace();
            let words: Vec<Word> = words.map(|word| (word, place(text, word))).collect();
            let Some(((key, span), rest)) = words.split_first() else { continue };
            let is_repeated = match (*key, rest) {
                ("core", [_, ..]) => names.replace(rest.iter().map(|word| word.0.to_owned()).collect()).is_some(),
                ("core", []) => return Err(Diagnostic::invalid(span.clone(), "`core` takes a name")),
                ("issue", [width, (order @ ("in_order" | "out_of_order"), _)]) => {
                    issue.replace((number(width.0, &width.1, 1..=16)?, *order == "in_order")).is_some()
                }
                ("mispredict", [cycles]) => mispredict.replace(number(cycles.0, &cycles.1, 0..=1000)?).is_some(),
                ("mispredict", _) => {
                    return Err(Diagnostic::invalid(span.clone(), "`mispredict` takes a number of cycles"));
                }
                ("issue", _) => {
                    let message = "`issue` takes a width, and `in_order` or `out_of_order`";
                    return Err(Diagnostic::invalid(span.clone(), message));
                }
                _ if let Some(unit) = VectorUnit::from_name(key) => {
                    vector_timings[unit as usize].replace(timing(span, rest, &mut ports)?).is_some()
                }
                _ => {
                    let unknown = || {
                        Diagnostic::invalid(
                            span.clone(),
                            format!("`{key}` is not `core`, `issue`, `mispredict` or a unit"),
                        )
                    };
                    let unit = Unit::from_name(key).ok_or_else(unknown)?;
                    timings[unit as usize].replace(timing(span, rest, &mut ports)?).is_some()
                }
            };
            if is_repeated {
                return Err(Diagnostic::invalid(span.clone(), format!("`{key}` is given twice")));
            }
        }
        let missing = |key: &str| Diagnostic::invalid(text.len()..text.len(), format!("there is no line for `{key}`"));
        let (names, (width, in_order)) =
            (names.ok_or_else(|| missing("core"))?, issue.ok_or_else(|| missing("issue"))?);
        if let Some(unit) = Unit::ALL.iter().find(|&&unit| timings[unit as usize].is_none()) {
            return Err(missing(unit.name()));
        }
        let mispredict = mispredict.ok_or_else(|| missing("mispredict"))?;
        let timings = timings.map(Option::unwrap_or_default);
        let borrowed = |unit: VectorUnit| Timing { bypass: 0, reads_late: false, ..timings[unit.stand_in() as usize] };
        let vector_timings =
            std::array::from_fn(|index| vector_timings[index].unwrap_or(borrowed(VectorUnit::ALL[index])));
        Ok(Core { names, width, in_order, mispredict, timings, vector_timings })
    }
}

/// Where a slice of the text lies in it.
fn place(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

fn number(text: &str, span: &Range<usize>, range: RangeInclusive<u32>) -> Result<u32, Diagnostic> {
    let message = || format!("`{text}` is not a number from {} to {}", range.start(), range.end());
    text.parse()
        .ok()
        .filter(|number| range.contains(number))
        .ok_or_else(|| Diagnostic::invalid(span.clone(), message()))
}

/// The rest of a unit's line. `ports` has the names of the ports so far.
fn timing<'t>(unit: &Range<usize>, words: &[Word<'t>], ports: &mut Vec<&'t str>) -> Result<Timing, Diagnostic> {
    let mut timing = Timing { hold: 1, ..Timing::default() };
    for (word, span) in words {
        match word.split_once('=') {
            None if *word == "late" => timing.reads_late = true,
            Some(("latency", cycles)) => timing.latency = number(cycles, span, 1..=1000)?,
            Some(("bypass", cycles)) => timing.bypass = number(cycles, span, 0..=1000)?,
            Some(("hold", cycles)) => timing.hold = number(cycles, span, 1..=1000)?,
            Some(("ports", names)) => {
                for name in names.split(',').filter(|name| !name.is_empty()) {
                    let port = ports.iter().position(|&known| known == name).unwrap_or(ports.len());
                    if port == Core::PORTS {
                        return Err(Diagnostic::limit(span.clone(), format!("a core has at most {port} ports")));
                    }
                    ports.extend((port == ports.len()).then_some(name));
                    timing.ports |= 1 << port;
                }
            }
            _ => {
                let message = format!("`{word}` is not `latency=`, `ports=`, `bypass=`, `hold=` or `late`");
                return Err(Diagnostic::invalid(span.clone(), message));
            }
        }
    }
    if timing.latency == 0 || timing.ports == 0 {
        return Err(Diagnostic::invalid(unit.clone(), "a unit needs `latency=` and `ports=`"));
    }
    if timing.bypass > timing.latency {
        return Err(Diagnostic::invalid(unit.clone(), "the bypass is longer than the latency"));
    }
    Ok(timing)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn processors_find_their_core() {
        let core = Tune::from_name("sifive-e76").unwrap().core();
        assert_eq!((core.names[0].as_str(), core.width, core.in_order), ("sifive-7", 2, true));
        assert_eq!(core.timing(Unit::Alu), Timing { latency: 3, bypass: 2, reads_late: true, ports: 3, hold: 1 });
        assert_eq!((Tune::from_name("generic"), Tune::from_name("pentium")), (Some(Tune::default()), None));
    }

    #[test]
    fn a_vector_instruction_takes_longer_on_more_registers() {
        use crate::rvv::{Row, Rvv};
        let times = |core: &Core, name, lanes| {
            let Timing { latency, hold, .. } = core.vector_timing(Rvv::new(Row::named(name), 32, lanes));
            (latency, hold)
        };
        let x60 = Tune::SPACEMIT_X60.core();
        assert_eq!(x60.names[0], "spacemit-x60");
        assert_eq!([2, 8].map(|lanes| times(x60, "vadd.vv", lanes)), [(4, 2), (8, 8)]);
        assert_eq!(["vrgather.vv", "vlse"].map(|name| times(x60, name, 4)), [(16, 16), (16, 16)]);
        let scalar: String = TEXTS[2].split_inclusive('\n').filter(|line| !line.starts_with("vector")).collect();
        assert_eq!(times(&Core::parse(&scalar).unwrap(), "vadd.vv", 8), (4, 4));
    }

    #[test]
    fn a_file_may_come_from_any_editor() {
        let saved = format!("\u{feff}{}", TEXTS[1].trim_end().replace('\n', "\r\n").replace("  ", "\t"));
        assert_eq!(&Core::parse(&saved).unwrap(), Tune(1).core());
    }

    #[test]
    fn a_fault_is_named_at_its_place() {
        const MANY_PORTS: &str = "ports=c,d,e,f,g,h,i,j,k,l,m,n,o,p,q";
        for (old, new, at, message) in [
            ("issue 2", "issue 0", "0", "`0` is not a number from 1 to 16"),
            ("latency=5", "delay=5", "delay=5", "`delay=5` is not `latency=`"),
            ("\nbits", "\nalu", "alu", "`alu` is given twice"),
            ("\nbits", "\n#", "", "there is no line for `bits`"),
            ("\nbits", "\nmatrix", "matrix", "`matrix` is not `core`, `issue`, `mispredict` or a unit"),
            ("latency=5", "", "float", "a unit needs `latency=`"),
            ("latency=5", "latency=5 bypass=6", "float", "the bypass is longer"),
            ("latency=5", MANY_PORTS, MANY_PORTS, "a core has at most 16 ports"),
        ] {
            let text = TEXTS[0].replace(old, new);
            let fault = Core::parse(&text).unwrap_err();
            assert_eq!(&text[fault.span.clone()], at);
            assert!(fault.message.starts_with(message), "{}", fault.message);
        }
    }
}
