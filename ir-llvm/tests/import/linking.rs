//! Several files in one module.

use ir_core::{Linkage, Module, Op};

use crate::{import, nodes, read_all};

fn returning(qualifier: &str, name: &str, value: u64) -> String {
    format!("define {qualifier} i32 @{name}() {{ ret i32 {value} }}\n")
}

fn in_both_orders(a: &str, b: &str, check: impl Fn(&Module)) {
    check(&import(&[a, b]));
    check(&import(&[b, a]));
}

/// The constant that the function which `caller` calls returns.
fn result_of_callee(module: &Module, caller: &str) -> u64 {
    let callee = nodes(module, caller, Op::SymbolAddr)[0].symbol();
    nodes(module, module[callee].name(), Op::Const)[0].bits()
}

const CALLER: &str = "define i32 @caller() {\n %r = call i32 @f()\n ret i32 %r\n}\n";

#[test]
fn a_strong_definition_wins() {
    for weak in ["weak", "linkonce_odr", "weak_odr"] {
        in_both_orders(&(returning(weak, "f", 1) + CALLER), &returning("", "f", 2), |module| {
            assert_eq!(
                (result_of_callee(module, "caller"), module[module.find("f").unwrap()].linkage),
                (2, Linkage::Global)
            );
        });
    }
}

#[test]
fn of_two_weak_definitions_the_first_wins() {
    assert_eq!(
        result_of_callee(&import(&[&returning("weak", "f", 1), &(returning("weak", "f", 2) + CALLER)]), "caller"),
        1
    );
}

#[test]
fn a_file_calls_its_own_static_function_or_inline_copy() {
    for qualifier in ["internal", "available_externally"] {
        in_both_orders(&(returning(qualifier, "f", 1) + CALLER), &returning("", "f", 2), |module| {
            assert_eq!((result_of_callee(module, "caller"), nodes(module, "f", Op::Const)[0].bits()), (1, 2));
        });
    }
}

#[test]
fn a_reference_is_weak_only_if_all_are() {
    let weak = "declare extern_weak void @f()\n@a = global ptr @f";
    let linkage = |module: &Module| module[module.find("f").unwrap()].linkage;
    assert_eq!(linkage(&import(&[weak])), Linkage::Weak);
    in_both_orders(weak, "declare void @f()\n@b = global ptr @f", |module| {
        assert_eq!(linkage(module), Linkage::Global)
    });
}

#[test]
fn conflicts_are_errors() {
    let message = |texts: &[&str]| read_all(texts).unwrap_err().message().to_owned();
    assert_eq!(message(&[&returning("", "f", 1), "@f = global i8 0"]), "`f` is defined twice");
    let user = "@x = external global i8\n@p = global ptr @x";
    assert_eq!(message(&["@x = thread_local global i8 0", user]), "`@x` is thread-local in only one of two files");
}

#[test]
fn an_unused_declaration_leaves_no_symbol() {
    assert_eq!(import(&["declare x86_fp80 @strtold(ptr, ptr)"]).symbols().len(), 0);
}
