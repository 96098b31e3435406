//! The options of `clang -cc1` that act in LLVM's back end and leave no trace in the IR. Each is honoured, refused, or
//! a hint. All other options have done their work by the time that the IR is written.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use eggress_ir::target::Target;

use super::job::Job;
use super::words::{among, strip};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Treatment {
    /// By [`Requests`], by the assembler, or by LLVM's optimiser before we see the IR.
    Honoured,
    /// To ignore it changes no correct program's behaviour, and weakens no protection.
    Hint,
    /// With what it asks for.
    Refused(&'static str),
}

use Treatment::{Hint, Honoured, Refused};

/// The first row with a match decides. A `*` stands for any ending.
const OPTIONS: &[(&str, Treatment)] = &[
    ("-ffunction-sections -fdata-sections -fno-use-init-array -stack-usage-file -mrelocation-model", Honoured),
    (
        "-massembler-* -mnoexecstack -mrelax-all -msave-temp-labels --compress-debug-sections* --crel --gsframe",
        Honoured,
    ),
    // These ask for what eggress does anyway.
    ("-fbasic-block-sections=none -fembed-bitcode=off -exception-model=dwarf -fuse-init-array", Honoured),
    // Atomic operations also work in a single thread, and full offsets in a small block of thread-local variables.
    ("-mthread-model -mtls-size=*", Hint),
    // Without a table of the addresses that matter, a linker takes it that all do.
    ("-faddrsig", Hint),
    ("-falign-loops=* -fsplit-machine-functions -fpartition-static-data-sections -mglobal-merge", Hint),
    // Permissions to be less exact.
    ("-ffp-contract=* -mlimit-float-precision -menable-no-infs -menable-no-nans -fveclib=*", Hint),
    // How the assembly is spelt.
    ("-fno-unique-section-names -funique-basic-block-section-names -fbinutils-version=* -no-integrated-as", Hint),
    ("-fverbose-asm -fno-verbose-asm -fno-preserve-as-comments -fno-dwarf-directory-asm", Hint),
    // The form of debug information. Ours stays in the object, so a `.dwo` file has none.
    ("-split-dwarf-* -debugger-tuning=* -gdwarf64 -gstrict-dwarf -gcall-site-info -gno-call-site-info", Hint),
    ("-femulated-tls", Refused("emulated thread-local storage")),
    ("-enable-tlsdesc", Refused("thread-local descriptors (`-mtls-dialect=desc`)")),
    ("-mcmodel=large", Refused("the large code model")),
    ("-fno-zero-initialized-in-bss", Refused("zeroed variables outside `.bss`")),
    ("-fbasic-block-sections=*", Refused("a section for each basic block")),
    ("-fseparate-named-sections", Refused("a copy of a named section for each symbol")),
    ("-fbasic-block-address-map", Refused("a table of basic blocks")),
    ("-fstack-size-section", Refused("a table of stack sizes; `-fstack-usage` gives the figures")),
    ("-fexperimental-call-graph-section", Refused("a table of calls")),
    ("-fforce-dwarf-frame", Refused("a `.debug_frame` section")),
    ("-exception-model*", Refused("exceptions by other means than DWARF tables")),
    ("-fjmc -fms-hotpatch", Refused("hooks for Microsoft's debugger")),
    ("-fembed-bitcode* -ffat-lto-objects", Refused("bitcode in the object")),
    ("-flto -flto=* -fthinlto-index=*", Refused("link-time optimisation, which is LLVM's back end")),
    ("-mdebug-pass", Refused("a trace of LLVM's back end")),
    ("-working-directory*", Refused("another working directory")),
    // Later versions give the name of the file.
    ("-ftime-trace", Refused("a trace that this clang would name after our scratch file")),
];

/// The same for the word after `-mllvm`, less its dashes. The driver passes some of these by itself.
const LLVM_OPTIONS: &[(&str, Treatment)] = &[
    ("inline* unroll-* vectorize-* force-vector-* slp-* scalable-vectorization* polly* enable-matrix", Honoured),
    ("asan-* hwasan-* msan-* tsan-* dfsan-* sanitizer-coverage-* ubsan-*", Honoured),
    ("pgo-* instrprof-* profile-* runtime-counter-* enable-value-profiling* enable-name-compression*", Honoured),
    ("limited-coverage-* system-headers-coverage* treat-scalable-fixed-error-as-warning", Honoured),
    ("enable-machine-outliner* enable-global-merge* riscv-v-vector-bits-* riscv-add-build-attributes", Hint),
    ("generate-arange-section generate-type-units dwarf-* crash-diagnostics-dir=*", Hint),
    ("*", Refused("an option of LLVM's that may belong to its back end")),
];

/// How an option of `clang -cc1` is treated, with its value, if it acts in the back end.
fn treatment(option: &[OsString]) -> Option<Treatment> {
    let (table, word) = match option {
        [name, value] if name == "-mllvm" => (LLVM_OPTIONS, strip(value, "--").or(strip(value, "-")).unwrap_or(value)),
        _ => (OPTIONS, &**option.first()?),
    };
    table.iter().find(|(patterns, _)| among(word, patterns)).map(|row| row.1)
}

/// What a job asks of its back end, beyond the IR.
#[derive(Clone, Debug, Default)]
pub struct Requests {
    /// The machine, for IR that names none. Even the IR of a C source does not say that it is static.
    pub target: Option<Target>,
    /// `-Os` or `-Oz`.
    pub for_size: bool,
    /// Each function gets a section of its own.
    pub function_sections: bool,
    /// Each variable gets a section of its own.
    pub data_sections: bool,
    /// Constructors go in `.ctors`, and not in `.init_array`.
    pub ctors_sections: bool,
    /// Where `-fstack-usage` wants its figures.
    pub stack_usage: Option<PathBuf>,
    /// `-w` and each `-W...`, in order.
    warning_flags: Vec<String>,
}

/// What clang's flags make of a diagnostic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// It is not shown.
    Ignored,
    /// It is shown, and the compile goes on.
    Warning,
    /// It ends the compile.
    Error,
}

