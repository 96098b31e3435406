//! What the source asks to be told about its final code.

use std::fmt;

use eggress_ir::machine::{self, Imm};
use eggress_ir::{Header, Severity, Symbol};

use crate::Cause;

/// Something about a function that its author has asked to be told.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Warning {
    /// A call that the source warns of has survived.
    Call(ForbiddenCall),
    /// The frame is larger than a limit.
    FrameSize {
        /// The frame's size.
        bytes: u64,
        /// The limit.
        limit: u64,
    },
    /// The profile's counts are of another version of the function.
    StaleProfile,
    /// The profile lacks so many of the module's functions, of which this is the first.
    Unprofiled(usize),
    /// The function came to this compile after a pass, and so too late for a profile.
    LateProfile,
}

/// A call of a function that has the `error` or the `warning` attribute.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("call to '{callee}' declared with '{severity}' attribute: {message}")]
pub struct ForbiddenCall {
    /// What is called.
    pub callee: Symbol,
    /// Whether that is an error or a warning.
    pub severity: Severity,
    /// What the source has to say about it.
    pub message: String,
}

impl Warning {
    /// What follows `-W` in the clang flag that governs it.
    pub fn flag(&self) -> &'static str {
        match self {
            Warning::Call(_) => "attribute-warning",
            Warning::FrameSize { .. } => "frame-larger-than",
            Warning::StaleProfile => "profile-instr-out-of-date",
            Warning::Unprofiled(_) | Warning::LateProfile => "profile-instr-unprofiled",
        }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Warning::Call(call) => call.fmt(f),
            Warning::FrameSize { bytes, limit } => write!(f, "stack frame size ({bytes}) exceeds limit ({limit})"),
            Warning::StaleProfile => write!(f, "the profile is stale, and is not used"),
            Warning::Unprofiled(1) => write!(f, "the profile has no counts for the code"),
            Warning::Unprofiled(count) => write!(f, "the profile has no counts for {count} functions, starting"),
            Warning::LateProfile => write!(f, "a profile must come before the first pass, and is not used"),
        }
    }
}

/// The warnings about a framed function. A call that is forbidden outright is an error.
pub fn find(header: &Header, function: &machine::Function, frame_bytes: u64) -> Result<Vec<Warning>, Cause> {
    let mut warnings = Vec::new();
    for inst in function.insts() {
        let Imm::Call(site) = &inst.imm else { continue };
        let Some((callee, forbidden)) = site.callee.as_ref().and_then(|it| Some((it, it.forbidden.as_ref()?))) else {
            continue;
        };
        let message = String::from_utf8_lossy(&forbidden.message).into_owned();
        let call = ForbiddenCall { callee: callee.clone(), severity: forbidden.severity, message };
        match call.severity {
            Severity::Warning => warnings.push(Warning::Call(call)),
            Severity::Error => return Err(call.into()),
        }
    }
    let limit = header.attributes.frame_limit.filter(|&limit| frame_bytes > limit);
    warnings.extend(limit.map(|limit| Warning::FrameSize { bytes: frame_bytes, limit }));
    Ok(warnings)
}
