#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod copy;
mod edit;
mod prune;

use ir_core::{Body, Data, Definition, Module, Symbol, SymbolData};

use edit::Step;

/// The smallest module found for which `still_fails` holds. It should hold for `module`.
///
/// Each kind of edit is tried on many nodes at once, then on half as many, down to one (Zeller and Hildebrandt,
/// "Simplifying and Isolating Failure-Inducing Input", 2002), until a whole round has gained nothing. Nothing is
/// folded on the way, so a fault of the folder survives.
pub fn reduce(module: Module, still_fails: impl FnMut(&Module) -> bool) -> Module {
    let mut reducer = Reducer { module, still_fails };
    loop {
        let before = size(&reducer.module);
        for step in Step::ALL {
            reducer.drop_symbols();
            // Callers tend to come later, and shrinking them makes callees unused.
            let functions: Vec<Symbol> = reducer.module.functions().map(|(symbol, _)| symbol).collect();
            functions.into_iter().rev().for_each(|function| reducer.edit(function, step));
        }
        reducer.clear_data();
        if size(&reducer.module) == before {
            return reducer.module;
        }
    }
}

fn size(module: &Module) -> usize {
    let of_definition = |definition: &Definition| match definition {
        Definition::Function(body) => 1 + edit::weight(body),
        Definition::Data(data) => 1 + usize::from(!data.bytes.is_empty()),
        _ => 1,
    };
    module.symbols().values().map(|symbol| of_definition(symbol.definition())).sum()
}

struct Reducer<F> {
    module: Module,
    still_fails: F,
}

impl<F: FnMut(&Module) -> bool> Reducer<F> {
    /// Tries `change` on ever smaller runs of the `candidates`, from the last to the first.
    fn bisect<T>(&mut self, candidates: impl Fn(&Module) -> Vec<T>, change: impl Fn(&Module, &[T]) -> Option<Module>) {
        let mut all = candidates(&self.module);
        let mut run = all.len();
        while run > 0 {
            let mut end = all.len();
            while end > 0 {
                let start = end.saturating_sub(run);
                if let Some(changed) = change(&self.module, &all[start..end])
                    && size(&changed) < size(&self.module)
                    && (self.still_fails)(&changed)
                {
                    self.module = changed;
                    all = candidates(&self.module);
                }
                end = start.min(all.len());
            }
            run = (run / 2).min(all.len());
        }
    }

    fn drop_symbols(&mut self) {
        self.bisect(prune::unused, prune::without);
    }

    fn clear_data(&mut self) {
        let cleared = |module: &Module| {
            let clear = |(symbol, entry): (Symbol, &SymbolData)| match entry.definition() {
                Definition::Data(data) if !data.bytes.is_empty() => Some((
                    symbol,
                    Definition::Data(Data { bytes: Vec::new(), addresses: data.addresses.clone(), ..*data }),
                )),
                _ => None,
            };
            module.symbols().iter().filter_map(clear).collect()
        };
        self.bisect(cleared, |module, cleared| prune::rebuild(module, &|_| true, cleared));
    }

    fn edit(&mut self, function: Symbol, step: Step) {
        fn body(module: &Module, function: Symbol) -> &Body {
            module.body(function).expect("edits keep every function")
        }
        self.bisect(
            |module| step.edits(body(module, function)),
            |module, edits| {
                let edited = copy::copy(module, body(module, function), edits, &|symbol| symbol)?;
                prune::rebuild(module, &|_| true, &[(function, Definition::Function(edited.into()))])
            },
        );
    }
}
