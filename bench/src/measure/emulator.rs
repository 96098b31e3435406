//! Running a program under QEMU's user mode, of any version, with no plugin.

use std::fs::{self, File, Permissions};
use std::io::{self, PipeReader};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use eggress_host::hand_over;
use eggress_host::platform::Platform;
use serde::Deserialize;

use super::image::Image;
use super::tally::{Execution, Tally};
use super::{copy, log};
use crate::process::{Failure, Step, Workplace};
use crate::results::Status;

/// The number under which QEMU finds the pipe to us, above any that the program will be given.
const TRACE_FILE: i32 = 1000;

/// The C library's start-up copies the program's path, so that has the same length in any output folder.
const FOLDER_NAME_BYTES: usize = 400;

/// A program that has ended once in time will end again, so a traced run may take this many times the limit.
const TRACED_PATIENCE: u32 = 100;

/// What a program is given.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Invocation {
    pub args: Vec<String>,
    /// A file for standard input.
    pub input: Option<PathBuf>,
}

impl Invocation {
    pub fn open_input(&self, folder: &Path) -> io::Result<Option<File>> {
        self.input.as_ref().map(|path| File::open(folder.join(path))).transpose()
    }
}

#[derive(Clone, Copy)]
pub struct Emulator<'a> {
    pub workplace: Workplace<'a>,
    pub platform: Platform,
    pub invocation: &'a Invocation,
}

impl Emulator<'_> {
    /// Runs the program as it is, and gives its output.
    pub fn run(&self, elf: &[u8]) -> Result<Vec<u8>, Failure> {
        self.start(self.platform.emulator()?, elf)
    }

    /// Follows a run of a program that has `printed` this before. It also says whether that took the slow way.
    pub fn trace(&self, elf: &[u8], image: &Image, printed: &[u8]) -> Result<(Execution, bool), Failure> {
        let timeout = self.workplace.timeout.saturating_mul(TRACED_PATIENCE);
        let patient = Self { workplace: Workplace { timeout, ..self.workplace }, ..*self };
        if let Some(copy) = copy::make(elf, image, TRACE_FILE, &self.workplace)? {
            let read = |report, tally: &mut Tally| copy::read(report, image.extent(), tally);
            match patient.follow(self.platform.emulator()?, &copy, image, read) {
                Ok((again, execution)) if again == printed => return Ok((execution, false)),
                // The program itself is sound, so it does something that the copy cannot follow.
                Ok(_) | Err(Failure { status: Status::Wrong | Status::Crashed, .. }) => {}
                Err(failure) => return Err(failure),
            }
        }
        let mut qemu = self.platform.emulator()?;
        qemu.args(["-d", log::ITEMS, "-D", &format!("/dev/fd/{TRACE_FILE}")]);
        let (_, execution) = patient.follow(qemu, elf, image, log::read)?;
        if execution.insts.is_empty() {
            return Err(Failure::new(Status::Failed, "QEMU's log shows no code"));
        }
        Ok((execution, true))
    }

    fn follow(
        &self,
        mut qemu: Command,
        elf: &[u8],
        image: &Image,
        read: impl FnOnce(PipeReader, &mut Tally) -> io::Result<()> + Send,
    ) -> Result<(Vec<u8>, Execution), Failure> {
        let (reader, writer) = io::pipe()?;
        hand_over(&mut qemu, writer, TRACE_FILE);
        let mut tally = Tally::new(image);
        let (printed, reading) = thread::scope(|scope| {
            let reading = scope.spawn(|| read(reader, &mut tally));
            (self.start(qemu, elf), reading.join().expect("reading does not panic"))
        });
        reading?;
        Ok((printed?, tally.finish()))
    }

    /// With no environment and fixed randomness, so that the counts repeat.
    fn start(&self, mut qemu: Command, elf: &[u8]) -> Result<Vec<u8>, Failure> {
        let mut folder = fs::canonicalize(self.workplace.scratch)?;
        // A name has at most 255 bytes.
        let missing = FOLDER_NAME_BYTES.saturating_sub(folder.as_os_str().len() + 2);
        folder.extend([missing / 2, missing.div_ceil(2)].map(|length| "_".repeat(length)));
        fs::create_dir_all(&folder)?;
        let program = folder.join("executable");
        fs::write(&program, elf)?;
        fs::set_permissions(&program, Permissions::from_mode(0o700))?;

        qemu.env_clear().args(["-seed", "1", "-0", "program"]).arg(program);
        let input = self.invocation.open_input(self.workplace.folder)?;
        Ok(self.workplace.run(Step::Run, qemu.args(&self.invocation.args), input)?.output)
    }
}
