//! The one table of what becomes of each attribute, target feature, module flag and kind of metadata.
//!
//! It lists all that LLVM's RISC-V back end acts on. A keyword that is not listed is refused. Any other name that is
//! not listed is ignored, as it is by LLVM. `docs/attributes.md` shows the table, and a test keeps the two alike.

use std::sync::LazyLock;

use eggress_ir::Diagnostic;
use hashbrown::HashMap;

use self::Treatment::{Hint, Honoured, Refused};
use crate::Result;
use crate::span::Span;

eggress_ir::named_enum! {
    /// Where a name stands.
    pub enum Place {
        Keyword = "attribute",
        Key = "string attribute",
        Feature = "target feature",
        Flag = "module flag",
        Named = "named metadata node",
        Attachment = "metadata attachment",
    }
}

eggress_ir::named_enum! {
    /// What the reader does with an attribute, a flag or metadata.
    pub enum Treatment {
        Honoured = "honoured",
        /// Leaving it out cannot change what a correct program does, nor weaken a protection.
        Hint = "hint",
        Refused = "refused",
    }
}

/// Names with commas between them, where a final `*` stands for any ending; their treatment; and what they ask for.
type Row = (&'static str, Treatment, &'static str);

#[rustfmt::skip]
const KEYWORDS: &[Row] = &[
    ("signext, zeroext, byval, align, elementtype", Honoured, "how a value is passed, or where a function starts"),
    ("ccc, fastcc, coldcc", Honoured, "the C calling convention, which serves for all three"),
    ("riscv_vector_cc", Honoured, "the vector calling convention"),
    ("memory, readnone, readonly, nounwind, noreturn, returns_twice, cold", Honoured, "what a call may do"),
    ("nobuiltin, strictfp, optsize, minsize", Honoured, "calls of the C library that stay calls"),
    ("ssp, sspstrong, sspreq, nossp", Honoured, "a stack canary, or none"),
    ("naked", Honoured, "no prologue"),
    ("uwtable", Honoured, "an unwinding table, even if nothing throws"),
    ("noimplicitfloat", Honoured, "no floating-point registers for work on integers"),
    ("noredzone, null_pointer_is_valid", Honoured, "restraint that eggress always shows"),
    ("noundef, nonnull, noalias, nocapture, captures, dereferenceable, dereferenceable_or_null, writeonly, writable, \
      initializes, dead_on_unwind, dead_on_return, returned, immarg, range, nofpclass, allocalign, allocptr",
        Hint, "a promise about a value"),
    ("sret, byref, inreg, noext", Hint, "a way of passing a value that is the ordinary one on RISC-V"),
    ("willreturn, mustprogress, norecurse, nosync, nofree, nocallback, argmemonly, inaccessiblememonly, \
      inaccessiblemem_or_argmemonly, speculatable, allocsize, allockind, builtin, nocreateundeforpoison, \
      nodivergencesource, vscale_range", Hint, "a promise about a function"),
    ("fast, nnan, ninf, nsz, arcp, afn, reassoc", Hint, "leave to compute a call's result less exactly"),
    ("contract", Honoured, "leave to fuse a product and a sum"),
    ("alwaysinline, inlinehint, noinline, noduplicate, convergent, nomerge, nooutline, hot, optnone, optdebug, \
      optforfuzzing, coro_only_destroy_when_complete, coro_elide_safe", Hint, "advice to the optimiser"),
    ("sanitize_*, nosanitize_bounds, nosanitize_coverage, disable_sanitizer_instrumentation, noprofile, skipprofile",
        Hint, "instrumentation, which is in the IR already"),
    ("nonlazybind, nocf_check, jumptable", Hint, "something that LLVM does only on other targets"),
    ("shadowcallstack, safestack", Refused, "a second stack"),
    ("speculative_load_hardening, fn_ret_thunk_extern", Refused, "a defence against speculation"),
    ("alignstack", Refused, "a stack alignment other than the ABI's"),
    ("nest, inalloca, preallocated, swiftself, swiftasync, swifterror", Refused, "another calling convention"),
    ("presplitcoroutine", Refused, "a coroutine that LLVM's optimiser has yet to split"),
];

