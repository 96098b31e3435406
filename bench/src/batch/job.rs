//! One job: a program is built, checked against what it should print, and measured.

use std::collections::{BTreeMap, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use eggress_host::Error;

use super::build::{Builder, Object, PROGRAM};
use super::folder::hash;
use super::plan::{Inputs, Job};
use super::runner;
use crate::measure::cycles::Model;
use crate::measure::listing::{self, Lister, Owners};
use crate::measure::{self, Disassembly, Emulator, Image};
use crate::process::{Failure, Workplace};
use crate::results::{Function, Measured, Row, Status, Training};

const ROW: &str = "row.json";
const PROFILE: &str = "profile";

impl Job<'_> {
    pub fn path(&self) -> PathBuf {
        self.context.folder.path.join(&self.folder)
    }

    fn blank_row(&self) -> Row {
        let (program, config) = (self.program.name.clone(), self.config.name.clone());
        Row { program, config, input_hash: self.input_hash.clone(), folder: self.folder.clone(), ..Row::default() }
    }

    /// What the output folder holds of this job. One whose files are damaged is missing.
    pub fn row(&self) -> Row {
        if let Err(failure) = &self.inputs {
            return self.blank_row().failed(failure.clone());
        }
        let has = |name| fs::metadata(self.path().join(name)).is_ok_and(|file| file.len() > 0);
        let stored = fs::read(self.path().join(ROW)).ok().and_then(|text| serde_json::from_slice::<Row>(&text).ok());
        match stored.filter(|row| row.measured.is_none() || (has(PROGRAM) && has(listing::FILE))) {
            Some(row) => Row { input_hash: self.input_hash.clone(), ..row },
            None => self.blank_row(),
        }
    }

    /// A job that failed is tried again.
    pub fn is_pending(&self) -> bool {
        self.inputs.is_ok() && self.row().measured.is_none()
    }

    /// Removes what an earlier try has left.
    pub fn forget(&self) -> Result<(), Error> {
        let path = self.path();
        if path.exists() { fs::remove_dir_all(&path).map_err(Error::io("remove", &path)) } else { Ok(()) }
    }

    /// An error is the output folder's. Any other failure becomes the job's row.
    pub fn run(&self) -> Result<(), Error> {
        let Ok(inputs) = &self.inputs else { return Ok(()) };
        let scratch = self.context.folder.scratch()?;
        let staged = scratch.path().join("job");
        fs::create_dir(&staged).map_err(Error::io("create", &staged))?;
        let workplace = Workplace { scratch: scratch.path(), ..self.context.workplace };

        let mut row = self.blank_row();
        match self.measure(inputs, workplace, &staged, &mut row.notes) {
            Ok(measured) => {
                row.status = if inputs.expected.is_some() { Status::Passed } else { Status::Unchecked };
                row.measured = Some(measured);
            }
            Err(failure) => {
                fs::write(staged.join("messages"), &failure.messages).map_err(Error::io("write", &staged))?;
                row = row.failed(failure);
            }
        }
        let text = serde_json::to_vec(&row).expect("a row has only strings for keys");
        fs::write(staged.join(ROW), text).map_err(Error::io("write", &staged))?;
        self.forget()?;
        fs::rename(staged, self.path()).map_err(Error::io("write", &self.path()))
    }

    fn measure(
        &self,
        inputs: &Inputs,
        workplace: Workplace,
        folder: &Path,
        notes: &mut Vec<String>,
    ) -> Result<Measured, Failure> {
        let (platform, invocation) = (self.machine.platform, &self.program.invocation());
        let (front_end, compiler) = (&inputs.front_end, self.config.compiler);
        let builder = Builder { context: self.context, workplace, front_end, compiler, options: &self.config.options };
        let emulator = Emulator { workplace, platform, invocation };

        let (mut options, mut training) = (self.config.options.clone(), None);
        if self.config.profile {
            training = Some(self.train(&builder, emulator, inputs, &folder.join(PROFILE))?);
            options.push(format!("--profile-use={}", folder.join(PROFILE).display()));
        }
        let objects = Builder { options: &options, ..builder }.build(&inputs.units, folder)?;
        notes.extend(objects.iter().filter_map(|object| object.note.clone()));

        let executable = &folder.join(PROGRAM);
        let elf = fs::read(executable)?;
        let printed = emulator.run(&elf)?;
        fs::write(folder.join("output"), &printed)?;
        if inputs.expected.as_ref().is_some_and(|expected| !same_lines(expected, &printed)) {
            return Err(Failure::new(Status::Wrong, "the output is not the expected one"));
        }

        let image = &Image::read(&elf)?;
        let (mut execution, was_logged) = emulator.trace(&elf, image, &printed)?;
        notes.extend(was_logged.then(|| "counted from QEMU's log, which is slow".into()));
        let texts = &Disassembly::new(&execution, platform.0.isa, &workplace)?;
        let mut cycles = None;
        if let Some(core) = &self.machine.core {
            match (Model { core, isa: platform.0.isa, workplace }).estimate(&mut execution, texts)? {
                Ok(estimate) => cycles = Some(estimate),
                Err(why) => notes.push(why),
            }
        }

        let own = linked_functions(&objects, image);
        let owners =
            &Owners::new(image, own.iter().filter_map(|&(object, _, linked)| Some((&object.source[..], linked?))));
        let listing = Lister { executable, image, execution: &execution, texts, owners }.list(&workplace)?;
        fs::write(folder.join(listing::FILE), serde_json::to_vec(&listing)?)?;

        let figures = |object: Option<&Object>, function: &measure::Function, linked: Option<&measure::Function>| {
            let addresses = linked.map_or(0..0, |linked| linked.addresses.clone());
            Function {
                source: object.map(|object| object.source.clone()).unwrap_or_default(),
                name: function.name.clone(),
                executed: execution.counts(addresses.clone()),
                cycles: cycles.as_ref().map(|_| execution.cycles(addresses)),
                bytes: function.addresses.end - function.addresses.start,
                allocation: object
                    .and_then(|object| object.allocations.get(&function.name))
                    .cloned()
                    .unwrap_or_default(),
            }
        };
        let library = owners.in_libraries().map(|function| figures(None, function, Some(function)));
        let library = library.filter(|function| function.executed.instructions > 0).collect();
        Ok(Measured {
            functions: own.iter().map(|&(object, function, linked)| figures(Some(object), function, linked)).collect(),
            library,
            output_hash: hash([&printed]),
            executed: execution.counts(..),
            cycles,
            timings: runner::time(self.config, workplace, executable, invocation, |output| {
                same_lines(&printed, output)
            })?,
            training,
            bytes: objects.iter().map(|object| object.code_bytes).sum(),
            seconds: objects.iter().map(|object| object.seconds).sum(),
        })
    }

    /// Builds the program with counters, and runs it so that it writes `profile`.
    fn train(
        &self,
        builder: &Builder,
        emulator: Emulator,
        inputs: &Inputs,
        profile: &Path,
    ) -> Result<Training, Failure> {
        // A profile is of the input, so it is the same however little is made of that.
        let mut options = without_effort(builder.options);
        options.extend(["--effort=fast".into(), format!("--profile-generate={}", profile.display())]);
        let invocation = self.program.train.as_ref().unwrap_or(emulator.invocation);
        let run = || -> Result<(), Failure> {
            let folder = builder.workplace.scratch.join("training");
            fs::create_dir(&folder)?;
            Builder { options: &options, ..*builder }.build(&inputs.units, &folder)?;
            Emulator { invocation, ..emulator }.run(&fs::read(folder.join(PROGRAM))?)?;
            let absent = || Failure::new(Status::Failed, "the program wrote no profile, for it did not call `exit`");
            profile.exists().then_some(()).ok_or_else(absent)
        };
        run().map_err(|failure| Failure { cause: format!("in training, {}", failure.cause), ..failure })?;
        let is_same = (&invocation.args, &invocation.input) == (&emulator.invocation.args, &emulator.invocation.input);
        Ok(if is_same { Training::Same } else { Training::Separate })
    }
}

