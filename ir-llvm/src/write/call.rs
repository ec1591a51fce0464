//! Signatures, calls, returns and variable arguments.
//!
//! A struct by value becomes `byval` or `sret`, so it always goes through memory. That is the C convention only for
//! large structs, so one with fields cannot be passed to a function outside the module.

use ir_core::{
    CallFlags, CalleeFlags, Convention, Definition, Layout, Node, Op, Param, Passing, Signature, Type, Value,
};

use super::function::FunctionWriter;
use super::{File, type_name};

fn is_struct(param: &Param) -> bool {
    matches!(param.passing, Passing::Struct(_) | Passing::StructResult(_))
}

fn param_type(param: &Param) -> &'static str {
    if is_struct(param) { "ptr" } else { type_name(param.ty) }
}

/// The alignment of a struct among the arguments. 32-bit x86 aligns none beyond a word.
fn stack_align(layout: &Layout, pointer: Type) -> u32 {
    if pointer == Type::I32 { layout.align.min(pointer.bytes()) } else { layout.align }
}

/// The attributes of a parameter or a result, each with a space after it.
fn attributes(param: &Param, pointer: Type) -> String {
    match &param.passing {
        Passing::Struct(layout) => format!("byval([{} x i8]) align {} ", layout.size, stack_align(layout, pointer)),
        Passing::StructResult(layout) => format!("sret([{} x i8]) align {} ", layout.size, layout.align),
        Passing::Signed if param.ty.is_int() => "signext ".into(),
        _ if param.passing == Passing::Unsigned || param.ty == Type::Bool => "zeroext ".into(),
        _ => String::new(),
    }
}

fn result_type(signature: &Signature) -> String {
    match &signature.results[..] {
        [] | [_] => type_name(signature.result_type()).into(),
        results => format!("{{ {} }}", results.iter().map(param_type).collect::<Vec<_>>().join(", ")),
    }
}

/// The attributes of a function, each with a space before it.
fn callee_attributes(signature: &Signature) -> String {
    let names = [
        (CalleeFlags::COLD, " cold"),
        (CalleeFlags::NO_RETURN, " noreturn"),
        (CalleeFlags::RETURNS_TWICE, " returns_twice"),
    ];
    names.iter().filter(|(flag, _)| signature.flags.contains(*flag)).map(|(_, name)| *name).collect()
}

/// The named parameters, each as `spell` writes it, and the dots.
fn param_list(signature: &Signature, spell: impl Fn(usize, &Param) -> String) -> String {
    let named = &signature.params[..signature.variadic_from.map_or(signature.params.len(), |named| named as usize)];
    let params = named.iter().enumerate().map(|(index, param)| spell(index, param));
    params.chain(signature.variadic_from.map(|_| "...".into())).collect::<Vec<_>>().join(", ")
}

/// The fields of a `va_list` through which one class of arguments is found in the saved registers.
struct SavedRegisters {
    /// Where the pointer to them is, and where the offset from that pointer.
    base: u32,
    offset: u32,
    /// The offset at which they end.
    end: i32,
    /// How far an argument advances the offset, and to what that is rounded up first.
    step: u32,
    align: u32,
}