#[rustfmt::skip]
const KEYS: &[Row] = &[
    ("target-features", Honoured, "the function's ISA"),
    ("frame-pointer", Honoured, "a chain of frame records"),
    ("probe-stack, stack-probe-size", Honoured, "stack probes, which are always inline"),
    ("stack-protector-buffer-size", Honoured, "the size from which an array counts as large"),
    ("warn-stack-size", Honoured, "a warning about a large frame"),
    ("dontcall-error, dontcall-warn", Honoured, "a message about each call that is left"),
    ("trap-func-name", Honoured, "a call in place of a trap"),
    ("no-jump-tables, disable-tail-calls, no-builtin*", Honoured, "doing without one optimisation"),
    ("target-cpu, tune-cpu", Honoured, "the core to schedule for (`-mtune`)"),
    ("min-legal-vector-width, prefer-vector-width", Hint, "tuning"),
    ("no-infs-fp-math, no-nans-fp-math, no-signed-zeros-fp-math, no-trapping-math, unsafe-fp-math, \
      approx-func-fp-math, less-precise-fpmad, reciprocal-estimates, denormal-fp-math*",
        Hint, "leave to compute less exactly"),
    ("no-realign-stack", Hint, "leave to give an object less alignment than it asks for"),
    ("alloc-family, alloc-variant-zeroed, modular-format, vector-function-abi-variant, thunk, use-sample-profile, \
      profile-sample-accurate, no-inline-line-tables", Hint, "advice to the optimiser"),
    ("use-soft-float, no-stack-arg-probe, backchain", Hint, "something that LLVM does only on other targets"),
    ("interrupt", Refused, "an interrupt handler"),
    ("split-stack", Refused, "a segmented stack (`-fsplit-stack`)"),
    ("stackrealign", Refused, "realigning the stack at every entry (`-mstackrealign`)"),
    ("hw-shadow-stack", Refused, "a shadow stack (`-fcf-protection`)"),
    ("zero-call-used-regs", Refused, "clearing registers on return (`-fzero-call-used-regs`)"),
    ("patchable-function*", Refused, "room to patch the entry (`-fpatchable-function-entry`)"),
    ("function-instrument, xray-instruction-threshold", Refused, "XRay's sleds (`-fxray-instrument`)"),
    ("instrument-function-*, fentry-call, mnop-mcount, mrecord-mcount",
        Refused, "calls that the back end adds for a profiler (`-pg`, `-finstrument-functions-after-inlining`)"),
    ("implicit-section-name, bss-section, data-section, rodata-section, relro-section",
        Refused, "a section by `#pragma clang section`; the `section` attribute works"),
];

#[rustfmt::skip]
const FEATURES: &[Row] = &[
    ("unaligned-scalar-mem, fast-unaligned-access", Honoured, "misaligned accesses that stay whole"),
    ("relax", Honoured, "linker relaxation, or with `-` none"),
    ("reserve-x2, reserve-x3, reserve-x4", Honoured, "leaving alone sp, gp or tp, which never hold a value"),
    ("save-restore", Hint, "smaller prologues, by calls of the run-time library (`-msave-restore`)"),
    ("no-trailing-seq-cst-fence", Hint, "leave to drop the fence after a store"),
    ("e", Refused, "the base with 16 registers"),
    ("reserve-x*", Refused, "leaving a register alone (`-ffixed-x`)"),
    ("forced-atomics", Refused, "atomics by calls of `__sync_*`"),
    ("tagged-globals", Refused, "tags in the addresses of globals (`-fsanitize=hwaddress`)"),
    ("exact-asm", Refused, "assembly that is neither compressed nor relaxed"),
    ("experimental-p", Refused, "the draft of the P extension"),
];

