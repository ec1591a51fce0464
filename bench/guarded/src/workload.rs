//! Running a program on its input: for its outcome, and for its time.

use std::marker::PhantomData;
use std::time::{Duration, Instant};

use ir_jit::{Config, Error, Import, Jit, Level, LoadedModule, Module, Options};

use crate::{ALLOCATE, Checks, ENTRY, Exits, Form, Program, Scheme, Source, guest, heap};

/// The most parameters that a program has.
pub(crate) const PARAMS: usize = 4;
/// How many calls are timed together.
const CALLS: usize = 4;

/// A program's code. Its arguments and its result are boxed in every form.
pub type Entry = unsafe extern "C" fn(u64, u64, u64, u64) -> u64;

extern "C" fn fail(number: u32) -> ! {
    panic!("check {number} failed")
}

/// A module that is loaded. It aborts if it takes an exit.
pub struct Compiled(LoadedModule);

impl Compiled {
    /// Compiles a module from [`Program::build`].
    pub fn new(module: &Module, level: Level) -> Result<Compiled, Error> {
        // There are hundreds of these, and qemu keeps a record of each page that one reserves.
        let (options, code_limit, data_limit) = (Options::at(level), 1 << 20, 1 << 20);
        let jit = Jit::with(Config { options, code_limit, data_limit, ..Config::default() })?;
        let imports = [
            (ALLOCATE, Import::function(heap::allocate as extern "C" fn(u32) -> u64)),
            (Exits::ColdCalls.handler(), Import::address(fail as *const ())),
            (Exits::Guards.handler(), Import::exit_handler_with_results(|exit, _| fail(exit.id()))),
        ];
        jit.compile_module_with(module, &imports).map(Compiled)
    }

    /// The program's code, which lives as long as this does.
    pub fn entry(&self) -> Entry {
        let code = self.0.function(ENTRY).expect("each program has an entry");
        // SAFETY: each entry is built with this signature.
        unsafe { std::mem::transmute::<*const u8, Entry>(code.address()) }
    }

    /// The module.
    pub fn loaded(&self) -> &LoadedModule {
        &self.0
    }
}

/// All that some runs of a program leave behind.
#[derive(Debug, PartialEq, Eq)]
struct Outcome {
    results: [u64; CALLS],
    heap: Vec<u64>,
}

/// The input of a program in one scheme, and what must become of it. It holds addresses in this thread's heap.
pub struct Workload {
    args: [u64; PARAMS],
    heap: Vec<u64>,
    expected: Option<Outcome>,
    thread: PhantomData<*const ()>,
}

impl Workload {
    /// Makes the input. What is expected is the outcome of the unchecked form at -O0.
    pub fn new(program: &Program, scheme: Scheme) -> Result<Workload, Error> {
        let unchecked = Form::new(scheme, Checks::Unchecked);
        heap::clear();
        let args = match &program.source {
            Source::Guest(_) => guest::make_input(),
            Source::Script(script) => {
                let maker = Compiled::new(&script.build_input(program.name, unchecked), Level::O0)?;
                let mut args = [0; PARAMS];
                // SAFETY: the code writes only to the heap, and one word for each parameter to its first argument.
                unsafe { maker.entry()(args.as_mut_ptr() as u64, 0, 0, 0) };
                args
            }
        };
        let mut workload = Workload { args, heap: heap::snapshot(), expected: None, thread: PhantomData };
        let reference = Compiled::new(&program.build(unchecked), Level::O0)?;
        // SAFETY: it is this program in this scheme.
        workload.expected = Some(unsafe { workload.outcome(reference.entry()) });
        Ok(workload)
    }

    /// Whether the code gives the expected results, and leaves the expected heap.
    ///
    /// # Safety
    /// The code is a form of this workload's program, in its scheme.
    pub unsafe fn is_right(&self, entry: Entry) -> bool {
        // SAFETY: the caller's promise.
        Some(unsafe { self.outcome(entry) }) == self.expected
    }

    /// The least time in seconds that a call of each entry has taken, in turns that go on for about so long. `None` if
    /// one of them is wrong.
    ///
    /// # Safety
    /// As for [`is_right`](Self::is_right).
    pub unsafe fn fastest<const N: usize>(&self, entries: [Entry; N], duration: Duration) -> Option<[f64; N]> {
        // SAFETY: the caller's promise.
        entries.into_iter().all(|entry| unsafe { self.is_right(entry) }).then_some(())?;
        let (start, mut fastest) = (Instant::now(), [Duration::MAX; N]);
        while start.elapsed() < duration || fastest.contains(&Duration::MAX) {
            for (entry, fastest) in entries.into_iter().zip(&mut fastest) {
                heap::restore(&self.heap);
                let before = Instant::now();
                // SAFETY: the caller's promise.
                unsafe { self.run(entry) };
                *fastest = before.elapsed().min(*fastest);
            }
        }
        Some(fastest.map(|time| time.as_secs_f64() / CALLS as f64))
    }

    unsafe fn outcome(&self, entry: Entry) -> Outcome {
        heap::restore(&self.heap);
        // SAFETY: the caller's promise.
        Outcome { results: unsafe { self.run(entry) }, heap: heap::snapshot() }
    }

    unsafe fn run(&self, entry: Entry) -> [u64; CALLS] {
        let [a, b, c, d] = self.args;
        std::array::from_fn(|_| {
            // SAFETY: the caller's promise, and the heap holds the input. No program keeps what it allocates.
            let result = unsafe { entry(a, b, c, d) };
            heap::rewind(self.heap.len());
            result
        })
    }
}
