//! Configurations: the ways in which each program is built, and the sweeps that multiply them.

use std::collections::BTreeMap;

use eggress_ir::target::{Class, Isa, Reg, RegSet};
use serde::{Deserialize, Serialize};

use super::{Suite, repeated};

/// The core that asks for no estimate of cycles.
pub const NO_CORE: &str = "none";

/// The option of eggress that the other compilers can be given too.
const REGISTERS: &str = "regs";
const ALL_REGISTERS: &str = "all";

/// The one key of a configuration that can be swept like an option.
const PROFILE: &str = "profile";

const USUAL_REPEATS: usize = 5;

/// An option's name and the values to try.
pub type Sweep = (String, Vec<String>);

/// What the command line adds to a manifest.
pub struct Overrides {
    /// They replace the manifest's sweeps of the same options.
    pub sweeps: Vec<Sweep>,
    /// For every configuration.
    pub core: Option<String>,
    /// Reads a value of `--regs`.
    pub registers: fn(&str) -> Result<RegSet, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Compiler {
    #[default]
    Eggress,
    Llc,
    Gcc,
}

impl Compiler {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// A configuration as the manifest has it, before its sweep is spread out.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Family {
    name: String,
    #[serde(default)]
    compiler: Compiler,
    #[serde(default)]
    options: Vec<String>,
    #[serde(default)]
    flags: Vec<String>,
    target: Option<String>,
    core: Option<String>,
    #[serde(default)]
    profile: bool,
    runner: Option<String>,
    repeats: Option<usize>,
    #[serde(default)]
    sweep: BTreeMap<String, Vec<toml::Value>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Config {
    pub name: String,
    pub compiler: Compiler,
    /// For the compiler.
    pub options: Vec<String>,
    /// For the front end, after the suite's and the program's.
    pub flags: Vec<String>,
    /// An ISA string.
    pub target: Option<String>,
    /// Whose cycles are estimated.
    pub core: Option<String>,
    pub profile: bool,
    /// The words of a command that times a program, and how often it is to.
    pub runner: Vec<String>,
    pub repeats: usize,
    /// The name before any sweep, and the value of each swept option.
    pub family: String,
    pub swept: BTreeMap<String, String>,
}

impl Suite {
    /// One configuration for each combination of the swept values.
    pub fn configs(&self, overrides: &Overrides) -> Result<Vec<Config>, String> {
        let mut configs = Vec::new();
        for family in &self.families {
            let spread = family.spread(self, overrides);
            configs.extend(spread.map_err(|why| format!("configuration `{}`: {why}", family.name))?);
        }
        match repeated(configs.iter().map(|config| &config.name)) {
            Some(name) => Err(format!("two configurations are named `{name}`")),
            None if configs.is_empty() => Err("no configurations".into()),
            None => Ok(configs),
        }
    }
}

impl Family {
    /// Those of a suite that names none.
    pub fn usual() -> Vec<Self> {
        vec![
            Self { name: "llc".into(), compiler: Compiler::Llc, ..Self::default() },
            Self { name: "ilp".into(), ..Self::default() },
            Self { name: "greedy".into(), options: vec!["--allocator".into(), "greedy".into()], ..Self::default() },
        ]
    }

    fn unswept(&self, suite: &Suite, overrides: &Overrides) -> Result<Config, String> {
        let target = self.target.as_ref().or(suite.target.as_ref()).cloned();
        target.as_deref().map(str::parse::<Isa>).transpose()?;
        if self.profile && self.compiler != Compiler::Eggress {
            return Err(
                "`profile` is for eggress; give another compiler its profile with `-fprofile-use` in `flags`".into()
            );
        }
        let words = |command: &String| shlex::split(command).filter(|words| !words.is_empty());
        let runner =
            self.runner.as_ref().map(|command| words(command).ok_or("`runner` is empty, or leaves a quote open"));
        let repeats = match (&self.runner, self.repeats) {
            (None, Some(_)) => return Err("`repeats` is for a `runner`".into()),
            (_, Some(0)) => return Err("`repeats` must be 1 or more".into()),
            (None, None) => 0,
            (Some(_), repeats) => repeats.unwrap_or(USUAL_REPEATS),
        };
        Ok(Config {
            name: self.name.clone(),
            compiler: self.compiler,
            options: self.options.clone(),
            flags: self.flags.clone(),
            target,
            core: overrides.core.as_ref().or(self.core.as_ref()).or(suite.core.as_ref()).cloned(),
            profile: self.profile,
            runner: runner.transpose()?.unwrap_or_default(),
            repeats,
            family: self.name.clone(),
            swept: BTreeMap::new(),
        })
    }