#[rustfmt::skip]
const FLAGS: &[Row] = &[
    ("target-abi, riscv-isa", Honoured, "the ABI and the ISA"),
    ("PIC Level, PIE Level", Honoured, "what the code may be linked into"),
    ("Code Model", Honoured, "`medlow` or `medany`; `large` is refused"),
    ("SmallDataLimit", Honoured, "the small-data sections"),
    ("stack-protector-guard*", Honoured, "where the canary's secret is: in a global, or at an offset from tp"),
    ("kcfi", Honoured, "a check of the callee's type before each indirect call"),
    ("override-stack-alignment", Honoured, "a stack alignment; one above 16 is refused"),
    ("Dwarf Version, Debug Info Version", Honoured, "the form of debug information"),
    ("uwtable, frame-pointer, SemanticInterposition, direct-access-external-data, wchar_size, cfi-normalize-integers, \
      kcfi-hash", Hint, "something that each function and symbol already says for itself"),
    ("CG Profile, ProfileSummary, EnableSplitLTOUnit, ThinLTO, UnifiedLTO, Virtual Function Elim",
        Hint, "advice to the optimiser or the linker"),
    ("RtLibUseGOT, Large Data Threshold, MaxTLSAlign, kcfi-arity, CodeView",
        Hint, "something that LLVM does only on other targets"),
    ("DWARF64", Hint, "room for more than 4 GiB of debug information"),
    ("cf-protection-branch, cf-protection-return", Refused, "landing pads or a shadow stack (`-fcf-protection`)"),
    ("kcfi-offset", Refused, "room to patch the entry (`-fpatchable-function-entry`)"),
    ("Objective-C Image Info Section", Refused, "a section that describes Objective-C code"),
];

#[rustfmt::skip]
const NAMED: &[Row] = &[
    ("llvm.module.flags", Honoured, "the module flags"),
    ("llvm.dbg.cu", Honoured, "debug information, without variables and types"),
    ("llvm.dependent-libraries, llvm.linker.options", Honoured, "libraries and options for the linker"),
    ("llvm.ident, llvm.commandline", Honoured, "a record of the compiler and its command line"),
    ("llvm.errno.tbaa, llvm.embedded.objects, llvm.gcov, llvm.asan.globals", Hint, "advice to the optimiser"),
    ("llvm.pseudo_probe_desc", Refused, "pseudo-probes (`-fpseudo-probe-for-profiling`)"),
    ("llvm.stats", Refused, "a section of LLVM's statistics"),
];

#[rustfmt::skip]
const ATTACHMENTS: &[Row] = &[
    ("dbg", Honoured, "the place in the source"),
    ("prof", Honoured, "the weights of branches, and whether they were measured"),
    ("func_sanitize, kcfi_type", Honoured, "the function's type, just before its entry"),
    ("associated", Honoured, "a section that the linker keeps only with another"),
    ("exclude", Honoured, "a section that the linker leaves out"),
    ("tbaa*, alias.scope, noalias*, range, nonnull, noundef, align, dereferenceable*, invariant.*, fpmath, callees, \
      absolute_symbol, mmra", Hint, "a promise about a value"),
    ("llvm.loop, llvm.access.group, irr_loop, unpredictable, nontemporal, section_prefix, make.implicit",
        Hint, "tuning"),
    ("srcloc, annotation, heapallocsite, nosanitize, type, callee_type, DIAssignID", Hint, "a remark for other tools"),
    ("pcsections", Refused, "tables of instructions' addresses (`-fexperimental-sanitize-metadata`)"),
];

/// The values with which a refused string attribute asks for nothing.
const SWITCHED_OFF: [&str; 4] = ["0", "false", "skip", "xray-never"];

