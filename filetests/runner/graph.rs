//! Runs a pass over the graph, and does the same without it.

use ir_core::machine::Schedule;
use ir_core::{Body, Copier, Module, Node, Rewrite, Sweep, Symbol, Value, Verifier};
use ir_opt::{InlinePlan, InlinePolicy, Inliner, Job, Optimizer, Passes, Scheduler};
use ir_text::ssa::Listing;

use crate::machine::Machine;
use crate::{Outcome, Result};

pub(crate) fn run(
    machine: &Machine<'_>,
    module: &Module,
    pass: &str,
    without: Passes,
    level: u8,
) -> Result<Vec<Outcome>> {
    let run = |(symbol, source)| {
        let function = Function { machine, module, symbol, source, without, level };
        let ((body, text), (_, other)) = (function.after(pass, true)?, function.after(pass, false)?);
        Ok(Outcome { symbol, is_changed: text != other, text, body: Some(body) })
    };
    module.functions().map(run).collect()
}

struct Function<'a> {
    machine: &'a Machine<'a>,
    module: &'a Module,
    symbol: Symbol,
    source: &'a Body,
    without: Passes,
    level: u8,
}

impl Function<'_> {
    /// The body and its text, with a pass or without.
    fn after(&self, pass: &str, is_on: bool) -> Result<(Body, String)> {
        let Function { machine, module, symbol, source, without, level } = *self;
        let (mut body, mut schedule) = (swept(source, &mut ()), None);
        match pass {
            "fold" if !is_on => body = source.clone(),
            "inline" if is_on => body = self.inlined()?.unwrap_or(body),
            "legalize" if is_on => _ = machine.target.legalizer().run(module, &mut body, &mut Sweep::default())?,
            "fold" | "inline" | "legalize" => {}
            _ => {
                let pass = Passes::named(pass).ok_or("no pass has that name")?;
                let others = Passes::for_level(level) - without - pass;
                let passes = if is_on { others | pass } else { others };
                // Only these ask the target.
                let legalizer = machine.target.legalizer();
                let expansions =
                    pass.intersects(Passes::VECTORIZING | Passes::SLP | Passes::COMBINING).then(|| legalizer.rewrite());
                let job = Job { passes, expansions, ..Job::at(level, module, symbol) };
                Optimizer::default().run(job, source, &mut body, &mut |_, _| {});
                Scheduler::default().run(module, &body, passes, schedule.insert(Schedule::default()));
                schedule = schedule.filter(|_| pass.intersects(Passes::GCM | Passes::LAYOUT));
            }
        }
        Verifier::default().verify(module, &body)?;
        // One more sweep leaves the dead nodes behind.
        let shown = if schedule.is_some() { body.clone() } else { swept(&body, &mut Keep) };
        let lines = Listing::new(module, symbol, &shown).scheduled(schedule.as_ref()).renumbered().lines();
        let inside = lines[1..lines.len() - 1].iter().filter(|line| shown.block_count() > 1 || line.text != "block0:");
        Ok((body, inside.map(|line| format!("{}\n", line.text)).collect()))
    }

    fn inlined(&self) -> Result<Option<Body>> {
        let policies =
            [InlinePolicy::OnRequest, InlinePolicy::OnRequest, InlinePolicy::ByCost, InlinePolicy::Aggressive];
        let (mut plan, mut body) = (InlinePlan::default(), Body::default());
        plan.compute(self.module, policies[usize::from(self.level)]);
        if !Inliner::default().run(self.module, &plan, self.symbol, &mut body) {
            return Ok(None);
        }
        Verifier::default().verify(self.module, &body)?;
        Ok(Some(swept(&body, &mut ())))
    }
}

fn swept(source: &Body, rewrite: &mut impl Rewrite) -> Body {
    let mut body = Body::default();
    Sweep::default().run(source, &mut body, rewrite);
    body
}

/// Copies nodes as they are.
struct Keep;

impl Rewrite for Keep {
    fn promotes_slots(&self) -> bool {
        false
    }

    fn node(&mut self, copy: &mut Copier<'_>, _: Value, node: Node) -> Value {
        copy.out.push(node)
    }
}