impl File<'_> {
    fn is_win64(&self, signature: &Signature) -> bool {
        let is_default =
            || self.triple.starts_with("x86_64") && ["windows", "mingw"].iter().any(|os| self.triple.contains(os));
        signature.convention == Convention::Win64 || (signature.convention != Convention::SystemV && is_default())
    }

    /// The convention and the result with its attributes.
    fn convention_and_result(&self, signature: &Signature) -> String {
        let convention = match signature.convention {
            Convention::Fastcall if self.module.pointer() == Type::I32 => "x86_fastcallcc ",
            // Within one module, any convention that both sides use will do for the custom one.
            Convention::C | Convention::Fastcall | Convention::Custom => "",
            Convention::PreserveNone => "preserve_nonecc ",
            Convention::SystemV => "x86_64_sysvcc ",
            Convention::Win64 => "win64cc ",
        };
        let extension = if let [result] = &signature.results[..] {
            attributes(result, self.module.pointer())
        } else {
            String::new()
        };
        format!("{convention}{extension}{}", result_type(signature))
    }

    /// The type and the attributes of a parameter, with a space after them.
    fn param(&self, signature: &Signature, index: usize) -> String {
        let fits = |param: &Param| param.ty.is_int_or_bool() && param.ty.bits() <= 32 && !is_struct(param);
        let (param, earlier) = (&signature.params[index], &signature.params[..index]);
        let is_fastcall = signature.convention == Convention::Fastcall && self.module.pointer() == Type::I32;
        let is_in_register = is_fastcall && fits(param) && earlier.iter().filter(|param| fits(param)).count() < 2;
        format!(
            "{} {}{}",
            param_type(param),
            if is_in_register { "inreg " } else { "" },
            attributes(param, self.module.pointer())
        )
    }

    /// What follows `declare` or `define` and the linkage.
    pub(super) fn header(&self, signature: &Signature, name: &str, has_names: bool) -> String {
        let params = param_list(signature, |index, _| match self.param(signature, index) {
            param if has_names => format!("{param}%p{index}"),
            param => param.trim_end().into(),
        });
        format!("{} {name}({params}){}", self.convention_and_result(signature), callee_attributes(signature))
    }
}

impl FunctionWriter<'_, '_> {
    pub(super) fn param(&self, node: &Node) -> String {
        let (index, ty) = (node.index(), type_name(node.ty));
        let is_pointer = is_struct(&self.file.module[self.body.sig()].params[index as usize]);
        if is_pointer { format!("ptrtoint ptr %p{index} to {ty}") } else { format!("bitcast {ty} %p{index} to {ty}") }
    }

    fn call_instruction(&mut self, signature: &Signature, callee: Value, arguments: &[Value]) -> String {
        let mut list = Vec::new();
        for (index, (param, &argument)) in signature.params.iter().zip(arguments).enumerate() {
            let argument = if is_struct(param) { self.pointer(argument) } else { self.operand(argument) };
            list.push(self.file.param(signature, index) + &argument);
        }
        let (result, types) =
            (self.file.convention_and_result(signature), param_list(signature, |_, param| param_type(param).into()));
        format!("call {result} ({types}) {}({}){}", self.pointer(callee), list.join(", "), callee_attributes(signature))
    }

    fn node_call(&mut self, node: &Node) -> Option<String> {
        let (module, operands) = (self.file.module, self.body.operands(node));
        let (signature, callee) = (&module[node.sig()], &self.body[operands[0]]);
        let is_outside = callee.op == Op::SymbolAddr
            && *module[module.resolve(callee.symbol())].definition() == Definition::External;
        let has_fields = |param: &Param| matches!(&param.passing, Passing::Struct(layout) | Passing::StructResult(layout) if !layout.fields.is_empty());
        // LLVM passes these in two halves, and Win64 by address.
        let has_wide_integer = self.file.is_win64(signature)
            && signature.params.iter().chain(&signature.results).any(|param| param.ty == Type::I128);
        let differs_from_c = has_wide_integer || (is_outside && signature.params.iter().any(has_fields));
        let meets_c = is_outside || signature.variadic_from.is_some();
        (!differs_from_c || !meets_c).then(|| self.call_instruction(signature, operands[0], &operands[1..]))
    }

    pub(super) fn call(&mut self, value: Value, node: &Node) -> Option<()> {
        let (signature, call) = (&self.file.module[node.sig()], self.node_call(node)?);
        match signature.results.len() {
            0 => self.line(call),
            1 => self.line(format!("%{value} = {call}")),
            _ => {
                let results = self.temporary(call);
                for (index, result) in [value].into_iter().chain(self.body.extra_results(value)).enumerate() {
                    self.line(format!("%{result} = extractvalue {} {results}, {index}", result_type(signature)));
                }
            }
        }
        Some(())
    }