fn without_effort(options: &[String]) -> Vec<String> {
    let (mut kept, mut words) = (Vec::new(), options.iter());
    while let Some(word) = words.next() {
        if word == "--effort" {
            words.next();
        } else if !word.starts_with("--effort=") {
            kept.push(word.clone());
        }
    }
    kept
}

/// Each function of each object, with its place in the executable unless the linker dropped it. Local functions that
/// share a name lie in the order of their objects.
fn linked_functions<'a>(
    objects: &'a [Object],
    image: &'a Image,
) -> Vec<(&'a Object, &'a measure::Function, Option<&'a measure::Function>)> {
    let mut places = BTreeMap::<&str, VecDeque<_>>::new();
    image.functions.iter().for_each(|function| places.entry(&function.name).or_default().push_back(function));
    let mut linked = Vec::new();
    for object in objects {
        for function in &object.functions {
            linked.push((object, function, places.get_mut(&function.name[..]).and_then(VecDeque::pop_front)));
        }
    }
    linked
}

/// Editors differ in how they end lines, and in whether they end the last.
fn same_lines(expected: &[u8], printed: &[u8]) -> bool {
    match (str::from_utf8(expected), str::from_utf8(printed)) {
        (Ok(expected), Ok(printed)) => {
            expected == printed || expected.trim_start_matches('\u{feff}').lines().eq(printed.lines())
        }
        _ => expected == printed,
    }
}