impl Place {
    fn rows(self) -> &'static [Row] {
        match self {
            Place::Keyword => KEYWORDS,
            Place::Key => KEYS,
            Place::Feature => FEATURES,
            Place::Flag => FLAGS,
            Place::Named => NAMED,
            Place::Attachment => ATTACHMENTS,
        }
    }

    fn row(self, name: &str) -> Option<&'static Row> {
        static INDEX: LazyLock<Vec<Index>> = LazyLock::new(|| Place::ALL.iter().map(|place| place.index()).collect());
        let Index { whole, starts } = &INDEX[self as usize];
        whole.get(name).copied().or_else(|| Some(starts.iter().find(|(start, _)| name.starts_with(start))?.1))
    }

    fn index(self) -> Index {
        let mut index = Index::default();
        for row in self.rows() {
            for name in row.0.split(", ") {
                match name.strip_suffix('*') {
                    Some(start) => index.starts.push((start, row)),
                    None => drop(index.whole.insert(name, row)),
                }
            }
        }
        index
    }

    /// Refuses the name if the table says so.
    pub fn admit(self, name: &str, span: Span) -> Result<()> {
        match self.row(name) {
            Some((_, Refused, request)) => Err(self.refusal(name, span).with_help(format!("it asks for {request}"))),
            None if self == Place::Keyword => {
                Err(self.refusal(name, span).with_help("it may change what the program means, so it cannot be ignored"))
            }
            _ => Ok(()),
        }
    }

    /// As `admit`, for a name that has a value.
    pub fn admit_with(self, name: &str, value: &str, span: Span) -> Result<()> {
        if SWITCHED_OFF.contains(&value) { Ok(()) } else { self.admit(name, span) }
    }

    fn refusal(self, name: &str, span: Span) -> Diagnostic {
        let name = name.escape_debug();
        span.unsupported(match self {
            Place::Keyword | Place::Key => format!("the attribute `{name}`"),
            Place::Feature => format!("the target feature `+{name}`"),
            Place::Flag => format!("the module flag `{name}`"),
            Place::Named | Place::Attachment => format!("the metadata `!{name}`"),
        })
    }
}

#[derive(Default)]
struct Index {
    whole: HashMap<&'static str, &'static Row>,
    starts: Vec<(&'static str, &'static Row)>,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::read_llvm;

    #[test]
    fn the_manual_shows_the_table() {
        let mut tables = String::new();
        for place in Place::ALL {
            tables += &format!("\n## Each {place}\n\n| Names | Treatment | They ask for |\n|---|---|---|\n");
            for (names, treatment, request) in place.rows() {
                tables += &format!("| `{}` | {treatment} | {request} |\n", names.replace(", ", "`, `"));
            }
        }
        assert!(include_str!("../../../docs/attributes.md").ends_with(&tables), "the page must end with:\n{tables}");
    }

    /// A module that uses a name in its place.
    fn module_with(place: Place, name: &str) -> String {
        match place {
            Place::Keyword => format!("define void @f() {name} {{ ret void }}"),
            Place::Key => format!("define void @f() \"{name}\"=\"1\" {{ ret void }}"),
            Place::Feature => format!("define void @f() \"target-features\"=\"+{name}\" {{ ret void }}"),
            Place::Flag => format!("!llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, !\"{name}\", i32 1}}"),
            Place::Named => format!("!{name} = !{{}}"),
            Place::Attachment => format!("define void @f() {{ ret void, !{name} !{{}} }}"),
        }
    }

    #[test]
    fn the_reader_refuses_by_name_and_takes_hints() {
        for &place in Place::ALL {
            for &(names, treatment, _) in place.rows() {
                for name in names.split(", ").map(|name| name.trim_end_matches('*')) {
                    match (treatment, read_llvm(module_with(place, name).as_bytes())) {
                        (Refused, Err(error)) => assert!(error.message.contains(name), "{name}: {error}"),
                        (Hint, Ok(_)) | (Honoured, _) => {}
                        (_, outcome) => panic!("the {place} `{name}` should be {treatment}, but gives {outcome:?}"),
                    }
                }
            }
        }
    }
}