    pub(super) fn return_instruction(&mut self, node: &Node) -> String {
        let (ty, values) = (result_type(&self.file.module[self.body.sig()]), self.body.operands(node));
        match *values {
            [] => "ret void".into(),
            [value] => format!("ret {}", self.typed(value)),
            _ => {
                let mut results = String::from("poison");
                for (index, &value) in values.iter().enumerate() {
                    results = self.temporary(format!("insertvalue {ty} {results}, {}, {index}", self.typed(value)));
                }
                format!("ret {ty} {results}")
            }
        }
    }

    /// Writes a call, and gives the instruction that returns its results.
    fn return_from(&mut self, call: String) -> String {
        let signature = &self.file.module[self.body.sig()];
        if signature.results.is_empty() {
            self.line(call);
            return "ret void".into();
        }
        format!("ret {} {}", result_type(signature), self.temporary(call))
    }

    /// LLVM guarantees a tail call only between functions of one signature, whose results are in registers.
    pub(super) fn tail_call(&mut self, node: &Node) -> Option<String> {
        let signature = &self.file.module[node.sig()];
        let is_guaranteed = !node.call_flags().contains(CallFlags::MAY_CALL) && node.sig() == self.body.sig();
        let registers: u32 = signature.results.iter().map(|result| result.ty.bytes().div_ceil(8)).sum();
        let is_in_registers = signature.results.len() < 2 || registers <= 2;
        let marker = match signature.params.iter().any(is_struct) {
            true => "",
            false if is_guaranteed && is_in_registers && signature.variadic_from.is_none() => "musttail ",
            false => "tail ",
        };
        let call = self.node_call(node)?;
        Some(self.return_from(format!("{marker}{call}")))
    }

    /// Calls the target of a failed guard, and gives the instruction that returns its results.
    pub(super) fn leave_for(&mut self, target: Value) -> String {
        let results = self.file.module[self.body.sig()].results.clone();
        let call = self.call_instruction(&Signature { results, ..Signature::default() }, target, &[]);
        self.return_from(call)
    }

    /// Code without bytes is a barrier that hands each input on to the output in the same register.
    pub(super) fn inline_code(&mut self, value: Value, node: &Node) -> Option<()> {
        let copies = self.file.module.inline_code()[node.code()].inputs_handed_on()?;
        self.line("call void asm sideeffect \"\", \"~{memory}\"()".into());
        for (result, input) in [value].into_iter().chain(self.body.extra_results(value)).zip(copies) {
            self.line(format!("%{result} = freeze {}", self.typed(self.body.operands(node)[input])));
        }
        Some(())
    }