impl Requests {
    /// Refuses what cannot be honoured.
    pub fn of(job: &Job) -> Result<Self> {
        let mut requests = Self::default();
        for option in job.options() {
            if let Some(Refused(what)) = treatment(option) {
                let words = option.join(OsStr::new(" "));
                return Err(Error::Failed(format!("`{}` is not supported: it asks for {what}", words.display())));
            }
            match option[0].to_str().unwrap_or_default() {
                "-ffunction-sections" => requests.function_sections = true,
                "-fdata-sections" => requests.data_sections = true,
                "-fno-use-init-array" => requests.ctors_sections = true,
                level if level.starts_with("-O") => requests.for_size = matches!(level, "-Os" | "-Oz"),
                flag if flag == "-w" || flag.starts_with("-W") => requests.warning_flags.push(flag.into()),
                _ => {}
            }
        }
        let stack_usage = job.values("-stack-usage-file").last().map(Into::into);
        Ok(Self { target: Some(job.target().map_err(Error::Failed)?), stack_usage, ..requests })
    }

    /// What clang would make of a warning that is on by default, by the name that follows `-W`.
    pub fn severity(&self, group: &str) -> Severity {
        let (mut enabled, mut all_fatal, mut fatal) = (true, false, None);
        for flag in &self.warning_flags {
            let Some(flag) = flag.strip_prefix("-W") else { return Severity::Ignored };
            let (on, name) = flag.strip_prefix("no-").map_or((true, flag), |name| (false, name));
            let names_group = |name: &str| name.trim_end_matches('=') == group;
            if name == "error" {
                all_fatal = on;
            } else if name.strip_prefix("error=").is_some_and(names_group) {
                (fatal, enabled) = (Some(on), enabled || on);
            } else if names_group(name) || (name == "everything" && !on) {
                enabled = on;
            }
        }
        match (enabled, fatal.unwrap_or(all_fatal)) {
            (false, _) => Severity::Ignored,
            (true, false) => Severity::Warning,
            (true, true) => Severity::Error,
        }
    }
}