    fn spread(&self, suite: &Suite, overrides: &Overrides) -> Result<Vec<Config>, String> {
        let text = |value: &toml::Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let mut sweeps: BTreeMap<&str, Vec<String>> =
            self.sweep.iter().map(|(option, values)| (&option[..], values.iter().map(text).collect())).collect();
        let is_eggress = self.compiler == Compiler::Eggress;
        let applicable = overrides.sweeps.iter().filter(|(option, _)| is_eggress || option == REGISTERS);
        sweeps.extend(applicable.map(|(option, values)| (&option[..], values.clone())));
        // Another compiler may be the baseline, so the command line leaves it a configuration under its own name.
        let keeps_name = !is_eggress && sweeps.contains_key(REGISTERS) && !self.sweep.contains_key(REGISTERS);

        let mut configs = vec![self.unswept(suite, overrides)?];
        for (option, mut values) in sweeps {
            if values.is_empty() {
                return Err(format!("it sweeps `{option}` over no values"));
            }
            let unnamed = (keeps_name && option == REGISTERS).then_some(ALL_REGISTERS);
            if let Some(all) = unnamed {
                values.retain(|value| value != all);
                values.insert(0, all.into());
            }
            let mut wider = Vec::new();
            for (config, value) in configs.iter().flat_map(|config| values.iter().map(move |value| (config, value))) {
                let mut config = config.clone();
                if is_eggress && option == PROFILE {
                    config.profile =
                        value.parse().map_err(|_| format!("`{PROFILE}` is `true` or `false`, not `{value}`"))?;
                } else {
                    config.options.extend(self.compiler.spell(option, value, overrides)?);
                }
                config.swept.insert(option.into(), value.clone());
                if unnamed != Some(value) {
                    config.name += &format!(" {option}={value}");
                }
                wider.push(config);
            }
            configs = wider;
        }
        Ok(configs)
    }
}

impl Compiler {
    /// The words that give a swept option its value.
    fn spell(self, option: &str, value: &str, overrides: &Overrides) -> Result<Vec<String>, String> {
        // Neither of the others can be denied the return address.
        let reserved = || (overrides.registers)(value).map(|kept| RegSet::ALLOCATABLE - kept - RegSet::of(Reg::RA));
        Ok(match (self, option) {
            (Self::Gcc, REGISTERS) => reserved()?.iter().map(|reg| format!("-ffixed-{reg}")).collect(),
            (Self::Llc, REGISTERS) if reserved()?.iter().any(|reg| reg.class() != Class::Int) => {
                return Err(format!("llc can do without integer registers only, which `{option}={value}` goes beyond"));
            }
            (Self::Llc, REGISTERS) => reserved()?.iter().map(llc_reservation).collect(),
            (Self::Gcc, _) => vec![format!("-{option}={value}")],
            _ => vec![format!("--{option}={value}")],
        })
    }
}

fn llc_reservation(reg: Reg) -> String {
    format!("-mattr=+reserve-x{}", reg.index())
}

/// The options of llc, less those that deny it a register in which arguments are passed.
pub fn with_argument_registers(options: &[String]) -> Vec<String> {
    let denials: Vec<_> = (0..8).map(|position| llc_reservation(Reg::argument(Class::Int, position))).collect();
    options.iter().filter(|option| !denials.contains(option)).cloned().collect()
}