    /// LLVM's own `va_arg` takes no structs, and does not work on every target, so this walks the list itself.
    pub(super) fn next_argument(&mut self, node: &Node) -> Option<String> {
        let (triple, list, word) = (self.file.triple, self.pointer(node.a()), self.file.module.pointer().bytes());
        let is_win64 = self.file.is_win64(&self.file.module[self.body.sig()]);
        let is_x86_64 = triple.starts_with("x86_64") && !is_win64;
        let is_aarch64 =
            triple.starts_with("aarch64") && !["apple", "windows", "mingw"].iter().any(|os| triple.contains(os));
        let stack_field =
            self.temporary(format!("getelementptr i8, ptr {list}, i32 {}", if is_x86_64 { 8 } else { 0 }));
        // Win64 passes a struct or a wide integer by its address.
        if is_win64 && (node.op == Op::VaArgStruct || node.ty.bytes() > word) {
            let (address, _, next) = self.stack_argument(&stack_field, word, word);
            self.line(format!("store i64 {next}, ptr {stack_field}"));
            let cell = self.temporary(format!("inttoptr i64 {address} to ptr"));
            let pointer = self.temporary(format!("load ptr, ptr {cell}"));
            return Some(match node.op {
                Op::VaArgStruct => format!("ptrtoint ptr {pointer} to i64"),
                _ => format!("load {}, ptr {pointer}, align 1", type_name(node.ty)),
            });
        }
        if node.op == Op::VaArgStruct {
            let Passing::Struct(layout) = &self.file.module[node.sig()].params[0].passing else { return None };
            let align = stack_align(layout, self.file.module.pointer());
            let (address, _, next) = self.stack_argument(&stack_field, layout.size, align);
            self.line(format!("store {} {next}, ptr {stack_field}", self.word));
            return Some(format!("freeze {} {address}", self.word));
        }

        let (size, step) = (node.ty.bytes(), node.ty.bytes().next_multiple_of(word));
        let (mut address, old, mut next) = self.stack_argument(&stack_field, size, if word == 8 { size } else { word });
        let saved = match (is_x86_64, is_aarch64, node.ty.is_float()) {
            (true, _, false) => Some(SavedRegisters { base: 16, offset: 0, end: 48, step, align: 8 }),
            (true, _, true) => Some(SavedRegisters { base: 16, offset: 4, end: 176, step: 16, align: 16 }),
            (_, true, false) => Some(SavedRegisters { base: 8, offset: 24, end: 0, step, align: step }),
            (_, true, true) => Some(SavedRegisters { base: 16, offset: 28, end: 0, step: 16, align: 16 }),
            _ => None,
        };
        if let Some(saved) = saved {
            let (fits, in_registers) = self.register_argument(&list, &saved, is_aarch64);
            address = self.temporary(format!("select i1 {fits}, i64 {in_registers}, i64 {address}"));
            next = self.temporary(format!("select i1 {fits}, i64 {old}, i64 {next}"));
        }
        self.line(format!("store {} {next}, ptr {stack_field}", self.word));
        let pointer = self.temporary(format!("inttoptr {} {address} to ptr", self.word));
        Some(match node.ty {
            Type::Bool => format!("trunc i8 {} to i1", self.temporary(format!("load i8, ptr {pointer}"))),
            ty => format!("load {}, ptr {pointer}, align 1", type_name(ty)),
        })
    }

    /// The address of the next argument on the stack, and the list's stack pointer before and after it.
    fn stack_argument(&mut self, field: &str, size: u32, align: u32) -> (String, String, String) {
        let (word, word_size) = (self.word, self.file.module.pointer().bytes());
        let old = self.temporary(format!("load {word}, ptr {field}"));
        let address = self.rounded_up(word, &old, align.max(word_size));
        let next = self.temporary(format!("add {word} {address}, {}", size.next_multiple_of(word_size)));
        (address, old, next)
    }

    /// Whether the next argument is among the saved registers, and its address if so. Moves the offset past it, or
    /// with `always_advances`, even past one that does not fit.
    fn register_argument(&mut self, list: &str, saved: &SavedRegisters, always_advances: bool) -> (String, String) {
        let [base_field, field] =
            [saved.base, saved.offset].map(|at| self.temporary(format!("getelementptr i8, ptr {list}, i32 {at}")));
        let old = self.temporary(format!("load i32, ptr {field}"));
        let offset = self.rounded_up("i32", &old, saved.align);
        let next = self.temporary(format!("add i32 {offset}, {}", saved.step));
        let fits = self.temporary(format!("icmp sle i32 {next}, {}", saved.end));
        let new =
            if always_advances { next } else { self.temporary(format!("select i1 {fits}, i32 {next}, i32 {old}")) };
        self.line(format!("store i32 {new}, ptr {field}"));
        let (base, offset) = (
            self.temporary(format!("load i64, ptr {base_field}")),
            self.temporary(format!("sext i32 {offset} to i64")),
        );
        (fits, self.temporary(format!("add i64 {base}, {offset}")))
    }

    fn rounded_up(&mut self, ty: &str, value: &str, align: u32) -> String {
        let past = self.temporary(format!("add {ty} {value}, {}", align - 1));
        self.temporary(format!("and {ty} {past}, -{align}"))
    }
}
